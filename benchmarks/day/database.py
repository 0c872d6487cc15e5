"""The day's transactions as savepoints of one, so that none costs a commit or a hop to the store's thread."""

from collections.abc import Awaitable, Mapping, Sequence
from typing import Any

from benchmarks.day.clock import Clock
from truepage.db.database import Connection, T, Values, Work


class Uncommitted:
    """As much of a `Database` as a `Store` needs once it is open."""

    def __init__(self, sql: Connection, clock: Clock) -> None:
        self._sql = sql
        self.now = clock

    async def write(self, work: Work[T], /) -> T:
        await self._sql.script("SAVEPOINT step")
        result = await self.read(work)
        await self._sql.script("RELEASE step")
        return result

    def read(self, work: Work[T], /) -> Awaitable[T]:
        self._sql.now = self.now()
        return work(self._sql)

    def quick(self, query: str, parameters: Mapping[str, Any], /) -> Awaitable[Sequence[Values]]:
        return self._sql.rows(query, **parameters)
