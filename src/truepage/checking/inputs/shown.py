"""Tells whether a copy shows a value, and whether two copies show the same."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cached_property, lru_cache
from html import unescape

from truepage.checking.inputs.answers import ABSENT, Value, digest
from truepage.extract.items import collapse
from truepage.extract.reader import parse

_ATTRIBUTES = ("alt", "content", "href", "src", "srcset", "title", "value", "datetime", "aria-label")
_LOADS_CODE = ("stylesheet", "modulepreload", "preload", "prefetch")
_STATES = ("class", "hidden", "disabled", "checked", "selected", "open")
_NUMBER = re.compile(
    r"(?<![\d.,])\d{1,3}(?:,\d\d)*(?:[,.'\u2019\u00a0\u202f ]\d{3})+(?:[.,]\d{1,2})?(?!\d)|\d+(?:[.,]\d+)?"
)
_CURRENCY = r"(?:[$£¥\u20a0-\u20c0\uffe5]|\b(?:[A-Z]{3}|kr|zł|Kč|Ft|lei|Rs)\b\.?|円|元|원)"
_SPLIT_CENTS = re.compile(rf"({_CURRENCY} ?\d[\d,.]{{0,12}}?) ?[., ] ?(\d\d)(?![\d.,])")
_BEFORE_MONEY, _AFTER_MONEY = re.compile(rf"{_CURRENCY}\s?$"), re.compile(rf"\s?{_CURRENCY}(?!\d)")
_PLAIN_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d{1,18})?")
_NO_DIGIT = re.compile(r"\D")
_MARKUP = re.compile(r"<[^>]*>?|[*_#`]+|\n")
_SHORTEST_TEXT = 2
_PAGES_KEPT, _MOST_NUMBERS_KEPT = 512, 300


@lru_cache(_PAGES_KEPT)
def _kept_numbers(_page_digest: str) -> list[dict[str, bool]]:
    """Returns a place for one page's numbers. It is found by a digest, so that the cache holds no HTML.

    Once a hidden counter has moved, every check asks whether its page shows it, and would parse the same HTML again.
    """
    return []


class Shown:
    def __init__(self, html: str, record: str | None) -> None:
        self._html = html
        self._record = record or ""

    @cached_property
    def _pieces(self) -> list[tuple[str, str]]:
        """Each piece of text, and each attribute that a reader can notice, with the kind of piece that it is."""
        return list(self._read())

    def _read(self) -> Iterator[tuple[str, str]]:
        root = parse(self._html).root
        for node in root.traverse(include_text=True) if root else ():
            if node.is_text_node and (parent := node.parent):
                kind = parent.tag or ""
                is_data = "ld+json" in (parent.attributes.get("type") or "") if kind == "script" else False
                if (is_data or kind not in ("script", "style")) and (text := collapse(node.text())):
                    yield "data" if is_data else "text", text
            elif node.is_element_node and (attributes := node.attributes):
                if node.tag == "script" or attributes.get("rel") in _LOADS_CODE:
                    continue
                for name in _ATTRIBUTES:
                    if value := attributes.get(name):
                        yield "attribute", value
                if states := [f"{name}={attributes[name]}" for name in _STATES if name in attributes]:
                    yield "state", " ".join(states)

    @cached_property
    def _text(self) -> str:
        return " ".join(text for kind, text in self._pieces if kind != "state")

    @cached_property
    def _numbers(self) -> dict[str, bool]:
        """The digits of each number in the text, and whether it is written as money anywhere."""
        if kept := _kept_numbers(digest(self._html)):
            return kept[0]
        if len(found := self._find_numbers()) <= _MOST_NUMBERS_KEPT:
            kept.append(found)
        return found

    def _find_numbers(self) -> dict[str, bool]:
        found: dict[str, bool] = {}
        text = " ".join(text for kind, text in self._pieces if kind in ("text", "data"))
        # A price's cents are often in an element of their own.
        joined = " ".join(f"{whole}.{cents}" for whole, cents in _SPLIT_CENTS.findall(text))
        for number, is_money in _numbers_in(f"{text} | {joined}"):
            # A space may separate thousands, or two numbers.
            for digits in map(_digits, {number, *number.split(" ")}):
                found[digits] = found.get(digits, False) or is_money
        return found

    def shows(self, value: Value) -> bool:
        if forms := _forms(value):
            return any(form in self._numbers for form in forms[:1]) or self.shows_as_money(value)
        text = _as_shown(value)
        return len(text) >= _SHORTEST_TEXT and _has_words(self._text, text)

    def is_about(self, name: str) -> bool:
        return len(text := _as_shown(name)) >= _SHORTEST_TEXT and _has_words(self._headings, text)

    @cached_property
    def _headings(self) -> str:
        return " ".join(collapse(node.text()) for node in parse(self._html).css("title, h1"))

    def shows_as_money(self, value: Value) -> bool:
        if isinstance(value, str) and not _forms(value):
            return may_be_money(value) and self.shows(value)
        return any(self._numbers.get(form) for form in _forms(value))

    def matters(self, value: Value) -> bool:
        """Whether the value is money or is in the page's record, so that no change of it is ever noise."""
        if self.shows_as_money(value):
            return True
        if forms := _forms(value):
            # Most numbers are not there at all, and then no pattern need be compiled.
            as_a_value = rf'[:,\[]"?{re.escape(str(value))}(?:\.0+)?"?[,\]}}]'
            return str(value) in self._record and bool(re.search(as_a_value, self._record))
        text = _as_shown(value)
        return not forms and len(text) > _SHORTEST_TEXT and _has_words(self._record, text)

    def same_as(self, old: "Shown", masked: Iterable[Value] = (), listed: Iterable[Value] = ()) -> bool:
        """Whether this shows what the old copy did, but for the `masked` values and one block of `listed` ones."""
        mine, theirs = self._pieces, old._pieces
        if mine == theirs:
            return True
        mask, block = _Mask(masked), _Mask(listed)
        pairs = [*zip(mine, theirs, strict=False)]
        start = next((n for n, (new, was) in enumerate(pairs) if not mask.explains(new[1], was[1])), len(pairs))
        if start == len(mine) == len(theirs):
            return True
        pairs = [*zip(reversed(mine[start:]), reversed(theirs[start:]), strict=False)]
        end = next((n for n, (new, was) in enumerate(pairs) if not mask.explains(new[1], was[1])), len(pairs))
        middle, known = mine[start : len(mine) - end], set(theirs)
        return (
            bool(middle)
            and (middle[0][0] != "text" or block.has_a_text_or_price_in(middle[0][1]))
            and all(block.is_in(text) for _, text in (middle[0], middle[-1]))
            and all(piece in known or piece[0] == "state" or block.is_in(piece[1]) for piece in middle)
        )


