"""Finds values that a page shows but no comparator can check. They get no field, so any change causes a render."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from truepage.extract import prices
from truepage.learn import names
from truepage.learn.offers import FACT
from truepage.learn.replies import Replies, Slot, distinct, is_volatile, leaves, within
from truepage.learn.samples import SamplePage

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_SPACED_THOUSANDS = re.compile(r"(?<=\d) (?=\d{3}\b)")
_AMOUNT = re.compile(r"\d{1,15}(?:\.\d{1,6})?")
_TAG = re.compile(r"<[^<>]*>")
_BEYOND_CHANCE = 3
_MOST_SLOTS = 12
_MOST_SALES = 3


class PageText(NamedTuple):
    text: str
    numbers: set[Decimal]

    @classmethod
    def of(cls, sample: SamplePage) -> "PageText":
        record = sample.record
        text = f"{sample.text} {record.title or ''} {record.meta_description or ''}"
        stated = [offer.price for offer in (record.product and record.product.offers) or ()]
        # The 7 of "Kettle 7" is not a value of its own.
        body = sample.text.replace(record.h1, " ") if record.h1 else sample.text
        written = {*_NUMBER.findall(body), *_NUMBER.findall(_SPACED_THOUSANDS.sub("", body))}
        stated += [prices.price(number, currency) for number in written for currency in ("USD", "COP")]
        return cls(text, {Decimal(number) for number in stated if number})

    def shows(self, value: Any, scale: int) -> bool:
        if isinstance(value, bool | dict):
            return False
        if _AMOUNT.fullmatch(str(value)):
            return Decimal(str(value)) / scale in self.numbers
        words = " ".join(_TAG.sub(" ", str(value)).split())
        return len(words) > 2 and bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", self.text))


def shown_slots(replies: Replies, mapped: Sequence[Slot], counts: Sequence[str]) -> list[Slot]:
    """`counts` are the paths of quantities in stock, which have slots of their own."""
    pages = [PageText.of(answer.sample) for answer in replies.answers]
    found: list[Slot] = []
    compared = [replies.at(slot.path) or [] for slot in mapped]
    taken = [*counts, *(slot.path for slot in mapped)]
    watched: dict[str, list[Any]] = {}
    for path in sorted(replies.paths, key=_rank):
        values, words = replies.paths[path], names.words(path)
        if replies.is_an_id(path, values) or is_volatile(path) or any(within(path, other) for other in taken):
            continue
        # Two prices that are equal today may part tomorrow, and the page may follow either.
        rival = words & names.PRICE and not words & names.NOT_PAID
        others = [items for other, items in watched.items() if not rival or within(path, other)]
        if not _repeats(values, [*compared, *others]) and (evidence := _evidence(pages, path, values)):
            found.append(Slot(path, evidence))
            watched[path] = values
    return found[:_MOST_SLOTS] + _sales(replies, mapped)


def sees_prices(replies: Replies, slots: Sequence[Slot]) -> bool:
    """Whether a slot holds the product's own price. A page shows those of other products too."""
    fields = [slot.field for slot in slots if slot.field]
    if any(field.compare == "priceSet" or "price" in field.columns for field in fields):
        return True
    stated = {
        page: own
        for page, listed in replies.stating(FACT).items()
        if (own := {Decimal(offer.price) for offer in listed if offer.price})
    }

    def is_own(path: str) -> bool:
        values = replies.paths[path]
        if not stated:
            return bool(leaves(values)) and (bool(fields) or "[" not in path)
        return all(
            any(PageText("", own).shows(leaf, scale) for leaf in leaves(values[page]) for scale in (1, 100))
            for page, own in stated.items()
        )

    unmapped = {slot.path: names.words(slot.path) for slot in slots if not (slot.field or slot.is_quantity)}
    return any(words & names.PRICE and not words & names.NOT_PAID and is_own(path) for path, words in unmapped.items())


def _rank(path: str) -> tuple[object, ...]:
    words = names.words(path)
    return not words & names.PRICE, bool(words & names.NOT_PAID), path.count("[*]") == 0 and "[0]" in path, len(path)


def _normalised(value: Any) -> set[object]:
    return {Decimal(str(leaf)) if _AMOUNT.fullmatch(str(leaf)) else str(leaf) for leaf in leaves(value)}


def _repeats(values: list[Any], others: Sequence[list[Any]]) -> bool:
    return any(all(_normalised(a) <= _normalised(b) for a, b in zip(values, one, strict=True)) for one in others if one)


def _evidence(pages: Sequence[PageText], path: str, values: list[Any]) -> str | None:
    stated = [(page, items) for page, value in zip(pages, values, strict=True) if (items := leaves(value))]
    is_price = bool(names.words(path) & names.PRICE)
    small = all(str(leaf).isdecimal() and len(str(leaf)) < 3 for _, items in stated for leaf in items)
    if distinct(items for _, items in stated) < (1 if is_price else _BEYOND_CHANCE if small else 2):
        return None
    # A page may show the price of only one variant.
    enough = any if is_price else all
    for scale, unit in ((1, ""), (100, ", in hundredths")):
        if scale > 1 and not all(str(leaf).isdecimal() and len(str(leaf)) > 2 for _, items in stated for leaf in items):
            break
        everywhere = all(page.shows(leaf, scale) for page in pages for _, items in stated for leaf in items)
        if all(enough(page.shows(leaf, scale) for leaf in items) for page, items in stated):
            is_amount = is_price and all(re.search(r"\d", str(leaf)) for _, items in stated for leaf in items)
            if is_amount or not everywhere:
                return f"shown on {len(stated)} of {len(pages)} pages{unit}"
    return None


def _sales(replies: Replies, mapped: Sequence[Slot]) -> list[Slot]:
    """When a sale starts, the usual price stays as it is, and would vouch for a page that has become wrong."""
    empty = [
        path
        for path, values in replies.paths.items()
        if (words := names.words(path)) & names.PRICE and words & names.REDUCED and not words & names.NOT_PAID
        if not leaves(values) and not any(within(path, one.path) for one in mapped)
    ]
    widest = [path for path in empty if "[0]" not in path or path.replace("[0]", "[*]") not in empty]
    return [Slot(path, "named like a sale's price, which none of these pages has") for path in widest[:_MOST_SALES]]
