"""What a check has to say."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    check: str
    level: Literal["ok", "warning", "fault"]
    found: str
    fix: str | None = None
    details: tuple[str, ...] = ()
