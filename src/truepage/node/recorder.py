"""Adds what this node has counted to the store, where the console reads it for the whole cluster."""

import time
from functools import partial

from truepage.admin import analytics
from truepage.db.store import Store
from truepage.metrics.instruments import DECLARED, Gauge, Labels

_TIDY_EVERY = 300


class Recorder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._recorded: dict[tuple[str, Labels], float] = {}
        self._tidy_at = 0.0

    async def record(self) -> None:
        """Adds what has been counted since the last call. Counts that the store refuses are added next time."""
        counted = {
            (name, labels): value
            for name, instrument in DECLARED.items()
            if not isinstance(instrument, Gauge)
            for labels, value in instrument.values.items()
        }
        new = [(*series, more) for series, value in counted.items() if (more := value - self._recorded.get(series, 0))]
        if new:
            earlier, self._recorded = self._recorded, counted
            try:
                await self._store.write(partial(analytics.add, samples=new))
            except Exception:
                self._recorded = earlier
                raise
        if time.monotonic() >= self._tidy_at:
            await self._store.write(analytics.tidy)
            self._tidy_at = time.monotonic() + _TIDY_EVERY
