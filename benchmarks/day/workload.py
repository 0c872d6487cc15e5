"""What happens in the day, whichever policy meets it: the shop's changes and the crawlers' requests."""

import itertools
import random
from dataclasses import dataclass
from typing import Literal, NamedTuple

from benchmarks.day.clock import DAY
from truepage.config.values import Device

FULL_SIZE = 50_000
"""A smaller shop has a shorter day, in which crawls, calls and renders come at the same pace as in this one."""
IN_A_CATEGORY = 48
_DRIFT_AN_HOUR = 0.0004
_REPRICED = 0.25
_REPRICING_HOURS = 2, 3
_DEPLOY_HOURS = 14, 15
_REVERTED = 0.02
_NEW_SLUGS = 5
_CRAWLS_A_PAGE = 4
_ZIPF_EXPONENT = 0.8
_ON_OLD_SPELLINGS = _ON_INVENTED_SPELLINGS = 0.05
_DEVICES: tuple[Device, ...] = ("desktop", "mobile")

Aspect = Literal["price", "sold-out", "low-stock", "slug", "build"]


class Change(NamedTuple):
    at: float
    """Seconds after midnight."""
    product: int
    aspect: Aspect
    step: int = 1
    """It is -1 to take an earlier change back."""


class Crawl(NamedTuple):
    at: float
    page: int
    """The products come first, and then the categories."""
    device: Device
    slug: str | None
    """None for the page's current one."""


@dataclass(frozen=True)
class Workload:
    products: int
    seed: int

    @property
    def pages(self) -> int:
        return self.products + -(-self.products // IN_A_CATEGORY)

    @property
    def length(self) -> float:
        return DAY * self.products / FULL_SIZE

    @property
    def renders_for_a_timer(self) -> float:
        """A timer renders each page daily for each device, and each other spelling when it is asked for."""
        return self.pages * (len(_DEVICES) + _CRAWLS_A_PAGE * (_ON_OLD_SPELLINGS + _ON_INVENTED_SPELLINGS))

    def changes(self) -> list[Change]:
        chance, everything, hour = self._chance("changes"), range(self.products), self.length / 24

        def scattered(aspect: Aspect, count: float) -> list[Change]:
            return [Change(chance.uniform(0, self.length), n, aspect) for n in chance.sample(everything, round(count))]

        repriced_at, drift = chance.uniform(*_REPRICING_HOURS) * hour, 24 * _DRIFT_AN_HOUR * self.products
        made = [Change(repriced_at, n, "price") for n in chance.sample(everything, round(_REPRICED * self.products))]
        made += scattered("sold-out", drift) + scattered("low-stock", drift)
        made += [
            change._replace(at=change.at + chance.uniform(0, hour), step=-1)
            for change in chance.sample(made, round(_REVERTED * len(made)))
        ]
        made += scattered("slug", _NEW_SLUGS * self.products / FULL_SIZE)
        made.append(Change(chance.uniform(*_DEPLOY_HOURS) * hour, 0, "build"))
        return sorted(change for change in made if change.at < self.length)

    def crawls(self) -> list[Crawl]:
        chance, count = self._chance("crawls"), _CRAWLS_A_PAGE * self.pages
        by_demand = chance.sample(range(self.pages), self.pages)
        weights = list(itertools.accumulate(rank**-_ZIPF_EXPONENT for rank in range(1, self.pages + 1)))
        instants = sorted(chance.uniform(0, self.length) for _ in range(count))

        def slug() -> str | None:
            if (draw := chance.random()) < _ON_OLD_SPELLINGS:
                return "old-name"
            return f"guess-{chance.getrandbits(48)}" if draw < _ON_OLD_SPELLINGS + _ON_INVENTED_SPELLINGS else None

        pages = chance.choices(by_demand, cum_weights=weights, k=count)
        return [Crawl(at, page, chance.choice(_DEVICES), slug()) for at, page in zip(instants, pages, strict=True)]

    def _chance(self, purpose: str) -> random.Random:
        return random.Random(f"{self.seed} {purpose}")
