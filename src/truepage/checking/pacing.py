"""Says how each kind of check waits for a host's rate, and does the waiting."""

import math
from typing import NamedTuple

from truepage.db.rate_limits import CallRate, Lead
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.model.routes import Router

_LONGEST_PAUSE = 60.0
_MOST_BY_WAITING = 1 / 3
"""Checks that become urgent by waiting get at most this share of a rate, or at a low one they would take it all."""


class Pace(NamedTuple):
    lead: Lead | None
    """A check takes all its calls at once, unless `one_by_one`. A pass has no lead, and takes a few at a time."""
    patience: float = 10.0
    stalled_patience: float = 10.0
    """It gives up sooner if no check of its kind has had a call for this long."""
    at_once: int = 6
    urgent_after: float = math.inf
    """After this long it stands in line with urgent checks, so that it gets some calls however many crawlers come."""
    one_by_one: bool = False


_OF_A_PASS = Pace(None, 600.0, 600.0, at_once=24)
_PACES = {
    "sweep": _OF_A_PASS,
    "canary": _OF_A_PASS,
    # Its first calls came with its claim, and a crawler is waiting for it to finish.
    "check": Pace(Lead.BEGUN),
    # It gives way to crawlers. It also holds up a renderer, so it waits long only while others free theirs.
    "due-check": Pace(Lead.NONE, stalled_patience=2.0),
    # It goes before a sweep, but at first after the checks for which a crawler is waiting.
    "hook": Pace(Lead.HALF, 30.0, 30.0, urgent_after=1.0, one_by_one=True),
    # These are few, and each may speak for many pages.
    "deploy-check": Pace(Lead.URGENT),
    "recheck": Pace(Lead.URGENT),
}


def pace_of(source: str) -> Pace:
    return _PACES.get(source, Pace(Lead.URGENT))


class Pacer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._took_at: dict[str, float] = {}

    async def take(self, router: Router, host: str, calls: int, source: str) -> int:
        """Returns how many of the calls may be made now. A host that has asked for a long pause gets none."""
        began, pace = self._store.now(), pace_of(source)
        wanted = 1 if pace.one_by_one else calls

        async def take(session: Session) -> tuple[int, float]:
            rate = CallRate(session, router, host)
            if not pace.lead:
                allowed, opens_at = await rate.allowed_for_pass(wanted)
                await rate.take_for_pass(allowed)
                return allowed, opens_at
            urgent_at = began + max(pace.urgent_after, 1 / (_MOST_BY_WAITING * rate.per_second))
            is_urgent = session.now >= urgent_at
            if not (closed_until := await rate.take_for_check(wanted, Lead.URGENT if is_urgent else pace.lead)):
                return wanted, 0
            if is_urgent or closed_until <= urgent_at:
                return 0, closed_until
            # No lead shortens a pause that the host has asked for.
            return 0, await rate.backs_off_until() or urgent_at

        while True:
            allowed, opens_at = await self._store.write_with_retry(take)
            if allowed:
                self._took_at[source] = self._store.now()
                return allowed
            stalls_at = max(began, self._took_at.get(source, 0)) + pace.stalled_patience
            if opens_at > min(began + pace.patience, stalls_at, self._store.now() + _LONGEST_PAUSE):
                return 0
            await self._store.sleep_until(opens_at)
