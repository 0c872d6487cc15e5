"""What happens in the day, whichever policy meets it: the shop's changes and the crawlers' requests."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from benchmarks.workloads import day_plan
from benchmarks.workloads.day_plan import CARDS_A_PAGE, CRAWLS_A_PAGE, DAY, DEVICES, DRIFT_A_DAY, chance_for
from truepage.config.values import Device

FULL_SIZE = 50_000
"""A smaller shop has a shorter day, in which crawls, calls and renders come at the same pace as in this one."""
_DEPLOY_HOURS = 14, 15
_NEW_SLUGS = 5
_ON_OLD_SPELLINGS = _ON_INVENTED_SPELLINGS = 0.05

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
        return self.products + -(-self.products // CARDS_A_PAGE)

    @property
    def length(self) -> float:
        return DAY * self.products / FULL_SIZE

    @property
    def renders_for_a_timer(self) -> float:
        """A timer renders each page daily for each device, and each other spelling when it is asked for."""
        return self.pages * (len(DEVICES) + CRAWLS_A_PAGE * (_ON_OLD_SPELLINGS + _ON_INVENTED_SPELLINGS))

    def changes(self) -> list[Change]:
        chance, everything, hour = chance_for(self.seed, "changes"), range(self.products), self.length / 24

        def scattered(aspect: Aspect, count: float) -> list[Change]:
            return [Change(chance.uniform(0, self.length), n, aspect) for n in chance.sample(everything, round(count))]

        (repriced_at, repriced), drift = day_plan.repricing(chance, self.products, hour), DRIFT_A_DAY * self.products
        made = [Change(repriced_at, n, "price") for n in repriced]
        made += scattered("sold-out", drift) + scattered("low-stock", drift)
        made += [one._replace(at=one.at + stands, step=-1) for one, stands in day_plan.reverts(chance, made, hour)]
        made += scattered("slug", _NEW_SLUGS * self.products / FULL_SIZE)
        made.append(Change(chance.uniform(*_DEPLOY_HOURS) * hour, 0, "build"))
        return sorted(change for change in made if change.at < self.length)

    def crawls(self) -> list[Crawl]:
        chance, count = chance_for(self.seed, "crawls"), CRAWLS_A_PAGE * self.pages
        by_demand = chance.sample(range(self.pages), self.pages)
        instants = sorted(chance.uniform(0, self.length) for _ in range(count))

        def slug() -> str | None:
            if (draw := chance.random()) < _ON_OLD_SPELLINGS:
                return "old-name"
            return f"guess-{chance.getrandbits(48)}" if draw < _ON_OLD_SPELLINGS + _ON_INVENTED_SPELLINGS else None

        pages = day_plan.crawled(chance, by_demand, count)
        return [Crawl(at, page, chance.choice(DEVICES), slug()) for at, page in zip(instants, pages, strict=True)]
