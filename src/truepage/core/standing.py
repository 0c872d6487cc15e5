"""Whether a copy may be served."""

from typing import Literal

from truepage.core.pages import Copy

Servable = Literal["fresh", "stale", "brief"]
Withheld = Literal["wrong", "invalidated", "expired", "too-old"]

SERVABLE = frozenset[str]({"fresh", "stale", "brief"})


def standing(
    copy: Copy, now: float, interval: float, max_age: float, invalidated_at: float | None
) -> Servable | Withheld:
    if copy.wrong_at is not None:
        return "wrong"
    if invalidated_at is not None and copy.read_at <= invalidated_at:
        return "invalidated"
    if copy.expires_at is not None:
        return "brief" if now < copy.expires_at else "expired"
    age = now - copy.read_at
    if age > max_age:
        return "too-old"
    return "stale" if age > interval else "fresh"
