"""Keeps the store's time from going back when the machine's clock does."""

from typing import NamedTuple

import msgspec

from truepage.db.database import Clock, Connection
from truepage.db.json_values import as_json, id_list

CLOCK_SEEN = "clock seen"
"""Heartbeats and exports leave the time under this name, so that a step back is also noticed across a restart."""
_CLOCK_STEP = "clock step"
_CLOCK_NAMES = id_list([CLOCK_SEEN, _CLOCK_STEP])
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
    """Everything is ordered by time, so a step back would stall the queue and let an old copy pass for a new one.

    Instead, the store's time carries on from where it was, a tenth slower, until the machine's clock has caught up.
    """

    def __init__(self, machine: Clock) -> None:
        self._machine = machine
        self._step = _Step()
        self._latest = 0.0

    def now(self) -> float:
        """After a step, this time stands still until the process's next transaction has learned of the step."""
        now = self._step.corrected(self._machine()) if self._step.time else self._machine()
        if now > self._latest:
            self._latest = now
        return self._latest

    async def correct(self, sql: Connection, *, writing: bool) -> None:
        """Sets a transaction's time."""
        stored = {row[0]: row[1] for row in await sql.rows("metas", names=_CLOCK_NAMES)}
        step = msgspec.json.decode(stored[_CLOCK_STEP], type=_Step) if _CLOCK_STEP in stored else _Step()
        floor = max(self._latest, float(stored.get(CLOCK_SEEN, 0)))
        # The transaction's own reading may be old by now, so only a new one can show a step.
        if floor - step.corrected(reading := self._machine()) > _JITTER:
            if not writing:
                sql.now = floor
                return
            step = _Step(reading, floor + _UNSEEN)
            await sql.rows("set_meta", name=_CLOCK_STEP, value=as_json(step))
        self._step = step
        sql.now = self._latest = max(floor, step.corrected(sql.now), self._latest)
