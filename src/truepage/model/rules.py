"""A rule made ready for use, and the call that it makes for a URL."""

import re
from dataclasses import dataclass
from typing import Literal

import msgspec

from truepage.config import rules as declared
from truepage.model import urls

CLAIM = "claim"

_NO_PART_OF_A_WORD = re.compile(r"^(?:https?://(?:www\.)?schema\.org/|schema:)|[\s_-]")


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
    """This changes when the mapping is edited, and not when slots are only reordered."""


@dataclass(frozen=True)
class Rule:
    written: declared.RuleSettings
    label: str
    slots: dict[str, str]
    ignored: frozenset[str]
    fields: tuple[Field, ...]
    headers: dict[str, str]
    fingerprint: str


def stock_word(word: str) -> str:
    """`https://schema.org/InStock` and `in_stock` are one word."""
    return _NO_PART_OF_A_WORD.sub("", word.strip().lower())


def compile_rule(rule: declared.RuleSettings) -> Rule:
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


def _fields(rule: declared.RuleSettings) -> list[Field]:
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
