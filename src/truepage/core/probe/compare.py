"""Comparing a page's fact with the origin's value. True is agreement, False disagreement, and None no claim.

Null, absent, empty or unparseable on either side is no claim, which is never a disagreement and never evidence.
"""

import html
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from truepage.core import urls
from truepage.core.facts.record import Record
from truepage.core.probe import offers
from truepage.core.probe.observations import as_json, fact_of, value_of
from truepage.core.probe.rules import Field

_NUMBER = re.compile(r"[+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][+-]?\d{1,2})?")
# Lists nested a thousand deep, or thousands of digits. One such product would fail its whole batch at every try.
_UNPARSEABLE = (RecursionError, ValueError)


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
            return offers.price_set(field, fact, stated)
        case "inStock":
            return offers.any_in_stock(field, fact, stated)
        case "skus":
            return offers.skus(field, fact, stated)
        case "same":
            return as_json(fact) == value


def shows_change(field: Field, record: Record, old: str, new: str, key: str) -> bool:
    """For a page that agrees with `new`: whether that proves it was drawn after the change.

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
        return offers.skus_show_change(field, fact_of(record, field.fact), old_value, value_of(new))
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
