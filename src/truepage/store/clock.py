"""The store's time never goes back, even if the machine's clock does.

Everything is ordered by time, so a step back would stall the queue and let an old copy pass for a new one. Instead,
the store's time carries on from where it was, a tenth slower, until the machine's clock has caught up with it.
"""

from typing import NamedTuple

import msgspec

from truepage.store.database import Clock, Connection, as_json

SEEN = "clock seen"
"""Each heartbeat leaves the time under this name, so that a step is also noticed across a restart."""
_STEP = "clock step"

_CATCHING_UP = 0.9
_JITTER = 0.5
"""Two readings of PostgreSQL's clock can be this far out of order with no step between them."""
_UNSEEN = 5.0
"""Another process may have used a time this much later than the last heartbeat."""


class _Step(NamedTuple):
    """What the machine's clock read just after it stepped back, and the store's time at that moment."""

    reading: float = 0
    time: float = 0

    def corrected(self, reading: float) -> float:
        return max(reading, self.time + _CATCHING_UP * (reading - self.reading))


class SteadyClock:
    def __init__(self, machine: Clock) -> None:
        self._machine = machine
        self._step = _Step()
        self._latest = 0.0

    def now(self) -> float:
        """After a step, this stands still until the process's next transaction has learned of it."""
        now = self._step.corrected(self._machine()) if self._step.time else self._machine()
        if now > self._latest:
            self._latest = now
        return self._latest

    async def correct(self, sql: Connection, *, writing: bool) -> None:
        """Sets a transaction's time."""
        stored = {row[0]: row[1] for row in await sql.rows("clock", seen=SEEN, step=_STEP)}
        step = msgspec.json.decode(stored[_STEP], type=_Step) if _STEP in stored else _Step()
        floor = max(self._latest, float(stored.get(SEEN, 0)))
        # The transaction's own reading may be old by now, so only a new one can show a step.
        if floor - step.corrected(reading := self._machine()) > _JITTER:
            if not writing:
                sql.now = floor
                return
            step = _Step(reading, floor + _UNSEEN)
            await sql.rows("set_meta", name=_STEP, value=as_json(step))
        self._step = step
        sql.now = self._latest = max(floor, step.corrected(sql.now), self._latest)
