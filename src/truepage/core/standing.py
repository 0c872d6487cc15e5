"""Whether a copy may be served."""

from typing import Literal

from truepage.config.settings import Settings
from truepage.core.pages import Copy
from truepage.core.routes import Rules

Servable = Literal["fresh", "stale", "verified", "brief", "raw", "negative"]
Withheld = Literal["wrong", "invalidated", "unverified", "expired", "too-old"]

RENDERED = frozenset[str]({"fresh", "stale", "verified"})
SERVABLE = RENDERED | {"brief", "raw", "negative"}

Invalidated = tuple[float | None, float | None]
"""The latest instants of the strict and of the verifiable invalidations that cover a copy."""


def standing(copy: Copy, now: float, route: Rules, settings: Settings, invalidated: Invalidated) -> Servable | Withheld:
    strictly, verifiably = invalidated
    if copy.wrong_at is not None:
        return "wrong"
    if strictly is not None and copy.read_at <= strictly:
        return "invalidated"
    doubted = verifiably is not None and copy.read_at <= verifiably
    if doubted and verifiably and copy.verified_at <= verifiably:
        return "unverified"
    if copy.kind != "render":
        return copy.kind if _lasts(copy, now, route, settings) else "expired"
    if now - copy.right_at > settings.page.max_age:
        return "too-old"
    if doubted:
        return "verified"
    return "stale" if now - copy.read_at > route.interval else "fresh"


def _lasts(copy: Copy, now: float, route: Rules, settings: Settings) -> bool:
    if copy.kind == "negative":
        return route.keeps_negative and now - copy.right_at < settings.negative_cache.keep_for
    return now < (copy.expires_at or 0) and (copy.kind == "brief" or route.keeps_raw)
