"""Defines the result of one of the doctor's checks."""

from typing import Literal

from msgspec import Struct

_LONGEST_QUOTE = 120


class Diagnosis(Struct, frozen=True):
    check: str
    level: Literal["ok", "warning", "fault"]
    found: str
    fix: str | None = None
    details: tuple[str, ...] = ()


def quoted(value: object) -> str:
    if not value:
        return "none"
    text = _in_words(value)
    return f"“{text[:_LONGEST_QUOTE]}{'…' if len(text) > _LONGEST_QUOTE else ''}”"


def _in_words(value: object) -> str:
    """A fact may be a list of crumbs or of offers."""
    if isinstance(value, dict):
        return " ".join(str(part) for part in value.values() if part is not None)
    return ", ".join(map(_in_words, value)) if isinstance(value, tuple | list) else str(value)
