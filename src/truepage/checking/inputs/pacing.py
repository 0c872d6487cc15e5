"""Says how each kind of check waits for a host's rate, and does the waiting."""

from typing import NamedTuple

from truepage.checking import spare_rate
from truepage.db.rate_limits import CallRate, Lead
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.model.routes import Router

_LONGEST_PAUSE = 60.0


class Pace(NamedTuple):
    lead: Lead | None
    """A check takes all its calls at once. A pass has no lead, and takes a few at a time."""
    patience: float = 10.0
    stalled_patience: float = 10.0
    """It gives up sooner if no check of its kind has had a call for this long."""
    at_once: int = 6


_OF_A_PASS = Pace(None, 600.0, 600.0, at_once=24)
_PACES = {
    "sweep": _OF_A_PASS,
    "canary": _OF_A_PASS,
    # Its first calls came with its claim, and a crawler is waiting for it to finish.
    "check": Pace(Lead.BEGUN),
    # It gives way to crawlers. It also holds up a renderer, so it waits long only while others free theirs.
    "due-check": Pace(Lead.NONE, stalled_patience=2.0),
}


def pace_of(source: str) -> Pace:
    return _PACES.get(source, Pace(Lead.URGENT))


class Pacer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._took_at: dict[str, float] = {}

    async def take(self, router: Router, host: str, calls: int, source: str) -> int:
        """Returns how many of the calls may be made now. A host that has asked for a long pause gets none."""
        if source == "hook":
            return int(await spare_rate.take(self._store, router, host))
        began, pace = self._store.now(), pace_of(source)

        async def take(session: Session) -> tuple[int, float]:
            rate = CallRate(session, router, host)
            if pace.lead:
                return (0, opens_at) if (opens_at := await rate.take_for_check(calls, pace.lead)) else (calls, 0)
            allowed, opens_at = await rate.allowed_for_pass(calls)
            await rate.take_for_pass(allowed)
            return allowed, opens_at

        while True:
            allowed, opens_at = await self._store.write_with_retry(take)
            if allowed:
                self._took_at[source] = self._store.now()
                return allowed
            stalls_at = max(began, self._took_at.get(source, 0)) + pace.stalled_patience
            if opens_at > min(began + pace.patience, stalls_at, self._store.now() + _LONGEST_PAUSE):
                return 0
            await self._store.sleep_until(opens_at)
