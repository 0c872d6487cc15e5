"""Stores all nodes' counters in time buckets. Each console range has its own bucket size, so that reads are short."""

from collections.abc import Sequence
from typing import NamedTuple

from truepage.db.session import Session
from truepage.metrics.instruments import DECLARED, Labels, Sample

_SINCE = "figures since"


class Span(NamedTuple):
    name: str
    label: str
    grain: int
    buckets: int

    @property
    def seconds(self) -> int:
        return self.grain * self.buckets

    def first_bucket(self, now: float) -> int:
        """The last bucket is the one under way, so one more than `buckets` covers the whole range."""
        return int(now // self.grain) - self.buckets

    def start(self, now: float) -> float:
        return self.first_bucket(now) * self.grain


SPANS = {
    span.name: span
    for span in (
        Span("15m", "15 minutes", 15, 60),
        Span("1h", "hour", 60, 60),
        Span("24h", "24 hours", 1800, 48),
        Span("7d", "7 days", 4 * 3600, 42),
        Span("30d", "30 days", 12 * 3600, 60),
    )
}


async def add(session: Session, samples: Sequence[Sample]) -> None:
    rows = [
        {"grain": grain, "name": name, "bucket": int(session.now // grain), "labels": "\t".join(labels), "value": value}
        for grain in (span.grain for span in SPANS.values())
        for name, labels, value in sorted(samples)
    ]
    await session.sql.each("add_figure", rows)


async def tidy(session: Session) -> None:
    await session.sql.rows("add_meta", name=_SINCE, value=str(session.now))
    old = [
        {"grain": span.grain, "name": name, "bucket": span.first_bucket(session.now)}
        for span in SPANS.values()
        for name in DECLARED
    ]
    await session.sql.each("delete_old_figures", old)


async def span_named(session: Session, name: str) -> Span:
    """Without a known name, it returns the range of a day, or a shorter one while there is less to show."""
    if name in SPANS:
        return SPANS[name]
    age = session.now - float(await session.meta(_SINCE) or session.now)
    return next(span for span in SPANS.values() if span.seconds >= min(age, 86400))


async def read(session: Session, span: Span, name: str) -> list[tuple[int, Labels, float]]:
    """Returns each row's bucket within the span, its labels and its value."""
    first = span.first_bucket(session.now)
    rows = await session.fetch(tuple[int, str, float], "figures", grain=span.grain, name=name, bucket=first)
    return [(min(bucket - first, span.buckets), tuple(labels.split("\t")), value) for bucket, labels, value in rows]
