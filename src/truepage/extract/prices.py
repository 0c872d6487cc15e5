"""Reads prices as exact decimals. A price that could be read in two ways is not read at all."""

import re
from decimal import Decimal

from price_parser.parser import parse_number

_MAX_DIGITS = 24
_MAX_CHARACTERS = 80

THREE_DECIMALS = frozenset({"BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"})
_POINT_IS_DECIMAL = THREE_DECIMALS | {"USD", "GBP", "AUD", "CAD", "NZD", "CHF", "INR", "CNY", "JPY", "HKD", "SGD"}
_POINT_IS_GROUPING = frozenset({"CLP", "COP", "IDR", "ISK", "PYG", "VND"})

_UNMISTAKABLE = re.compile(r"\d+(?:\.\d\d?|(?:\.\d+)?[eE][+-]?\d{1,3})?")
_ONE_NUMBER = re.compile(r"(?P<before>\D*?)(?P<number>(?:(?<![^\W\d])\.)?\d(?:[\d.,'’ ]*\d)?)(?P<after>\D*)")
_EURO_AS_POINT = re.compile(r"(?<=\d) ?€ ?(?=\d\d$)")
_SPACED_SEPARATOR = re.compile(r" ?([.,]) ?")
_THREE_DIGIT_TAIL = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_NOT_AN_AMOUNT = re.compile(r"^\W*[-−]|%")
_WELL_GROUPED = {
    ".": re.compile(r"(?:\d*|\d{1,3}(?:[,'’ ]\d{2,3})*[,'’ ]\d{3})(?:\.\d+)?"),
    ",": re.compile(r"(?:\d+|\d{1,3}(?:[.'’ ]\d{3})+)(?:,\d+)?"),
}


def price(written: str | Decimal, currency: str | None) -> str | None:
    """Returns the price with a point and no exponent or trailing zeros, so that equal prices are equal strings."""
    amount = written if isinstance(written, Decimal) else _amount(written, currency)
    if amount is None or amount.is_signed() or abs(amount.adjusted()) > _MAX_DIGITS:
        return None
    plain = f"{amount:f}"
    plain = plain.rstrip("0").rstrip(".") if "." in plain else plain
    return plain if len(plain) <= _MAX_CHARACTERS else None


def _amount(text: str, currency: str | None) -> Decimal | None:
    if len(text) > _MAX_CHARACTERS:
        return None
    if _UNMISTAKABLE.fullmatch(text):
        return Decimal(text)
    if _NOT_AN_AMOUNT.search(text):
        return None
    # Arabic script has separators of its own.
    found = _ONE_NUMBER.fullmatch(_EURO_AS_POINT.sub(",", text).replace("\u066b", ".").replace("\u066c", ","))
    if not found:
        return None
    number = _SPACED_SEPARATOR.sub(r"\1", found["number"])
    if tail := _THREE_DIGIT_TAIL.fullmatch(number):
        separator = _decimal_separator(tail[1], currency, for_display=bool(found["before"] or found["after"]))
    else:
        fitting = [separator for separator, form in _WELL_GROUPED.items() if form.fullmatch(number)]
        # Only `0,299` and the like fit both ways with different results, and that is a fraction.
        separator = fitting[-1] if fitting else None
    return parse_number(re.sub("['’]", "", number), separator) if separator else None


def _decimal_separator(mark: str, currency: str | None, *, for_display: bool) -> str | None:
    """In `1,299` and `1.299` the mark may group thousands or begin three decimals."""
    if mark == ",":
        return None if currency in THREE_DECIMALS else "."
    if currency in _POINT_IS_DECIMAL:
        return "."
    return "," if currency in _POINT_IS_GROUPING or (currency and for_display) else None