class _Mask:
    def __init__(self, values: Iterable[Value]) -> None:
        values = list(values)
        self._numbers = {form for value in values for form in _forms(value)}
        self._texts = {
            text for value in values if not _forms(value) and len(text := _as_shown(value)) >= _SHORTEST_TEXT
        }

    def is_in(self, text: str) -> bool:
        return any(part in text for part in self._texts) or any(
            _digits(n) in self._numbers for n in _NUMBER.findall(text)
        )

    def has_a_text_or_price_in(self, text: str) -> bool:
        return any(part in text for part in self._texts) or any(is_money for _, is_money in _numbers_in(text))

    def explains(self, new: str, old: str) -> bool:
        if new == old:
            return True
        if [one for one in _numbers_in(new) if one[1]] != [one for one in _numbers_in(old) if one[1]]:
            return False
        if parts := [part for part in self._texts if part in new and part not in old]:
            start, end = min(map(new.index, parts)), max(new.rindex(part) + len(part) for part in parts)
            return old.startswith(new[:start]) and old.endswith(new[end:])
        numbers = zip(_NUMBER.findall(new), _NUMBER.findall(old), strict=False)
        # The word after a count may have become a plural.
        same_words = _NUMBER.sub("#", new).replace("s", "") == _NUMBER.sub("#", old).replace("s", "")
        differing = [one for one, other in numbers if one != other]
        return same_words and bool(differing) and all(_digits(one) in self._numbers for one in differing)


def may_be_money(value: Value) -> bool:
    """Whether any page could show the value as money."""
    if isinstance(value, str) and len(value) < 20 and re.search(_CURRENCY, value) and _NUMBER.search(value):
        return True
    return bool(_forms(value))


def look_alike(one: Value, other: Value) -> bool:
    return not set(_forms(one)).isdisjoint(_forms(other))


def _numbers_in(text: str) -> Iterator[tuple[str, bool]]:
    """Yields each number, and whether it is written as money."""
    for number in _NUMBER.finditer(text):
        start, end = number.span()
        has_a_currency = _BEFORE_MONEY.search(text, max(0, start - 5), start) or _AFTER_MONEY.match(text, end)
        yield number[0], bool(has_a_currency or re.search(r"[.,]\d\d$", number[0]))


def _digits(text: str) -> str:
    return _NO_DIGIT.sub("", text).lstrip("0") or "0"


@lru_cache(256, typed=True)
def _forms(value: Value) -> tuple[str, ...]:
    """Returns the digits with which a number may be shown: 1999 as $19.99, and 19.9 as 19.90."""
    if isinstance(value, bool) or value is None or not _PLAIN_NUMBER.fullmatch(str(value)):
        return ()
    number = abs(Decimal(str(value)))
    forms = [f"{number.normalize():f}", f"{number:.2f}"]
    return *map(_digits, forms), *([_digits(f"{number / 100:.0f}")] if number >= 100 and not number % 100 else [])


def _as_shown(value: Value) -> str:
    """A long value was cut short, and one with markup is shown in pieces, so the longest piece stands for it."""
    if not isinstance(value, str) or value == ABSENT:
        return ""
    start, cut, _ = value.partition("…")
    pieces = _MARKUP.split(start.rpartition(" ")[0] if cut and " " in start else start)
    return collapse(unescape(max(pieces, key=len)))


def _has_words(text: str, part: str) -> bool:
    return part in text and (len(part) > 12 or bool(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text)))
