"""Compares a page's facts with the origin's values. True is agreement, False is disagreement, and None is no claim.

A side that is null, absent, empty or unparseable makes no claim, which is never a disagreement and never evidence.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache, cached_property
from itertools import zip_longest
from typing import Any, TypeVar

import msgspec

from truepage.config.rules import PriceUnit
from truepage.extract import prices
from truepage.extract.record import Offer, Record, unpack
from truepage.model import urls
from truepage.model.copy import Copy
from truepage.model.routes import CLAIM, Field, Rule, stock_word

NULL = "null"
encode_sorted = msgspec.json.Encoder(order="sorted").encode
_NUMBER = re.compile(r"[+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][+-]?\d{1,2})?")
# Lists nested a thousand deep, or thousands of digits. One such product would fail its whole batch at every try.
_UNPARSEABLE = (RecursionError, ValueError)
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


class Comparison:
    """Compares one copy with all of a rule's values. `agreed` are the ids of fields that are known to agree."""

    def __init__(
        self,
        rule: Rule,
        copy: Copy,
        values: Mapping[str, str],
        disarmed: Collection[str],
        key: str,
        agreed: Collection[str] = (),
    ) -> None:
        self._rule = rule
        self._values = values
        self._key = key
        self._disarmed = disarmed
        self._packed = copy.claims.record
        self.compared: list[tuple[Field, bool]] = []
        """Every field that made a claim, armed or not."""
        for field in rule.fields:
            if field.compare != "same" or field.fact in copy.claims.vouched:
                agrees = field.id in agreed or compare(field, self._record, values.get(field.path), key)
                if agrees is not None:
                    self.compared.append((field, agrees))
        self.agreeing = [field for field, agrees in self.compared if agrees and field.id not in disarmed]
        self.disagreeing = [field for field, agrees in self.compared if not agrees and field.id not in disarmed]

    @cached_property
    def _record(self) -> Record:
        return unpack(self._packed) if self._packed else Record()

    def caught_up(self, path: str, old: str | None) -> bool:
        """This needs positive evidence. With no `old`, the value did not change, and agreeing with it is enough."""
        fields = [field for field in self.agreeing if field.path == path]
        if not fields or any(field.path == path for field in self.disagreeing):
            return False
        new = self._values[path]
        return old is None or all(shows_change(field, self._record, old, new, self._key) for field in fields)

    def unmapped(self) -> set[str]:
        """Returns the paths that may show, and have no armed field."""
        return self._shown().difference([field.path for field in self._rule.fields if field.id not in self._disarmed])

    def uncompared(self) -> set[str]:
        """Returns the paths that may show and have a value, but that no armed field could compare with this copy."""
        left = self._shown().difference([field.path for field in (*self.agreeing, *self.disagreeing)])
        return left and self.unmapped() | {path for path in left if self._values[path] != NULL}

    def _shown(self) -> set[str]:
        rule = self._rule
        return {path for slot, path in rule.slots.items() if slot not in rule.ignored and path in self._values}

    def verifies(self) -> bool:
        pair = [field for field in self._rule.fields if field.label == CLAIM]
        return bool(self.agreeing) and not self.disagreeing and all(field in self.agreeing for field in pair)


def vouched_facts(rule: Rule, rendered: Record, document: Record) -> tuple[str, ...]:
    """Returns the facts that scripts left as the origin's HTML stated them, so that it can be asked about them."""
    stated = {fact: canonical_json(fact_of(document, fact)) for fact in rule.slots}
    return tuple(fact for fact, value in stated.items() if NULL != value == canonical_json(fact_of(rendered, fact)))


def compare(field: Field, record: Record, value: str | None, key: str) -> bool | None:
    """`value` is JSON, and `key` the page's URL."""
    try:
        return _compare(field, record, value, key)
    except _UNPARSEABLE:
        return None


def _compare(field: Field, record: Record, value: str | None, key: str) -> bool | None:
    fact, stated = fact_of(record, field.fact), value_of(value)
    if fact is None or stated is None:
        return None
    match field.compare:
        case "text":
            return _text(fact, stated)
        case "path":
            return _path(fact, stated, key)
        case "number":
            return _number(fact, stated, field.tolerance)
        case "names":
            return _names(fact, stated, field.name_key)
        case "priceSet":
            return price_set(field, fact, stated)
        case "inStock":
            return any_in_stock(field, fact, stated)
        case "skus":
            return skus(field, fact, stated)
        case "same":
            return canonical_json(fact) == value


def shows_change(field: Field, record: Record, old: str, new: str, key: str) -> bool:
    """Whether a page that agrees with `new` must have been drawn after the change.

    The page must disagree with `old`. An old value that makes no claim may have been drawn as anything.
    """
    try:
        return _shows_change(field, record, old, new, key)
    except _UNPARSEABLE:
        return False


