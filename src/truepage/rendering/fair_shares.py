"""Shares one node's renderers between sites, so that a site whose pages hang can't starve the others."""

from collections import defaultdict
from collections.abc import Sequence

_HALF_LIFE = 60.0
_SLOW_RENDER = 5.0


class FairShares:
    def __init__(self) -> None:
        self._running: defaultdict[str, list[float]] = defaultdict(list)
        """When each site's renders began, the oldest first."""
        self.last_took: dict[str, float] = {}
        self._used: dict[str, float] = {}
        """The seconds that each site's renders have taken lately."""
        self._counted_at = 0.0

    def began(self, site: str, now: float) -> None:
        self._count(now)
        self._running[site].append(now)

    def ended(self, site: str, began_at: float, now: float) -> None:
        self._count(now)
        self._running[site].remove(began_at)
        self.last_took[site] = now - began_at

    def slow(self, now: float) -> set[str]:
        """Returns the sites whose last render took long, or that have such a one under way."""
        return {
            site
            for site, running in self._running.items()
            if max(self.last_took.get(site, 0), now - running[0] if running else 0) >= _SLOW_RENDER
        }

    def in_turn(self, sites: Sequence[str], slots: int, now: float) -> list[str]:
        """Returns the sites that may begin a render, the least served first.

        A render can't be taken back, so a site that is slow or untried leaves a renderer free for each site that has
        none, up to half of them. A quick site leaves one in all, and none if there are under four.
        """
        self._count(now)
        slow, idle = self.slow(now), sum(not self._running[site] for site in sites)
        free = slots - sum(map(len, self._running.values()))

        def left_free_by(site: str) -> int:
            return min(idle, int(slots >= 4) if site in self.last_took and site not in slow else slots // 2)

        allowed = [site for site in sites if not self._running[site] or free > left_free_by(site)]
        return sorted(allowed, key=lambda site: self._used.get(site, 0))

    def _count(self, now: float) -> None:
        elapsed, self._counted_at = now - self._counted_at, now
        fading = 0.5 ** (elapsed / _HALF_LIFE)
        self._used = {
            site: self._used.get(site, 0) * fading + len(running) * elapsed for site, running in self._running.items()
        }
