"""A rule made ready for use, and the call that it makes for a URL."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

import msgspec
from pydantic import JsonValue

from truepage.config import rules as declared
from truepage.core import urls

CLAIM = "claim"

_DOT_SEGMENT = re.compile(r"/(?:\.|%2e){1,2}(?=/|$)", re.IGNORECASE)
_NO_PART_OF_A_WORD = re.compile(r"^(?:https?://(?:www\.)?schema\.org/|schema:)|[\s_-]")
_ASCII = re.compile(r"[\x00-\x7f]+")


class Field(msgspec.Struct, frozen=True):
    """A slot, and the fact that it is compared with."""

    label: str
    slot: str
    path: str
    fact: str
    compare: declared.Comparator | Literal["inStock", "same"]
    tolerance: float = 0
    name_key: str = "name"
    columns: tuple[declared.Column | None, ...] = ()
    stock_words: dict[str, bool] = {}
    price_unit: declared.PriceUnit = "major"
    id: str = ""
    """Changes when the mapping is edited, and not when slots are only reordered."""


class Call(NamedTuple):
    url: str
    method: str
    body: bytes | None
    signature: str
    """Equal for URLs that make the same request, and for as long as a baseline stays comparable."""


@dataclass(frozen=True)
class Rule:
    written: declared.Rule
    label: str
    slots: dict[str, str]
    ignored: frozenset[str]
    fields: tuple[Field, ...]
    headers: dict[str, str]
    _fixed_parts: str

    def endpoint(self, site: str) -> str:
        """Names what is called for the site's pages. Each endpoint has a back-off and a share of a pass of its own."""
        return self.label if self.written.request else f"{self.label} {site}"

    def call(self, key: str, path: str) -> Call | None:
        """None where a capture would steer the call to another path."""
        request, found = self.written.request, self.written.path_pattern.search(path)
        assert found
        if request is None:
            return Call(key, "GET", None, urls.digest(f"{self._fixed_parts} {key}"))
        url = declared.CAPTURE.sub(
            lambda mark: quote(unquote_to_bytes(found[int(mark[1])] or ""), safe=""), request.url_template
        )
        if len(_DOT_SEGMENT.findall(url.partition("?")[0])) > len(_DOT_SEGMENT.findall(request.url_template)):
            return None
        body = None if request.body is None else msgspec.json.encode(_filled(request.body, found), order="sorted")
        method = request.method or ("POST" if body else "GET")
        return Call(url, method, body, urls.digest(f"{self._fixed_parts} {method} {url} {body!r}"))


def _filled(template: JsonValue, found: re.Match[str]) -> JsonValue:
    if isinstance(template, dict):
        return {name: _filled(value, found) for name, value in template.items()}
    if isinstance(template, list):
        return [_filled(value, found) for value in template]
    if not isinstance(template, str):
        return template

    def capture(mark: re.Match[str]) -> str:
        text = unquote(found[int(mark[1])] or "")
        # Inside a longer string, which may be a query, punctuation could end a literal.
        return text if mark[0] == template else _ASCII.sub(lambda plain: quote(plain[0], safe=""), text)

    return declared.CAPTURE.sub(capture, template)


def stock_word(word: str) -> str:
    """`https://schema.org/InStock` and `in_stock` are one word."""
    return _NO_PART_OF_A_WORD.sub("", word.strip().lower())


def ready(rule: declared.Rule) -> Rule:
    headers = {name: value.get_secret_value() for name, value in (rule.request.headers if rule.request else {}).items()}
    signals = [(signal.status, signal.contains, signal.signal) for signal in rule.status_signals]
    checked = rule.page_check.enabled
    return Rule(
        rule,
        rule.label,
        rule.slots,
        frozenset(rule.page_check.ignore_changes if checked else ()),
        tuple({field.id: field for field in map(_identified, _fields(rule))}.values()) if checked else (),
        headers,
        repr((rule.source, sorted((name.lower(), value) for name, value in headers.items()), signals)),
    )


def _fields(rule: declared.Rule) -> list[Field]:
    if rule.source == "document":
        # Compared, an ignored fact would disagree whenever it changed.
        watched = [fact for fact in rule.slots if fact not in rule.page_check.ignore_changes]
        return [Field(f"{fact}:{fact}", fact, fact, fact, "same") for fact in watched]
    words = {stock_word(word): False for word in rule.unavailable_values}
    words |= {stock_word(word): True for word in rule.available_values}
    check, paths = rule.page_check, rule.slots
    fields = [
        Field(
            f"{entry.slot}:{entry.fact}",
            entry.slot,
            paths[entry.slot],
            entry.fact,
            entry.compare,
            entry.tolerance,
            entry.name_key,
            entry.columns,
            words if entry.compare == "skus" else {},
            check.price_unit if entry.compares_prices else "major",
        )
        for entry in check.fields
        if rule.fault_of(entry) is None
    ]
    if (slot := check.price_from) is not None:
        fields.append(Field(CLAIM, slot, paths[slot], "product.offers", "priceSet", price_unit=check.price_unit))
    if (slot := check.available_from) is not None:
        fields.append(Field(CLAIM, slot, paths[slot], "product.offers", "inStock", stock_words=words))
    return fields


def _identified(field: Field) -> Field:
    """Stores hold these ids, so the list is fixed, and a newer option joins it only when it is set."""
    options = (field.tolerance, field.name_key, field.columns, field.stock_words)
    mapping = [field.label == CLAIM, field.path, field.fact, field.compare, *options, ""]
    if field.price_unit != "major":
        mapping.append(field.price_unit)
    return msgspec.structs.replace(field, id=urls.digest(msgspec.json.encode(mapping, order="sorted"))[:8])