def _shows_change(field: Field, record: Record, old: str, new: str, key: str) -> bool:
    if (old_value := value_of(old)) in (None, "", []):
        return False
    if field.compare == "skus":
        return skus_show_change(field, fact_of(record, field.fact), old_value, value_of(new))
    return compare(field, record, old, key) is False


def _tidy(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        return ""
    return " ".join(unicodedata.normalize("NFC", str(value)).split())


def _text(fact: str, stated: object) -> bool | None:
    shown, text = _tidy(fact), _tidy(stated)
    # A page's `&reg;` has been decoded by the time it is a fact.
    return shown == text or shown == _tidy(html.unescape(text)) if shown and text else None


def _path(fact: str, stated: object, key: str) -> bool | None:
    if not isinstance(stated, str) or not stated.strip():
        return None
    shown, named = urls.parse(fact, key), urls.parse(stated, key)
    return urls.document(shown.path) == urls.document(named.path) if shown and named else None


def _number(fact: float, stated: object, tolerance: float) -> bool | None:
    if not _NUMBER.fullmatch(text := str(stated).strip()):
        return None
    return abs(Decimal(str(fact)) - Decimal(text)) <= Decimal(str(tolerance))


def _names(fact: Sequence[str], stated: object, name_key: str) -> bool | None:
    if not isinstance(stated, list):
        return None
    names = [_tidy(item.get(name_key) if isinstance(item, dict) else item) for item in stated]
    if not names or not all(names):
        return None
    return len(names) <= len(fact) and all(map(_text, fact[-len(names) :], names))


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
    shown, variants = _offers_by_sku(offers), _by_sku(_variants(field, value))
    return _combined(_compare_variant(field, shown[sku], variant) for sku, variant in variants.items() if sku in shown)


def skus_show_change(field: Field, offers: Sequence[Offer], old: object, new: object) -> bool:
    """Each SKU whose tuple changed is proved on its own. One that is new, gone or not on the page never is."""
    shown, before, after = _offers_by_sku(offers), _variants(field, old), _variants(field, new)
    was, now = _by_sku(before), _by_sku(after)
    unchanged = Counter(map(repr, before)) & Counter(map(repr, after))
    changed = [_sku(v.get("sku")) for side in (before, after) for v in _except(side, unchanged)]
    return bool(changed) and all(
        sku in shown and sku in was and sku in now and _shows_each_position(field, shown[sku], was[sku], now[sku])
        for sku in changed
    )


def _shows_each_position(field: Field, offer: Offer, old: Variant, new: Variant) -> bool:
    """A new price says nothing about the stock beside it, since the page may have been drawn between two changes."""
    results = [
        (_compare_variant(field, offer, {column: before}), _compare_variant(field, offer, {column: after}))
        for column, before, after in zip_longest(field.columns, old[None], new[None])
        if repr(before) != repr(after)
    ]
    return set(results) == {(False, True)}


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


def _offers_by_sku(offers: Sequence[Offer]) -> dict[str, Offer]:
    return _unambiguous([(_sku(offer.sku), offer) for offer in offers])


def _by_sku(variants: list[Variant]) -> dict[str, Variant]:
    return _unambiguous([(_sku(variant.get("sku")), variant) for variant in variants])


def _unambiguous(named: list[tuple[str, T]]) -> dict[str, T]:
    """Leaves out those that have no SKU, or share one."""
    by_sku = dict(named)
    if len(by_sku) < len(named):
        by_sku = {sku: by_sku[sku] for sku, times in Counter(sku for sku, _ in named).items() if times == 1}
    by_sku.pop("", None)
    return by_sku


def _compare_variant(field: Field, offer: Offer, variant: Variant) -> bool | None:
    currency, price = variant.get("currency"), _price(variant.get("price"), offer.currency, field.price_unit)
    pairs: list[tuple[object, object]] = [
        (_in_stock(offer.availability, field), _in_stock(variant.get("availability"), field)),
        (offer.price and _rounded(offer.price, offer.currency), price),
        (offer.currency, currency.strip().upper() or None if isinstance(currency, str) else None),
    ]
    return _combined(None if shown is None or stated is None else shown == stated for shown, stated in pairs)


def _combined(results: Iterable[bool | None]) -> bool | None:
    seen = set(results)
    return False if False in seen else True if True in seen else None


def canonical_json(value: object) -> str:
    return encode_sorted(value).decode()


def value_of(text: str | None) -> Any:
    return None if text is None or text.startswith("#") else msgspec.json.decode(text)


def fact_of(record: Record, fact: str) -> Any:
    """Offers come sorted, since their order is no part of what they claim."""
    value: Any = record
    for name in _attributes(fact):
        value = getattr(value, name, None)
    return sorted(value, key=encode_sorted) if value and fact == "product.offers" else value


@cache
def _attributes(fact: str) -> list[str]:
    return fact.replace("metaDescription", "meta_description").split(".")
