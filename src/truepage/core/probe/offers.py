"""Comparing prices and stock. True is agreement, False disagreement, and None no claim."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import zip_longest
from typing import Any, TypeVar

from truepage.config.rules import PriceUnit
from truepage.core.facts import prices
from truepage.core.facts.record import Offer
from truepage.core.probe.rules import Field, stock_word

_STOCK = dict.fromkeys(("instock", "limitedavailability", "onlineonly", "instoreonly", "true"), True) | dict.fromkeys(
    ("outofstock", "soldout", "discontinued", "false"), False
)
# ISO 4217's exceptions to two decimal places.
_NO_DECIMALS = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF"
_SMALLEST = dict.fromkeys(_NO_DECIMALS.split(), Decimal(1)) | dict.fromkeys(prices.THREE_DECIMALS, Decimal("0.001"))
_CENT = Decimal("0.01")
_ROUNDING = Context(prec=60, rounding=ROUND_HALF_UP)
_PLAIN_NUMBER = re.compile(r"\d{1,24}(?:\.\d{1,24})?")

Variant = dict[str | None, Any]
T = TypeVar("T")


def _price(value: object, currency: str | None, unit: PriceUnit) -> Decimal | None:
    if isinstance(value, bool) or not isinstance(value, (str, int, float, Decimal)):
        return None
    if unit != "major":
        return _from_subunits(str(value).strip(), currency, unit)
    plain = prices.price(value.strip() if isinstance(value, str) else Decimal(str(value)), currency)
    return None if plain is None else _rounded(plain, currency)


def _from_subunits(count: str, currency: str | None, unit: PriceUnit) -> Decimal | None:
    """Text such as "$32.99" is no count of cents, and only a currency says how large its minor unit is."""
    if not _PLAIN_NUMBER.fullmatch(count) or (unit == "minor" and not currency):
        return None
    size = _SMALLEST.get(currency or "", _CENT) if unit == "minor" else _CENT
    return _rounded(_ROUNDING.multiply(Decimal(count), size), currency)


def _rounded(plain: str | Decimal, currency: str | None) -> Decimal:
    return _ROUNDING.quantize(Decimal(plain), _SMALLEST.get(currency or "", _CENT))


def _in_stock(value: object, field: Field) -> bool | None:
    if not isinstance(value, (str, int)):
        return None
    word = stock_word(str(value))
    return field.stock_words.get(word, _STOCK.get(word))


def _flat(value: object) -> Iterator[object]:
    if isinstance(value, list):
        for item in value:
            yield from _flat(item)
    else:
        yield value


def price_set(field: Field, offers: Sequence[Offer], value: object) -> bool | None:
    listed = list(_flat(value))
    currencies = {offer.currency for offer in offers if offer.price}
    stated = {currency: {_price(item, currency, field.price_unit) for item in listed} for currency in currencies}
    found = [_rounded(offer.price, offer.currency) in stated[offer.currency] for offer in offers if offer.price]
    if not found or not listed or any(None in amounts for amounts in stated.values()):
        return None
    # Not equality, since a page may list only some of the variants.
    return all(found) if isinstance(value, list) else any(found)


def any_in_stock(field: Field, offers: Sequence[Offer], value: object) -> bool | None:
    sides = [
        _any([_in_stock(word, field) for word in words]) for words in ([o.availability for o in offers], _flat(value))
    ]
    return None if None in sides else sides[0] == sides[1]


def _any(states: list[bool | None]) -> bool | None:
    return True if True in states else None if None in states or not states else False


def skus(field: Field, offers: Sequence[Offer], value: object) -> bool | None:
    shown, variants = _shown(offers), _by_sku(_variants(field, value))
    return _combined(_compare(field, shown[sku], variant) for sku, variant in variants.items() if sku in shown)


def skus_show_change(field: Field, offers: Sequence[Offer], old: object, new: object) -> bool:
    """Each SKU whose tuple changed is proved on its own. One that is new, gone or not on the page never is."""
    shown, before, after = _shown(offers), _variants(field, old), _variants(field, new)
    was, now = _by_sku(before), _by_sku(after)
    unchanged = Counter(map(repr, before)) & Counter(map(repr, after))
    changed = [_sku(v.get("sku")) for side in (before, after) for v in _except(side, unchanged)]
    return bool(changed) and all(
        sku in shown and sku in was and sku in now and _shows_each_position(field, shown[sku], was[sku], now[sku])
        for sku in changed
    )


def _shows_each_position(field: Field, offer: Offer, old: Variant, new: Variant) -> bool:
    """A new price says nothing about the stock beside it, since the page may have been drawn between two changes."""
    verdicts = [
        (_compare(field, offer, {column: before}), _compare(field, offer, {column: after}))
        for column, before, after in zip_longest(field.columns, old[None], new[None])
        if repr(before) != repr(after)
    ]
    return set(verdicts) == {(False, True)}


def _except(variants: list[Variant], unchanged: Counter[str]) -> list[Variant]:
    changed = Counter(map(repr, variants)) - unchanged
    return [variant for variant in variants if repr(variant) in changed]


def _variants(field: Field, value: object) -> list[Variant]:
    if not isinstance(value, list):
        return []
    if value and list not in map(type, value):
        # Positions that aren't compared still count as a change.
        return [{**dict(zip(field.columns, value, strict=False)), None: value}]
    return [variant for item in value for variant in _variants(field, item)]


def _sku(value: object) -> str:
    return str(value).strip() if isinstance(value, (str, int)) and not isinstance(value, bool) else ""


def _shown(offers: Sequence[Offer]) -> dict[str, Offer]:
    return _unambiguous([(_sku(offer.sku), offer) for offer in offers])


def _by_sku(variants: list[Variant]) -> dict[str, Variant]:
    return _unambiguous([(_sku(variant.get("sku")), variant) for variant in variants])


def _unambiguous(named: list[tuple[str, T]]) -> dict[str, T]:
    """Without those that have no SKU, or share one."""
    by_sku = dict(named)
    if len(by_sku) < len(named):
        by_sku = {sku: by_sku[sku] for sku, times in Counter(sku for sku, _ in named).items() if times == 1}
    by_sku.pop("", None)
    return by_sku


def _compare(field: Field, offer: Offer, variant: Variant) -> bool | None:
    currency, price = variant.get("currency"), _price(variant.get("price"), offer.currency, field.price_unit)
    pairs: list[tuple[object, object]] = [
        (_in_stock(offer.availability, field), _in_stock(variant.get("availability"), field)),
        (offer.price and _rounded(offer.price, offer.currency), price),
        (offer.currency, currency.strip().upper() or None if isinstance(currency, str) else None),
    ]
    return _combined(None if shown is None or stated is None else shown == stated for shown, stated in pairs)


def _combined(verdicts: Iterable[bool | None]) -> bool | None:
    seen = set(verdicts)
    return False if False in seen else True if True in seen else None
