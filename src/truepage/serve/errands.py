"""Work that a reply sets off and never waits for: once for each name, and only so many at a time."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Hashable

from truepage.store.database import StoreUnavailable


class Errands:
    def __init__(self, most: int) -> None:
        self._most = most
        self._running: dict[Hashable, asyncio.Task[None]] = {}
        self.get = self._running.get

    def start(self, name: Hashable, errand: Callable[[], Awaitable[None]]) -> asyncio.Task[None] | None:
        """None if it is already running, or too many are."""
        if name in self._running or len(self._running) >= self._most:
            return None
        task = self._running[name] = asyncio.create_task(self._run(name, errand))
        return task

    async def _run(self, name: Hashable, errand: Callable[[], Awaitable[None]]) -> None:
        try:
            with contextlib.suppress(StoreUnavailable):
                await errand()
        finally:
            del self._running[name]
