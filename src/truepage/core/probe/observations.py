"""From an endpoint's reply, or a document's record, to what was observed."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec

from truepage.config.paths import Path, Step
from truepage.core import urls
from truepage.core.facts.record import Record
from truepage.core.probe.rules import Rule
from truepage.core.value import Value

NULL = "null"
_LARGEST_KEPT = 32_768

_encode = msgspec.json.Encoder(order="sorted").encode


class Observation(Value, frozen=True):
    """Timed by when the origin was asked. It has values, or a literal, or an error."""

    asked_at: float
    answered_at: float
    signature: str
    values: dict[str, str] = {}
    """Each path's value, as JSON in one spelling."""
    literal: str | None = None
    error: str | None = None
    struggling: bool = False
    """The error says that the origin is overloaded or down."""
    retry_after: float | None = None
    gone: bool = False
    """The error says that there is no such thing."""
    age: float = 0
    """A cache had held the answer for this long, and `asked_at` is dated back by as much."""

    @property
    def sent_at(self) -> float:
        return self.asked_at + self.age


class Unusable(Exception):
    pass


class Absent(Unusable):
    pass


def as_json(value: object) -> str:
    return _encode(value).decode()


def kept(value: str) -> str:
    """What a baseline holds. A huge value is kept as its digest, which shows a change but proves nothing."""
    return value if len(value) <= _LARGEST_KEPT else f"#{urls.digest(value)}"


def value_of(text: str | None) -> Any:
    return None if text is None or text.startswith("#") else msgspec.json.decode(text)


def extract(path: Path, data: object) -> object:
    return _follow(data, path.steps, path.columns)


def _follow(node: object, steps: Sequence[Step], columns: Sequence[Sequence[str]] = ()) -> object:
    for taken, step in enumerate(steps, 1):
        if isinstance(step, str):
            node = node.get(step) if isinstance(node, dict) else None
        elif not isinstance(node, list):
            return None
        elif step is None:
            return sorted([_follow(item, steps[taken:], columns) for item in node], key=_encode)
        else:
            node = node[step] if step < len(node) else None
    return [_follow(node, column) for column in columns] if columns else node


def signal_in(rule: Rule, status: int, body: bytes) -> str | None:
    for signal in rule.written.status_signals:
        if signal.status == status and (signal.contains or "").encode() in body:
            return signal.signal
    return None


def values_in_reply(rule: Rule, body: bytes) -> dict[str, str]:
    try:
        data = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"))
        if (alarm := rule.written.fail_when) and extract(alarm, data) not in (None, False, "", [], {}):
            raise Unusable(f"the reply has a value at `{alarm.text}`")
        return _stated({path.text: path.capped(extract(path, data)) for path in rule.written.extract.values()})
    except (ValueError, RecursionError):
        raise Unusable(
            "the reply is HTML, not JSON" if body.lstrip()[:1] == b"<" else "the reply is not JSON"
        ) from None


def values_in_record(rule: Rule, record: Record) -> dict[str, str]:
    return _stated({fact: fact_of(record, fact) for fact in rule.slots})


def fact_of(record: Record, fact: str) -> Any:
    """Offers come sorted, since their order is no part of what they claim."""
    value: Any = record
    for name in _attributes(fact):
        value = getattr(value, name, None)
    return sorted(value, key=_encode) if value and fact == "product.offers" else value


@cache
def _attributes(fact: str) -> list[str]:
    return fact.replace("metaDescription", "meta_description").split(".")


def _stated(values: dict[str, object]) -> dict[str, str]:
    if all(map(_hollow, values.values())):
        raise Absent("every slot is null")
    return {path: as_json(value) for path, value in values.items()}


def _hollow(value: object) -> bool:
    """A list of nothing but nulls is what `[*]` makes of a reshaped reply."""
    return value is None or (isinstance(value, list) and bool(value) and all(map(_hollow, value)))
