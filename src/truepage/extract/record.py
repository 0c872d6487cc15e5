"""A `Record` holds the facts that a page states. It is stored with the page's copy, in a packed form."""

from typing import NamedTuple

import msgspec

MAX_STRING = 2048
MAX_OFFERS = 200
MAX_CRUMBS = 30
MAX_STORED_BYTES = 16 * 1024


class Offer(msgspec.Struct, frozen=True):
    sku: str | None = None
    price: str | None = None
    currency: str | None = None
    availability: str | None = None


class Rating(msgspec.Struct, frozen=True):
    value: float | None = None
    count: int | None = None


class Product(msgspec.Struct, frozen=True):
    name: str | None = None
    brand: str | None = None
    image: str | None = None
    rating: Rating | None = None
    offers: tuple[Offer, ...] | None = None


class Record(msgspec.Struct, frozen=True, rename="camel"):
    canonical: str | None = None
    title: str | None = None
    meta_description: str | None = None
    h1: str | None = None
    breadcrumbs: tuple[str, ...] | None = None
    product: Product | None = None


class _PackedOffer(Offer, frozen=True, array_like=True):
    """An offer as it is stored. Records outlive releases, so a new field needs a default, and here it goes last."""


class _PackedProduct(Product, frozen=True):
    offers: tuple[_PackedOffer, ...] | None = None


class _PackedRecord(Record, frozen=True):
    product: _PackedProduct | None = None


class Outline(NamedTuple):
    """A page's text in passages, as its tags divide it, without what is marked as navigation or footer."""

    headings: tuple[str, ...] = ()
    passages: tuple[str, ...] = ()
    prose: tuple[str, ...] = ()
    """The passages that are no link. It is left empty for a page that states a product."""


class Reading(NamedTuple):
    record: Record
    noindex: bool
    text_length: int
    outline: Outline = Outline()


def whole(text: str | None) -> str | None:
    """Returns None for a text that is too long, because a shortened one would disagree with the origin for ever."""
    return text if text and len(text) <= MAX_STRING else None


def pack(record: Record) -> str | None:
    """Returns the record's JSON with each offer as an array, or None if that is too large to keep."""
    encoded = msgspec.json.encode(msgspec.convert(record, _PackedRecord, from_attributes=True))
    return encoded.decode() if len(encoded) <= MAX_STORED_BYTES else None


def unpack(text: str) -> Record:
    """Ignores the fields that a later release has added."""
    return msgspec.convert(msgspec.json.decode(text, type=_PackedRecord), Record, from_attributes=True)


def in_brief(record: Record) -> str | None:
    """Returns enough for the timeline to show what a crawler read, long after the copy has gone."""
    offers = (record.product and record.product.offers) or ()
    stated = dict.fromkeys(" ".join(filter(None, (one.price, one.currency, one.availability))) for one in offers)
    name = (record.product and record.product.name) or record.h1 or record.title
    return ", ".join(filter(None, (name and f"“{name[:80]}”", *stated)))[:200] or None


def changed_facts(before: str | None, after: str | None) -> dict[str, tuple[object, object]]:
    """Returns the old and the new value of each fact that differs between two packed records."""
    if not (before and after) or before == after:
        return {}
    old, new = (_flat(msgspec.to_builtins(unpack(record))) for record in (before, after))
    return {fact: (old.get(fact), new.get(fact)) for fact in old | new if old.get(fact) != new.get(fact)}


def _flat(facts: dict[str, object], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in facts.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
