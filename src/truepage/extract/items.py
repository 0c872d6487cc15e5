"""JSON-LD, microdata and Open Graph are all read into `Item`s, so that the rest of the package treats them alike."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TypeAlias, TypeVar

PRODUCT_TYPES = frozenset(
    {"product", "productgroup", "productmodel", "productcollection", "individualproduct", "someproducts"}
    | {"vehicle", "car", "motorcycle", "motorizedbicycle", "busorcoach", "dietarysupplement", "drug"}
)

Value: TypeAlias = "Item | str | Decimal"
T = TypeVar("T")


class BudgetExceeded(Exception):
    """The markup refers to itself so often that reading it would take more than linear time."""


class Budget:
    """The work that one document may cause, counted roughly in characters read."""

    STEP = 16

    def __init__(self, document_size: int) -> None:
        self._left = 1_000_000 + 16 * document_size

    def spend(self, characters: int = 0) -> None:
        self._left -= self.STEP + characters
        if self._left < 0:
            raise BudgetExceeded


@dataclass(eq=False, slots=True)
class Item:
    """A thing that the markup describes. Type and property names are bare and in lower case."""

    budget: Budget
    types: frozenset[str] = frozenset()
    id: str | None = None
    properties: dict[str, list[Value]] = field(default_factory=dict)
    referents: "list[Item] | None" = None
    """The items that have its id, if it is a bare reference."""
    contains_h1: bool = False
    incidental: bool = False
    """It is drawn inside a list or another product, though no property ties it there."""

    @property
    def is_product(self) -> bool:
        return not PRODUCT_TYPES.isdisjoint(self.types)

    def values(self, *names: str) -> Iterator[Value]:
        """Follows references and collapses whitespace. Blank strings are left out."""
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
        """Returns a member of an enumeration without its vocabulary, such as `InStock`."""
        for value in self.values(name):
            if written := (value.id or value.text("name")) if isinstance(value, Item) else str(value):
                self.budget.spend(len(written))
                return bare(written) or None
        return None


_VOCABULARY = re.compile(r"(?:(?:https?:)?//|(?:www\.)?schema\.org/)(?:.*[/#])?|schema:", re.IGNORECASE)


def bare(term: str) -> str:
    """Turns `https://schema.org/Product` or `schema:Product` into `Product`."""
    term = term.strip().rstrip("/")
    found = _VOCABULARY.match(term)
    return term[found.end() :] if found else term


def type_names(written: Iterable[object]) -> frozenset[str]:
    return frozenset(bare(name).lower() for name in written if isinstance(name, str))


def collapse(text: str) -> str:
    return " ".join(text.split())


def first(texts: Iterable[str | None]) -> str | None:
    return next(filter(None, texts), None)


def only(found: Collection[T]) -> T | None:
    return next(iter(found)) if len(found) == 1 else None
