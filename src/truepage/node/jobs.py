"""Starts and ends a node's background jobs, and says once when the store goes down or comes back."""

import asyncio
from collections.abc import Coroutine
from functools import partial
from typing import Any

import structlog

from truepage.background import Job, keep_running
from truepage.db.database import StoreFull, StoreUnavailable

log = structlog.get_logger()
_STORE_TIMEOUT = 4.0


class NodeJobs:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._store_is_up = True
        self._store_timeout = _STORE_TIMEOUT

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def repeat(self, name: str, pause: float, job: Job) -> None:
        self.spawn(keep_running(name, partial(self._ignoring_outage, job), every=pause))

    async def end(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def run_at_exit(self, job: Job, grace: float = 0) -> None:
        """A store that hangs must not keep a node from stopping, so it is waited for only once."""
        try:
            async with asyncio.timeout(grace + self._store_timeout):
                await self._ignoring_outage(job)
        except TimeoutError:
            self._store_timeout = 0.5

    def store_answered(self) -> None:
        if not self._store_is_up:
            self._store_is_up = True
            log.info("the store is back")

    async def _ignoring_outage(self, job: Job) -> None:
        try:
            await job()
        except StoreFull:
            pass  # The node has said so, and crawlers are still served.
        except StoreUnavailable as error:
            if self._store_is_up:
                self._store_is_up = False
                log.error("the store is unavailable; crawlers get the fallback until it is back", error=str(error))
