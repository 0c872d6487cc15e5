"""An event loop whose time jumps to the next timer whenever it would wait, so that a day passes in minutes."""

import asyncio
import selectors
from collections.abc import Callable
from typing import Any

from benchmarks.workloads.day_plan import DAY

_EPOCH = 20_000.0 * DAY
_A_TURN = 1e-6
"""Each turn of the loop takes this long, so that what happens later has a later time."""


class _JumpingSelector(selectors.DefaultSelector):
    elapsed = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        ready = super().select(0)
        self.elapsed += _A_TURN + (0 if ready else timeout or 0)
        return ready


class SimulatedLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._jumping = _JumpingSelector()
        super().__init__(self._jumping)

    def time(self) -> float:
        return self._jumping.elapsed

    def run_in_executor(self, _executor: Any, work: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        """Work for a thread is done at once, or the time would run on without it."""
        done = self.create_future()
        try:
            self.call_soon(_hand_over, done, work(*arguments))
        except Exception as error:
            done.set_exception(error)
        return done


def _hand_over(done: asyncio.Future[Any], result: Any) -> None:
    if not done.cancelled():
        done.set_result(result)


def now() -> float:
    return _EPOCH + asyncio.get_running_loop().time()
