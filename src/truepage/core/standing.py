"""Whether a copy may be served."""

from typing import Literal, NamedTuple

from truepage.core.pages import Copy

Servable = Literal["fresh", "stale", "verified", "brief"]
Withheld = Literal["wrong", "invalidated", "unverified", "expired", "too-old"]

SERVABLE = frozenset[str]({"fresh", "stale", "verified", "brief"})


class Invalidated(NamedTuple):
    """The latest instants of the invalidations that cover a copy."""

    strictly: float | None = None
    verifiably: float | None = None


def standing(
    copy: Copy, now: float, interval: float, max_age: float, invalidated: tuple[float | None, float | None]
) -> Servable | Withheld:
    strictly, verifiably = invalidated
    if copy.wrong_at is not None:
        return "wrong"
    if strictly is not None and copy.read_at <= strictly:
        return "invalidated"
    doubted = verifiably is not None and copy.read_at <= verifiably
    if doubted and verifiably and copy.verified_at <= verifiably:
        return "unverified"
    if copy.expires_at is not None:
        return "brief" if now < copy.expires_at else "expired"
    if now - copy.read_at > max_age and now - copy.confirmed_at > max_age:
        return "too-old"
    if doubted:
        return "verified"
    return "stale" if now - copy.read_at > interval else "fresh"
