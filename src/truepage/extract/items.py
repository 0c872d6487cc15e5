"""The one shape into which JSON-LD, microdata and Open Graph are all read."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TypeAlias

PRODUCT_TYPES = frozenset(
    {"product", "productgroup", "productmodel", "productcollection", "individualproduct", "someproducts"}
    | {"vehicle", "car", "motorcycle", "motorizedbicycle", "busorcoach", "dietarysupplement", "drug"}
)

Value: TypeAlias = "Item | str | Decimal"


class TooTangled(Exception):
    """The markup refers to itself so often that reading it would take more than linear time."""


class Budget:
    """The work that one document may cause, counted roughly in characters read."""

    STEP = 16

    def __init__(self, document_size: int) -> None:
        self._left = 1_000_000 + 16 * document_size

    def spend(self, characters: int = 0) -> None:
        self._left -= self.STEP + characters
        if self._left < 0:
            raise TooTangled


@dataclass(eq=False, slots=True)
class Item:
    """A thing that the markup describes. Type and property names are bare and in lower case."""

    budget: Budget
    types: frozenset[str] = frozenset()
    id: str | None = None
    properties: dict[str, list[Value]] = field(default_factory=dict)
    # For a bare reference: the items that have its id.
    referents: "list[Item] | None" = None
    holds_h1: bool = False
    # Drawn inside a list or another product, though no property ties it there.
    incidental: bool = False

    @property
    def is_product(self) -> bool:
        return not PRODUCT_TYPES.isdisjoint(self.types)

    def values(self, *names: str) -> Iterator[Value]:
        """With references followed and whitespace collapsed. Blank strings are left out."""
        for name in names:
            for value in self.properties.get(name, ()):
                if isinstance(value, Item):
                    for item in value.referents or (value,):
                        self.budget.spend()
                        yield item
                else:
                    self.budget.spend(len(str(value)))
                    if isinstance(value, Decimal):
                        yield value
                    elif text := collapse(value):
                        yield text

    def items(self, *names: str) -> Iterator["Item"]:
        return (value for value in self.values(*names) if isinstance(value, Item))

    def literals(self, *names: str) -> Iterator[str | Decimal]:
        return (value for value in self.values(*names) if not isinstance(value, Item))

    def text(self, *names: str) -> str | None:
        return next(map(str, self.literals(*names)), None)

    def term(self, name: str) -> str | None:
        """A member of an enumeration, without its vocabulary: `InStock`."""
        for value in self.values(name):
            if written := (value.id or value.text("name")) if isinstance(value, Item) else str(value):
                self.budget.spend(len(written))
                return bare(written) or None
        return None


_VOCABULARY = re.compile(r"(?:(?:https?:)?//|(?:www\.)?schema\.org/)(?:.*[/#])?|schema:", re.IGNORECASE)


def bare(term: str) -> str:
    """`https://schema.org/Product` and `schema:Product` are `Product`."""
    term = term.strip().rstrip("/")
    found = _VOCABULARY.match(term)
    return term[found.end() :] if found else term


def type_names(written: Iterable[object]) -> frozenset[str]:
    return frozenset(bare(name).lower() for name in written if isinstance(name, str))


def collapse(text: str) -> str:
    return " ".join(text.split())
