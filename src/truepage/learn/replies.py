"""Holds an endpoint's replies beside their pages, and finds the extract paths that lead into them."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from truepage.checking.rules.comparators import canonical_json, compare, fact_of
from truepage.checking.rules.probe import value_at
from truepage.config.paths import parse_path
from truepage.learn import names
from truepage.learn.samples import SamplePage
from truepage.model.routes import Field

_USABLE_KEY = re.compile(r"[^.\[\]{},\s](?:[^.\[\]{},]{0,80}[^.\[\]{},\s])?")
_DEEPEST = 12
_ITEMS_READ = 20
_MOST_PATHS = 5000


class SampleReply(NamedTuple):
    sample: SamplePage
    ids: tuple[str, ...]
    reply: Any
    again: Any
    """The reply to a second call, which reveals counters and clocks."""


class Slot(NamedTuple):
    """A slot, with the field that compares it, if any does."""

    path: str
    evidence: str
    field: Field | None = None
    is_quantity: bool = False
    ceiling: int | None = None
    or_zero: bool = False

    @property
    def setting(self) -> str | dict[str, Any]:
        """Returns the slot as it is written under `extract`."""
        if self.ceiling is None:
            return self.path
        return {"path": self.path, "ceiling": self.ceiling} | ({"orZero": True} if self.or_zero else {})


@dataclass
class Replies:
    answers: Sequence[SampleReply]

    @cached_property
    def all_paths(self) -> list[str]:
        """Returns each path to a value or a list that is not about other products."""
        found = dict.fromkeys(path for answer in self.answers for path in _paths(answer.reply, "", 0))
        kept = (path for path in found if not names.words(path) & names.OTHER_PRODUCTS)
        return list(itertools.islice(kept, _MOST_PATHS))

    @cached_property
    def paths(self) -> dict[str, list[Any]]:
        """Returns the paths whose values were the same in both calls, with each sample's value."""
        return {path: values for path in self.all_paths if (values := self.at(path)) is not None}

    def first_values(self, text: str) -> list[Any]:
        path = parse_path(text)
        return [value_at(path, answer.reply) for answer in self.answers]

    def at(self, text: str) -> list[Any] | None:
        """Returns each sample's value, or None if one changed between the two calls."""
        path, values = parse_path(text), self.first_values(text)
        return values if values == [value_at(path, answer.again) for answer in self.answers] else None

    def stating(self, fact: str) -> dict[int, Any]:
        facts = {number: fact_of(answer.sample.record, fact) for number, answer in enumerate(self.answers)}
        return {number: value for number, value in facts.items() if value not in (None, "", ())}

    def agrees(self, field: Field, page: int, value: object) -> bool | None:
        sample = self.answers[page].sample
        return compare(field, sample.record, canonical_json(value), sample.address.key)

    def proves(self, field: Field, values: Sequence[Any], stating: dict[int, Any]) -> bool:
        """Whether the field agrees on each of these samples, and no two that differ could swap values unnoticed."""
        return (
            len(stating) > 1
            and all(self.agrees(field, page, values[page]) for page in stating)
            and not any(
                self.agrees(field, one, values[other]) and self.agrees(field, other, values[one])
                for one, other in itertools.combinations(stating, 2)
                if stating[one] != stating[other]
            )
        )

    def is_an_id(self, path: str, values: Sequence[Any]) -> bool:
        in_urls = all(str(value) in answer.ids for value, answer in zip(values, self.answers, strict=True))
        return in_urls or bool(names.words(last_name(path)) & names.IDENTIFIER)


def last_name(path: str) -> str:
    return path.rpartition(".")[2]


def within(path: str, other: str) -> bool:
    path, other = path.replace("[0]", "[*]"), other.replace("[0]", "[*]")
    return path == other or path.startswith((f"{other}.", f"{other}["))


def is_volatile(path: str) -> bool:
    return bool(names.words(last_name(path)) & names.VOLATILE) and not names.words(path) & names.PRICE


def leaves(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]


def distinct(values: Any) -> int:
    return len(set(map(canonical_json, values)))


def _paths(node: object, path: str, depth: int) -> Iterator[str]:
    if depth > _DEEPEST:
        return
    if isinstance(node, dict):
        for key, value in node.items():
            if _USABLE_KEY.fullmatch(key) and key.isprintable():
                yield from _paths(value, f"{path}.{key}" if path else key, depth + 1)
        return
    if path:
        yield path
    if isinstance(node, list) and node:
        # Only the first position is trusted to mean the same for every product.
        yield from _paths(node[0], f"{path}[0]", depth + 1)
        for item in node[:_ITEMS_READ] if path.count("[*]") < 3 else ():
            yield from _paths(item, f"{path}[*]", depth + 1)
