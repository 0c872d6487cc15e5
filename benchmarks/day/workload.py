"""What happens in the day, whichever policy meets it: the shop's changes and the crawlers' requests."""

import itertools
import random
from dataclasses import dataclass
from typing import Literal, NamedTuple

from benchmarks.day.clock import DAY, HOUR, MIDNIGHT

_DRIFT_AN_HOUR = 0.0004
_REPRICED = 0.25
_REPRICING_HOURS = 2, 3
_REVERTED = 0.02
_NEW_SLUGS = 5
_CRAWLS_A_PRODUCT = 4
_ZIPF_EXPONENT = 0.8
_ON_OLD_SPELLINGS = _ON_INVENTED_SPELLINGS = 0.05
_CALLS_A_SECOND_A_PRODUCT = 40 / 800_000

Aspect = Literal["price", "availability", "slug"]


class Change(NamedTuple):
    at: float
    product: int
    aspect: Aspect
    step: int
    """1, or -1 to take an earlier change back."""


class Crawl(NamedTuple):
    at: float
    product: int
    slug: str | None
    """None for the product's current one."""


@dataclass(frozen=True)
class Workload:
    products: int
    seed: int

    @property
    def probe_rate(self) -> float:
        return self.products * _CALLS_A_SECOND_A_PRODUCT

    def changes(self) -> list[Change]:
        chance, everything = self._chance("changes"), range(self.products)

        def scattered(aspect: Aspect, count: int) -> list[Change]:
            return [Change(MIDNIGHT + chance.uniform(0, DAY), n, aspect, 1) for n in chance.sample(everything, count)]

        repriced_at = MIDNIGHT + chance.uniform(*_REPRICING_HOURS) * HOUR
        made = [Change(repriced_at, n, "price", 1) for n in chance.sample(everything, round(_REPRICED * self.products))]
        made += scattered("availability", round(24 * _DRIFT_AN_HOUR * self.products))
        reverts = [
            change._replace(at=change.at + chance.uniform(0, HOUR), step=-1)
            for change in chance.sample(made, round(_REVERTED * len(made)))
        ]
        return sorted(change for change in made + reverts + scattered("slug", _NEW_SLUGS) if change.at < MIDNIGHT + DAY)

    def crawls(self) -> list[Crawl]:
        chance, count = self._chance("crawls"), _CRAWLS_A_PRODUCT * self.products
        by_demand = chance.sample(range(self.products), self.products)
        weights = list(itertools.accumulate(rank**-_ZIPF_EXPONENT for rank in range(1, self.products + 1)))
        # The last minute is left for the last replies.
        instants = sorted(MIDNIGHT + chance.uniform(0, DAY - 60) for _ in range(count))

        def slug() -> str | None:
            if (draw := chance.random()) < _ON_OLD_SPELLINGS:
                return "old-name"
            return f"guess-{chance.getrandbits(48)}" if draw < _ON_OLD_SPELLINGS + _ON_INVENTED_SPELLINGS else None

        products = chance.choices(by_demand, cum_weights=weights, k=count)
        return [Crawl(at, product, slug()) for at, product in zip(instants, products, strict=True)]

    def _chance(self, purpose: str) -> random.Random:
        return random.Random(f"{self.seed} {purpose}")
