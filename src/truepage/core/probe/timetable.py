"""When passes and serve checks are due."""

from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from truepage.config.probe import ChangeProbe, Sweep
from truepage.core.pages import Copy


def _daily(sweep: Sweep, moment: float) -> list[float]:
    """The instants of `sweep.at` on the days around a moment."""
    assert sweep.at
    zone = ZoneInfo(sweep.timezone)
    today = datetime.fromtimestamp(moment, zone).date()
    return [datetime.combine(today + timedelta(days), sweep.at, zone).timestamp() for days in range(-2, 3)]


def next_sweep(sweep: Sweep, last: float) -> float | None:
    if sweep.at:
        return min(instant for instant in _daily(sweep, last) if instant > last)
    return last + sweep.interval if sweep.interval else None


@lru_cache(16)
def _last_daily(sweep: Sweep, minute: int) -> float:
    return max(instant for instant in _daily(sweep, minute * 60) if instant <= minute * 60)


def check_under_way(copy: Copy, now: float) -> bool:
    """Some process is asking the origin, unless it has died and `check_after` has passed."""
    return copy.check_state == "under-way" and now < copy.check_after


def check_due(copy: Copy, probe: ChangeProbe, now: float, doubted_at: float | None = None) -> bool:
    """Whether serving this copy should ask the origin. `doubted_at` is the instant of a verifiable invalidation."""
    if copy.check_state == "owed" or now < copy.check_after:
        return copy.check_state == "owed"
    stands_after = max(now - probe.serve_check.max_age, doubted_at or 0)
    if probe.sweep.at:
        stands_after = max(stands_after, _last_daily(probe.sweep, int(now // 60)))
    return max(copy.read_at, copy.checked_at) <= stands_after
