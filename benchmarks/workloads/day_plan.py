"""What a shop's day is made of. The simulated day and the real one are both drawn from this."""

import itertools
import random
from collections.abc import Sequence
from typing import TypeVar

from truepage.config.values import Device

T = TypeVar("T")

HOUR, DAY = 3600, 86400
DEVICES: tuple[Device, ...] = ("desktop", "mobile")
CRAWLS_A_PAGE = 4
DRIFT_A_DAY = 24 * 0.0004
"""This share of the products sells out or comes back, and as many run low."""
TICKS_A_DAY = 144
"""Every stock counter falls this often."""
STOCK_SHOWN_BELOW = 5
RECOMMENDED, CARDS_A_PAGE = 8, 48
"""A product's page shows the prices of so many others, and a category's page of so many."""

_REPRICED = 0.25
_REPRICING_HOURS = 2, 3
_REVERTED = 0.02
_ZIPF_EXPONENT = 0.8


def chance_for(seed: int, purpose: str) -> random.Random:
    """Each purpose has its own sequence, so that drawing more for one leaves the others as they were."""
    return random.Random(f"{seed} {purpose}")


def repricing(chance: random.Random, products: int, hour: float = HOUR) -> tuple[float, list[int]]:
    """Returns its instant, and the numbers of the products that it changes."""
    return chance.uniform(*_REPRICING_HOURS) * hour, chance.sample(range(products), round(_REPRICED * products))


def reverts(chance: random.Random, changes: Sequence[T], hour: float = HOUR) -> list[tuple[T, float]]:
    """Returns the changes that are taken back, each with how long it stands."""
    return [(change, chance.uniform(0, hour)) for change in chance.sample(changes, round(_REVERTED * len(changes)))]


def crawled(chance: random.Random, by_demand: Sequence[T], count: int) -> list[T]:
    """Returns the page of each of so many crawls. The most wanted page is the first in `by_demand`."""
    weights = itertools.accumulate(rank**-_ZIPF_EXPONENT for rank in range(1, len(by_demand) + 1))
    return chance.choices(by_demand, cum_weights=list(weights), k=count)
