"""A rate that the whole cluster shares, and that gives way when the origin struggles."""

from truepage.core.pages import Value

_SLOWEST_SPACING = 30.0
_LONGEST_RETRY_AFTER = 900.0
_CALM_AFTER = 300.0
_BURST_SECONDS = 0.25


class Pace(Value, frozen=True):
    next_at: float = 0
    slowdown: float = 1
    slowed_at: float = 0

    def opens_at(self) -> float:
        return self.next_at - _BURST_SECONDS

    def spacing(self, now: float, per_second: float) -> float:
        return (self.slowdown if now - self.slowed_at < _CALM_AFTER else 1) / per_second

    def spent(self, now: float, per_second: float, calls: int = 1) -> "Pace":
        return self.but(next_at=max(self.next_at, now) + calls * self.spacing(now, per_second))

    def slowed(self, now: float, per_second: float, asked_at: float, retry_after: float | None) -> "Pace":
        """After a 429 or 503. Calls that were under way together halve the rate once, not once each."""
        pace = self
        if asked_at >= self.slowed_at:
            doubled = min(2 * self.spacing(now, per_second), _SLOWEST_SPACING) * per_second
            pace = self.but(slowdown=max(1, doubled), slowed_at=now)
        if retry_after:
            return pace.but(next_at=max(pace.next_at, now + min(retry_after, _LONGEST_RETRY_AFTER) + _BURST_SECONDS))
        return pace

    def eased(self) -> "Pace":
        return self.but(slowdown=max(1, self.slowdown * 0.6))
