"""Decides whether a copy may be served, given its age, its findings and the invalidations that cover it."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from truepage.config.settings import EVERY_ROUTE, Settings
from truepage.model.copy import Copy
from truepage.model.routes import Address, RouteSettings
from truepage.model.structs import Frozen

Servable = Literal["fresh", "stale", "verified", "brief", "raw", "negative"]
Withheld = Literal["wrong", "invalidated", "unverified", "expired", "too-old", "outdated"]
Freshness = Servable | Withheld
RENDERED = frozenset[str]({"fresh", "stale", "verified"})
SERVABLE = RENDERED | {"brief", "raw", "negative"}
Patterns = Sequence[tuple[str | None, str]]
"""The site and path pattern of a route, after those of the routes that came before it."""
_LINGERS = 86400
"""A negative copy is kept this long after it stops answering, so that a later 200 can show that it was wrong."""


class InvalidationTimes(NamedTuple):
    """The times of the latest invalidations that cover a copy."""

    strict: float | None = None
    verifiable: float | None = None


NOT_INVALIDATED = InvalidationTimes()


class Hit(Frozen, frozen=True, gc=False):
    """What a look-up finds for one URL and device."""

    copy: Copy
    invalidated: InvalidationTimes
    gzipped: bytes | None = None


class Cover(NamedTuple):
    """The part of an invalidation that decides whether a copy is served."""

    scope: str
    verifiable: bool
    at: float
    patterns: Patterns

    def includes(self, address: Address, copy_route: str) -> bool:
        """The patterns keep an invalidation in force when its route has been renamed or removed."""
        if self.scope in (EVERY_ROUTE, address.route.label, copy_route):
            return True
        for number, (site, pattern) in enumerate(self.patterns, 1):
            if site in (None, address.site) and re.search(pattern, address.path):
                return number == len(self.patterns)
        return False


def invalidation_times(covers: Iterable[Cover], address: Address, copy_route: str = "") -> InvalidationTimes:
    instants: list[float | None] = [None, None]
    for cover in covers:
        if cover.at > (instants[cover.verifiable] or 0) and cover.includes(address, copy_route):
            instants[cover.verifiable] = cover.at
    return InvalidationTimes(strict=instants[False], verifiable=instants[True])


def freshness(
    copy: Copy, now: float, route: RouteSettings, settings: Settings, invalidated: InvalidationTimes
) -> Freshness:
    """Every hit comes through here, so times are compared one by one, which is cheaper than `max`."""
    strictly, verifiably, trust = invalidated.strict, invalidated.verifiable, copy.trust
    if trust.wrong_at is not None:
        return "wrong"
    if strictly is not None and copy.read_at <= strictly:
        return "invalidated"
    doubted = verifiably is not None and copy.read_at <= verifiably
    if doubted and verifiably and trust.verified_at <= verifiably:
        return "unverified"
    if copy.kind != "render":
        return copy.kind if _lasts(copy, now, route, settings) else "expired"
    age, max_age = now - copy.read_at, settings.page.max_age
    if age > max_age and now - trust.confirmed_at > max_age:
        return "too-old"
    if trust.outdated_at is not None and trust.outdated_at <= now:
        return "outdated"
    if doubted:
        return "verified"
    return "stale" if age > route.interval and now - trust.renewed_at > route.interval else "fresh"


def _lasts(copy: Copy, now: float, route: RouteSettings, settings: Settings) -> bool:
    if copy.kind == "negative":
        return route.keeps_negative and now - copy.right_at < settings.negative_cache.keep_for
    return now < (copy.expires_at or 0) and (copy.kind == "brief" or route.keeps_raw)


def expiry(copy: Copy, settings: Settings) -> float:
    """Returns when a raw or negative copy is deleted."""
    if copy.kind == "raw":
        return copy.read_at + settings.raw_cache.keep_for
    return copy.right_at + settings.negative_cache.keep_for + _LINGERS
