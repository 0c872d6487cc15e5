"""A serving process's background work, whose faults are reported and end nothing else."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Hashable

import structlog

from truepage.metrics import failing_jobs
from truepage.store.database import StoreUnavailable

log = structlog.get_logger()

_AFTER_A_FAULT = 2.0
_JOB = "the background work of serving"


async def keep_running(job: Callable[[], Awaitable[None]]) -> None:
    """Runs a job again after each exception, until it returns."""
    while True:
        try:
            return await job()
        except Exception as error:
            failing_jobs.failed(_JOB, error)
            log.exception("a background job failed and will run again", job=job.__qualname__)
        await asyncio.sleep(_AFTER_A_FAULT)


class Errands:
    """Work that a reply sets off and never waits for: once for each name, and only so many at a time."""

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
        except Exception as error:
            failing_jobs.failed(_JOB, error)
            log.exception("a background job failed and will run again when it is next needed")
        finally:
            del self._running[name]
