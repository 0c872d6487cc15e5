"""Decides when a sweep is due, and when a crawler's request should have its copy checked."""

import math
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from truepage.config.probe import ChangeProbe, Sweep
from truepage.model.copy import Copy
from truepage.model.freshness import Hit

_MOST_FULL_CHECKS = 24
"""A page with a rule is checked by its inputs at most this often in its interval."""


def _daily(sweep: Sweep, moment: float) -> list[float]:
    """Returns the times of `sweep.at` on the days around a moment."""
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
    """Whether some process is asking the origin. If that process dies, its claim runs out at `not_before`."""
    return copy.check.state == "under-way" and now < copy.check.not_before


def in_doubt(copy: Copy, mass_change_at: float) -> bool:
    """Whether many of the site's pages have changed since all that the copy shows was last checked."""
    return copy.read_at < mass_change_at and copy.check.fully_checked_at < mass_change_at


def is_urgent(copy: Copy, mass_change_at: float) -> bool:
    """Whether a crawler should wait long for the check. A copy's doubt is worth that until a check of it has failed."""
    has_failed = copy.check.not_before > mass_change_at and not copy.check.state
    return in_doubt(copy, mass_change_at) and not has_failed


def check_due(
    copy: Copy, probe: ChangeProbe, now: float, invalidated_at: float | None = None, mass_change_at: float = 0
) -> bool:
    """Whether serving this copy should ask the origin. `invalidated_at` is the time of a verifiable invalidation."""
    check = copy.check
    if check.state == "owed" or now < check.not_before:
        return check.state == "owed"
    # Every hit comes through here, and comparing is cheaper than `max`.
    checked_at = check.checked_at if check.checked_at > copy.read_at else copy.read_at
    if checked_at <= now - _max_age(copy, probe) or checked_at <= (invalidated_at or 0):
        return True
    if probe.sweep.at and checked_at <= _last_daily(probe.sweep, int(now // 60)):
        return True
    return in_doubt(copy, mass_change_at)


def oldest_answer(probe: ChangeProbe) -> float:
    """For this long, an input's answer stands in for a call in a check before serving."""
    return probe.serve_check.max_age / 6


def inputs_due(copy: Copy, probe: ChangeProbe, interval: float, now: float) -> bool:
    """Whether the next check of a page with a rule should ask its inputs. The more it is served, the sooner."""
    unseen_for = now - max(copy.read_at, copy.check.fully_checked_at)
    # A full check counts from the oldest answer that it may have used.
    if probe.dry_run or copy.check.state == "owed" or unseen_for < interval / _MOST_FULL_CHECKS + oldest_answer(probe):
        return False
    serves_since = copy.tally.total * unseen_for / (now - copy.read_at)
    return unseen_for * serves_since >= interval / 4


def overdue(hit: Hit, probe: ChangeProbe, now: float) -> float:
    """Says what a check is worth. It is 1 for a copy that has just come due and has not been served since its last.

    The chance that a copy is wrong grows with the time since its check, and the harm with how often it is served.
    """
    copy = hit.copy
    checked_at, max_age = max(copy.read_at, copy.check.checked_at), _max_age(copy, probe)
    if copy.check.state or checked_at <= (hit.invalidated.verifiable or 0) or not max_age:
        return math.inf
    return (now - checked_at) / max_age * (1 + copy.tally.serves)


def _max_age(copy: Copy, probe: ChangeProbe) -> float:
    """A page that has changed often is checked more often, by up to six times."""
    max_age = probe.serve_check.max_age
    return max(max_age / 6, copy.change_gap / 4) if copy.change_gap and copy.change_gap < 4 * max_age else max_age
