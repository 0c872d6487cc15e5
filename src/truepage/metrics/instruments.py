"""Counts in plain dictionaries, which is cheap enough for every request, and moves counts between processes."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

Labels = tuple[str, ...]
Sample = tuple[str, Labels, float]


class Instrument:
    kind: ClassVar[str]

    def __init__(self, name: str, labels: Sequence[str], meaning: str) -> None:
        self.name = name
        self.labels = tuple(labels)
        self.meaning = meaning
        self.values: defaultdict[Labels, float] = defaultdict(float)
        DECLARED[name] = self


DECLARED: dict[str, Instrument] = {}


class Counter(Instrument):
    kind = "counter"

    def add(self, *labels: str, amount: float = 1) -> None:
        self.values[labels] += amount


class Histogram(Instrument):
    """Keeps a count under each bucket's bound as a further label, and the total under `sum`."""

    kind = "histogram"

    def __init__(self, name: str, labels: Sequence[str], meaning: str, bounds: Sequence[float]) -> None:
        super().__init__(name, labels, meaning)
        self._bounds = bounds
        self.buckets = [*(str(float(bound)) for bound in bounds), "+Inf"]

    def observe(self, value: float, *labels: str) -> None:
        self.values[*labels, self.buckets[bisect_left(self._bounds, value)]] += 1
        self.values[*labels, "sum"] += value


class Gauge(Instrument):
    kind = "gauge"

    def set(self, value: float, *labels: str) -> None:
        self.values[labels] = value


def drain() -> Iterator[Sample]:
    """Removes and yields what this process has counted."""
    for instrument in DECLARED.values():
        if not isinstance(instrument, Gauge):
            values, instrument.values = instrument.values, defaultdict(float)
            yield from ((instrument.name, labels, amount) for labels, amount in values.items())


def absorb(samples: Iterable[Sample]) -> None:
    for name, labels, amount in samples:
        DECLARED[name].values[labels] += amount
