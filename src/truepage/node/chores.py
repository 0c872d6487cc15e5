"""A node's background work, which outlasts its own faults and the store's outages."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import structlog

from truepage.errors import UserError
from truepage.metrics import failing_jobs
from truepage.store.database import StoreFull, StoreUnavailable

log = structlog.get_logger()

_STORE_PATIENCE = 4.0
_AFTER_A_FAULT = 5

Chore = Callable[[], Awaitable[object]]


class Chores:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._store_is_up = True
        self._patience = _STORE_PATIENCE

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def repeat(self, name: str, pause: float, chore: Chore) -> None:
        """`name` completes "… fails" for the operator."""
        self.spawn(self._repeat(name, pause, chore))

    async def end(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def farewell(self, chore: Chore, grace: float = 0) -> None:
        """A store that hangs must not keep a node from stopping, so it is waited for only once."""
        try:
            async with asyncio.timeout(grace + self._patience):
                await self._tolerating_outage(chore)
        except TimeoutError:
            self._patience = 0.5

    def store_answered(self) -> None:
        if not self._store_is_up:
            self._store_is_up = True
            log.info("the store is back")

    async def _repeat(self, name: str, pause: float, chore: Chore) -> None:
        while True:
            try:
                await self._tolerating_outage(chore)
                failing_jobs.succeeded(name)
            except (Exception, asyncio.CancelledError) as error:
                # Awaiting something that was cancelled raises this too, though nobody has ended the job.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
                failing_jobs.failed(name, error)
                trace = None if isinstance(error, UserError) else error
                log.error("a background job failed and will run again", job=name, error=str(error), exc_info=trace)
                await asyncio.sleep(_AFTER_A_FAULT)
            await asyncio.sleep(pause)

    async def _tolerating_outage(self, chore: Chore) -> None:
        try:
            await chore()
        except StoreFull:
            pass  # The node has said so, and crawlers are still served.
        except StoreUnavailable as error:
            if self._store_is_up:
                self._store_is_up = False
                log.error("the store is unavailable; crawlers get the fallback until it is back", error=str(error))
