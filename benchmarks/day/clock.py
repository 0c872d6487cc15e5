"""A clock that jumps from one event to the next, and runs the coroutines that wait for it."""

import heapq
import itertools
import types
from collections.abc import Coroutine, Generator

HOUR, DAY = 3600, 86400
MIDNIGHT = 20_000.0 * DAY

Actor = Coroutine[float, None, object]


class Clock:
    def __init__(self) -> None:
        self.now = MIDNIGHT
        self._waiting: list[tuple[float, int, Actor]] = []
        self._order = itertools.count()

    def __call__(self) -> float:
        return self.now

    def start(self, actor: Actor) -> None:
        heapq.heappush(self._waiting, (self.now, next(self._order), actor))

    @types.coroutine
    def until(self, instant: float) -> Generator[float, None, None]:
        yield max(instant, self.now)

    async def sleep(self, seconds: float) -> None:
        await self.until(self.now + seconds)

    def run(self, end: float) -> None:
        """Whoever still waits at `end` is stopped."""
        while self._waiting and self._waiting[0][0] < end:
            self.now, _, actor = heapq.heappop(self._waiting)
            try:
                instant = actor.send(None)
            except StopIteration:
                continue
            heapq.heappush(self._waiting, (instant, next(self._order), actor))
        while self._waiting:
            self._waiting.pop()[2].close()
