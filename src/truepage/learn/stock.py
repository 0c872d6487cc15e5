"""Finds stock that no field compares: quantities, and flags that the samples could not prove.

A page may say "Only 3 left" or "Sold out" in states that no sample was in, so these slots are chosen by their names.
"""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from truepage.checking.rules.probe import value_at
from truepage.config.paths import parse_slot
from truepage.learn import names
from truepage.learn.offers import stock_states
from truepage.learn.replies import Replies, Slot, distinct, is_volatile, last_name, leaves, within
from truepage.learn.shown import PageText

_USUAL_CEILING = 20
_COUNT = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?")


def quantity_paths(replies: Replies, mapped: Sequence[Slot]) -> list[str]:
    """Returns the paths that are named like a quantity in stock, and hold numbers or only nulls."""
    found = [
        path
        for path in replies.all_paths
        if _is_named_like_a_quantity(path, _last_two_names(path)) and _are_counts(leaves(replies.first_values(path)))
    ]
    # The keys of a map such as {"S": 3, "M": 40} differ between products, so the whole map is watched.
    for parent in dict.fromkeys(path.rpartition(".")[0] for path in replies.all_paths):
        maps = replies.first_values(parent) if _is_named_like_a_quantity(parent, last_name(parent)) else []
        if _keys_differ(maps) and all(_COUNT.fullmatch(str(leaf)) for leaf in _scalars(maps)):
            found.append(parent)
    return [path for path in _widest(found) if not any(within(path, slot.path) for slot in mapped)]


def quantity_slots(replies: Replies, mapped: Sequence[Slot], paths: Sequence[str]) -> list[Slot]:
    pages = [PageText.of(answer.sample) for answer in replies.answers]
    found = []
    for path in paths:
        quantities = [_counts(value) for value in replies.first_values(path)]
        ceiling, evidence = _ceiling(pages, quantities)
        slot = Slot(_with_variant_names(replies, path), evidence, is_quantity=True, ceiling=ceiling)
        if ceiling and _compares_availability(mapped) and all(quantities) and distinct(quantities) == 1:
            slot = _for_plenty(slot, min(ceiling, int(min(quantities[0])) - 1))
        if _is_mostly_stable(replies, slot):
            found.append(slot)
    return found


def flag_slots(replies: Replies, mapped: Sequence[Slot], watched: Sequence[str]) -> list[Slot]:
    """A page words its stock in its own way, so where that could not be mapped, the names have to do."""
    is_compared = _compares_availability(mapped)
    taken = [*watched, *(path for slot in mapped for path in _column_paths(slot.path))]
    states = stock_states(replies)
    evidence = {}
    for path, values in replies.paths.items():
        words, kinds = names.words(_last_two_names(path)), set(map(type, leaves(values)))
        if not kinds or not kinds <= {bool, str} or is_volatile(path) or any(within(path, one) for one in taken):
            continue
        if words & (names.STOCK | names.QUANTITY) and words & names.SCARCITY:
            evidence[path] = "named like a notice of low stock"
        elif not is_compared and words & names.STOCK:
            evidence[path] = "named like the stock, which these pages could not prove"
        elif not is_compared and kinds == {str} and words & names.STATE and _follows(values, states):
            evidence[path] = "one value on the pages in stock, and another on those sold out"
    return [Slot(path, evidence[path]) for path in _widest(list(evidence))]


def _compares_availability(mapped: Sequence[Slot]) -> bool:
    fields = [slot.field for slot in mapped if slot.field]
    return any(field.compare == "inStock" or "availability" in field.columns for field in fields)


def _for_plenty(slot: Slot, ceiling: int) -> Slot:
    """One number on every product is how an endpoint says "plenty", and selling out shows in the availability."""
    if ceiling < 1:
        return slot
    evidence = (
        "named like a quantity in stock, and the same on every page; "
        f"assumes that pages mention only quantities from 1 to {ceiling}, since availability is compared"
    )
    return slot._replace(evidence=evidence, ceiling=ceiling, or_zero=True)


