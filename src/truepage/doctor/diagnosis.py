"""Defines the result of one of the doctor's checks."""

from typing import Literal

from msgspec import Struct


class Diagnosis(Struct, frozen=True):
    check: str
    level: Literal["ok", "warning", "fault"]
    found: str
    fix: str | None = None
    details: tuple[str, ...] = ()
