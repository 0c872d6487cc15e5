"""How one node's renderers are shared between sites, so that a site whose pages hang can't starve the others."""

from collections import Counter
from collections.abc import Sequence

_HALF_LIFE = 60.0


class FairShares:
    def __init__(self) -> None:
        self._running: Counter[str] = Counter()
        self._used: dict[str, float] = {}
        """The seconds that each site's renders have taken lately."""
        self._counted_at = 0.0

    def began(self, site: str, now: float) -> None:
        self._count(now)
        self._running[site] += 1

    def ended(self, site: str, now: float) -> None:
        self._count(now)
        self._running[site] -= 1

    def in_turn(self, sites: Sequence[str], slots: int, now: float) -> list[str]:
        """The sites that may begin a render, the least served first.

        A renderer is kept free for each site that has none, up to half of them, since a render can't be taken back.
        """
        self._count(now)
        idle = sum(not self._running[site] for site in sites)
        has_spare = slots - self._running.total() > min(idle, slots // 2)
        allowed = [site for site in sites if has_spare or not self._running[site]]
        return sorted(allowed, key=lambda site: self._used.get(site, 0))

    def _count(self, now: float) -> None:
        elapsed, self._counted_at = now - self._counted_at, now
        fading = 0.5 ** (elapsed / _HALF_LIFE)
        self._used = {site: self._used.get(site, 0) * fading + count * elapsed for site, count in self._running.items()}
