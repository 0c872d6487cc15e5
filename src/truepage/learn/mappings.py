"""Searches for the path and the comparator that agree with each fact."""

from collections.abc import Iterator
from typing import Any

from truepage.config.rules import COMPARATORS
from truepage.learn import names, stock
from truepage.learn.offers import offer_slots
from truepage.learn.replies import Replies, Slot, distinct
from truepage.learn.shown import shown_slots
from truepage.model.routes import Field

_MAY_BE_SHARED = ("breadcrumbs", "product.brand", "product.rating.value", "product.rating.count")
"""Any other fact that is the same on every page describes the site, not a product."""
_ROUNDED_TO_ONE_PLACE = 0.05
_BEYOND_CHANCE = 3


def find_slots(replies: Replies) -> list[Slot]:
    mapped = [found for fact in names.OF_FACT if (found := _best(replies, fact))] + offer_slots(replies)
    counts = stock.quantity_paths(replies, mapped)
    shown = shown_slots(replies, mapped, counts)
    flags = stock.flag_slots(replies, mapped, [*counts, *(slot.path for slot in shown)])
    return mapped + flags + stock.quantity_slots(replies, mapped, counts) + shown


def _best(replies: Replies, fact: str) -> Slot | None:
    stating = replies.stating(fact)
    kinds = distinct(stating.values())
    proved = [
        field
        for path, values in replies.paths.items()
        if "[*]" not in path and _is_plausible(replies, fact, path, kinds)
        for field in _fields(fact, path, values)
        if replies.proves(field, values, stating)
    ]
    if not proved:
        return None
    best = min(proved, key=lambda field: _rank(replies, field))
    support = f"{kinds} different values" if kinds > 1 else "all alike, so it rests on the name too"
    return Slot(best.path, f"agrees on {len(stating)} pages; {support}", best)


def _fields(fact: str, path: str, values: list[Any]) -> Iterator[Field]:
    for comparator in COMPARATORS[fact]:
        yield Field("", "", path, fact, comparator)
    if fact == "product.rating.value":
        yield Field("", "", path, fact, "number", tolerance=_ROUNDED_TO_ONE_PLACE)
    if fact == "breadcrumbs":
        firsts = [value[0] for value in values if value and isinstance(value, list) and isinstance(value[0], dict)]
        for key in firsts[0] if firsts else ():
            if key.isidentifier():
                yield Field("", "", path, fact, "names", name_key=key)


def _is_plausible(replies: Replies, fact: str, path: str, kinds: int) -> bool:
    """Agreement alone is weak evidence for a small number, or for a value that never varies."""
    words = names.words(path)
    named = bool(words & names.OF_FACT[fact]) and not words & names.SETTING
    if fact.startswith("product.rating"):
        counts = bool(names.words(path.rpartition(".")[2]) & names.COUNT)
        if replies.is_an_id(path, replies.paths[path]) or words & (names.QUANTITY | names.PRICE):
            return False
        return kinds >= _BEYOND_CHANCE or (named and counts == fact.endswith("count"))
    return kinds > 1 or (named and fact in _MAY_BE_SHARED)


def _rank(replies: Replies, field: Field) -> tuple[float, ...]:
    # Of two lists of crumbs, the longer is more of the trail.
    length = sum(len(value) for value in replies.paths[field.path] if isinstance(value, list))
    named = len(names.words(field.path) & names.OF_FACT[field.fact])
    return field.tolerance, -length, field.path.count("["), -named, field.path.count(".")