def _is_named_like_a_quantity(path: str, name: str) -> bool:
    # An amount may be of stock as well as of money.
    other_things = names.IDENTIFIER | {"sku"} | (names.PRICE - {"amount"})
    is_other = names.words(last_name(path)) & other_things or is_volatile(path)
    return bool(names.words(name) & names.ON_HAND) and not is_other


def _are_counts(values: list[Any]) -> bool:
    """An endpoint may give a large quantity as "10+" or "many", and only a small one as a number."""
    return not values or any(_COUNT.fullmatch(str(value).strip("<>+ ")) for value in values)


def _keys_differ(maps: list[Any]) -> bool:
    return distinct(sorted(one) for one in leaves(maps) if isinstance(one, dict)) > 1


def _ceiling(pages: Sequence[PageText], quantities: Sequence[list[Decimal]]) -> tuple[int | None, str]:
    """Some shops show every quantity, so a ceiling needs a page that hides a larger one than any page shows."""
    shown: list[Decimal] = []
    unshown: list[Decimal] = []
    for page, counts in zip(pages, quantities, strict=True):
        if on_page := page.numbers & {*counts, sum(counts, Decimal())} - {Decimal()}:
            shown += on_page
        elif counts:
            unshown.append(min(counts))
    largest = max(shown, default=Decimal())
    seen = f"the pages showed quantities up to {largest}" if shown else "no page showed it"
    if not any(count > largest for count in unshown):
        return None, f"named like a quantity in stock; {seen}, and none hid a larger one, so any change causes a render"
    ceiling = max(_USUAL_CEILING, int(2 * largest))
    assumed = f"assumes that pages look the same for all quantities above {ceiling}, and other changes cause a render"
    return ceiling, f"named like a quantity in stock; {seen}; {assumed}"


def _with_variant_names(replies: Replies, path: str) -> str:
    """Lists are sorted, so without its SKU a low quantity could pass from one variant to another unnoticed."""
    rows, in_a_list, column = path.rpartition("[*].")
    for other, values in replies.paths.items() if in_a_list and "[" not in column else ():
        key = other.removeprefix(rows + in_a_list)
        if key not in (other, column) and "[" not in key and names.words(last_name(key)) & names.VARIANT:
            keys = [leaves(value) for value in values]
            if any(keys) and all(distinct(listed) == len(listed) for listed in keys):
                return f"{rows}[*].{{{key},{column}}}"
    return path


def _is_mostly_stable(replies: Replies, slot: Slot) -> bool:
    """A sale may fall between two calls, but a slot that differs at every call would refuse every render."""
    path = parse_slot(slot.setting)
    stable = [value_at(path, one.reply) == value_at(path, one.again) for one in replies.answers]
    return 2 * sum(stable) >= len(stable)


def _counts(value: Any) -> list[Decimal]:
    """Returns the quantities above zero, since a page that is sold out shows no number."""
    return [count for leaf in _scalars(value) if _COUNT.fullmatch(str(leaf)) and (count := Decimal(str(leaf))) > 0]


def _scalars(value: Any) -> list[Any]:
    found = []
    for leaf in leaves(value):
        found += leaves(list(leaf.values())) if isinstance(leaf, dict) else [leaf]
    return found


def _widest(paths: Sequence[str]) -> list[str]:
    """Drops the paths that another one covers, as `a[*].b` covers `a[0].b`."""
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: (path.count("[0]"), len(path))):
        if not any(within(path, other) for other in kept):
            kept.append(path)
    return kept


def _last_two_names(path: str) -> str:
    return ".".join(path.split(".")[-2:])


def _column_paths(path: str) -> list[str]:
    rows, _, columns = path.partition("{")
    return [rows + column for column in columns.removesuffix("}").split(",")]


def _follows(values: list[Any], states: dict[int, bool]) -> bool:
    pairs = [[values[page], state] for page, state in states.items()]
    return distinct(states.values()) == distinct(value for value, _ in pairs) == distinct(pairs) == 2
