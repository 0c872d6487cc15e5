"""A rate that the whole cluster shares, and that gives way when the origin struggles."""

from typing import NamedTuple

from truepage.core.value import Value

_LONGEST_RETRY_AFTER = 900.0


class Rate(NamedTuple):
    per_second: float
    burst: float
    """How many seconds' worth may be taken ahead."""
    slowest: float
    """The longest spacing that slowing down leads to, and the time in which a slowdown halves again."""


class Pace(Value, frozen=True):
    next_at: float = 0
    slowdown: float = 1
    slowed_at: float = 0
    closed_until: float = 0

    def opens_at(self, rate: Rate) -> float:
        return max(self.next_at - rate.burst, self.closed_until)

    def spacing(self, now: float, rate: Rate) -> float:
        return float(max(1, self.slowdown * 0.5 ** (max(0, now - self.slowed_at) / rate.slowest)) / rate.per_second)

    def spent(self, now: float, rate: Rate, calls: int = 1) -> "Pace":
        return self.but(next_at=max(self.next_at, now) + calls * self.spacing(now, rate))

    def slowed(self, now: float, rate: Rate, asked_at: float, retry_after: float | None) -> "Pace":
        """Calls that were under way together halve the rate once, not once each."""
        pace = self
        if asked_at >= self.slowed_at:
            pace = self.but(slowdown=min(2 * self.spacing(now, rate), rate.slowest) * rate.per_second, slowed_at=now)
        if retry_after:
            return pace.but(closed_until=max(pace.closed_until, now + min(retry_after, _LONGEST_RETRY_AFTER)))
        return pace
