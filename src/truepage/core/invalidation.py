"""Which invalidations cover a copy."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from truepage.config.settings import DEFAULT_ROUTE, EVERY_ROUTE, Settings
from truepage.core.routes import Address
from truepage.core.standing import Invalidated

Patterns = Sequence[tuple[str | None, str]]
"""The site and path pattern of a route, after those of the routes that came before it."""


class Cover(NamedTuple):
    """The part of an invalidation that decides whether a copy is served."""

    scope: str
    verifiable: bool
    at: float
    patterns: Patterns

    def includes(self, address: Address, copy_route: str) -> bool:
        """The patterns keep it in force when its route has been renamed or removed."""
        if self.scope in (EVERY_ROUTE, address.route.label, copy_route):
            return True
        for number, (site, pattern) in enumerate(self.patterns, 1):
            if site in (None, address.site) and re.search(pattern, address.path):
                return number == len(self.patterns)
        return False


def patterns_of(scope: str, settings: Settings) -> Patterns:
    patterns: list[tuple[str | None, str]] = []
    for route in settings.ingress.routes:
        patterns.append((route.site, route.path_pattern.pattern))
        if route.label == scope:
            return patterns
    return [*patterns, (None, "")] if scope == DEFAULT_ROUTE else []


def latest(covers: Iterable[Cover], address: Address, copy_route: str = "") -> Invalidated:
    instants: list[float | None] = [None, None]
    for cover in covers:
        if cover.at > (instants[cover.verifiable] or 0) and cover.includes(address, copy_route):
            instants[cover.verifiable] = cover.at
    return instants[False], instants[True]
