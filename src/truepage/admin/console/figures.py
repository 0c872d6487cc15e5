"""Sums all nodes' counters over one range of time, and holds the gauges' present values."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from truepage.admin import analytics, gauges
from truepage.admin.analytics import Span
from truepage.db.session import Session
from truepage.metrics.instruments import Gauge, Histogram, Instrument, Labels
from truepage.model.routes import Router

Where = str | Collection[str]


class Figures:
    def __init__(self, span: Span, now: float, readings: gauges.GaugeValues) -> None:
        self.span = span
        self.now = now
        self._gauges = readings
        self._rows: dict[Instrument, list[tuple[int, Labels, float]]] = {}
        self._sums: dict[Instrument, dict[Labels, float]] = {}

    @classmethod
    async def read(cls, session: Session, router: Router, span: Span, *metrics: Instrument) -> "Figures":
        figures = cls(span, session.now, await gauges.read(session, router))
        for metric in metrics:
            sums = figures._sums[metric] = defaultdict(float)
            figures._rows[metric] = await analytics.read(session, span, metric.name)
            for _, labels, value in figures._rows[metric]:
                sums[labels] += value
        return figures

    def gauge(self, gauge: Gauge) -> float:
        return self._gauges[gauge]

    def _matching(self, metric: Instrument, where: dict[str, Where]) -> Iterator[tuple[Labels, float]]:
        wanted = [(metric.labels.index(name), [one] if isinstance(one, str) else one) for name, one in where.items()]
        return (row for row in self._sums[metric].items() if all(row[0][place] in values for place, values in wanted))

    def _counts(self, metric: Instrument, where: dict[str, Where]) -> Iterator[tuple[Labels, float]]:
        """Yields the matching rows without a histogram's sums, so that they add up to its number of observations."""
        return (row for row in self._matching(metric, where) if not _is_sum(metric, row[0]))

    def total(self, metric: Instrument, **where: Where) -> float:
        return sum(value for _, value in self._counts(metric, where))

    def by(self, metric: Instrument, label: str, **where: Where) -> dict[str, float]:
        """Returns the total for each value of the label, with the largest first."""
        place, sums = metric.labels.index(label), defaultdict[str, float](float)
        for labels, value in self._counts(metric, where):
            sums[labels[place]] += value
        return dict(sorted(sums.items(), key=lambda entry: -entry[1]))

    def over_time(self, metric: Instrument, label: str) -> dict[str, list[float]]:
        place = metric.labels.index(label)
        series = {name: [0.0] * (self.span.buckets + 1) for name in self.by(metric, label)}
        for bucket, labels, value in self._rows[metric]:
            if not _is_sum(metric, labels):
                series[labels[place]][bucket] += value
        return series

    def mean(self, histogram: Histogram, **where: Where) -> float | None:
        sums = (value for labels, value in self._matching(histogram, where) if _is_sum(histogram, labels))
        return share(sum(sums), self.total(histogram, **where))

    def _buckets(self, histogram: Histogram, where: dict[str, Where]) -> dict[str, float]:
        counts = defaultdict[str, float](float)
        for labels, value in self._counts(histogram, where):
            counts[labels[-1]] += value
        return counts

    def bound(self, histogram: Histogram, share: float, **where: Where) -> float | None:
        """Returns the end of the quantile's bucket, if it has one. Unlike an estimate, that is never too low."""
        counts = self._buckets(histogram, where)
        rank = share * sum(counts.values())
        for bucket in histogram.buckets[:-1] if counts else ():
            if (rank := rank - counts[bucket]) <= 0:
                return float(bucket)
        return None

    def quantile(self, histogram: Histogram, share: float, **where: Where) -> float | None:
        """Estimates the quantile within its bucket, as Prometheus does."""
        counts = self._buckets(histogram, where)
        rank, low = share * sum(counts.values()), 0.0
        for bucket in histogram.buckets if counts else ():
            if bucket == "+Inf":
                return low
            if counts[bucket] >= rank:
                return low + (float(bucket) - low) * rank / counts[bucket]
            rank, low = rank - counts[bucket], float(bucket)
        return None


def _is_sum(metric: Instrument, labels: Labels) -> bool:
    return isinstance(metric, Histogram) and labels[-1] == "sum"


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
