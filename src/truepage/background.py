"""Runs work in the background. A fault in it is logged and shown to the operator, and ends nothing else."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Hashable

import structlog

from truepage.db.database import StoreUnavailable
from truepage.errors import UserError
from truepage.metrics import failing_jobs

log = structlog.get_logger()
SERVING = "the background work of serving"
_AFTER_A_FAULT = 2.0
Job = Callable[[], Awaitable[object]]


def report_fault(name: str, error: BaseException, **context: object) -> None:
    """The operator reads `name` as the subject of "… fails"."""
    failing_jobs.failed(name, error)
    trace = None if isinstance(error, UserError) else error
    log.error("a background job failed and will run again", job=name, error=str(error), exc_info=trace, **context)


async def keep_running(name: str, job: Job, every: float | None = None, **context: object) -> None:
    """Runs a job again after each fault until it returns. With `every`, it is then run again after that pause."""
    while True:
        try:
            await job()
        except (Exception, asyncio.CancelledError) as error:
            # Awaiting something that was cancelled raises this too, although nobody has ended the job.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            report_fault(name, error, **context)
            await asyncio.sleep(_AFTER_A_FAULT)
            continue
        if every is None:
            return
        failing_jobs.succeeded(name)
        await asyncio.sleep(every)


class BackgroundTasks:
    """Runs work that nobody waits for: once for each key, and only so many at a time."""

    def __init__(self, most: int, name: str = SERVING) -> None:
        self._most = most
        self._name = name
        self.running: dict[Hashable, asyncio.Task[None]] = {}
        self.get = self.running.get

    def start(self, key: Hashable, job: Job, **context: object) -> asyncio.Task[None] | None:
        """Returns None if that key's work is already running, or too much is."""
        if key in self.running or len(self.running) >= self._most:
            return None
        task = self.running[key] = asyncio.create_task(self._run(job, context))
        task.add_done_callback(lambda _: self.running.pop(key))
        return task

    async def _run(self, job: Job, context: dict[str, object]) -> None:
        try:
            with contextlib.suppress(StoreUnavailable):
                await job()
        except Exception as error:
            report_fault(self._name, error, **context)
