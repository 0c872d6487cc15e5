"""The reads of hits on PostgreSQL: those that arrive together share a round trip, and none waits for a sick server."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import asyncpg

from truepage.store.database import Row, StoreUnavailable

_PATIENCE = 1.5
_RETRY_PAUSE = 0.25

Waiting = list[tuple[list[object], "asyncio.Future[Sequence[Row]]"]]


class QuickReads:
    def __init__(
        self,
        connect: Callable[[], Awaitable[asyncpg.Connection[Any]]],
        explain: Callable[[Exception], StoreUnavailable],
    ) -> None:
        self._connect = connect
        self._explain = explain
        self._connection: asyncpg.Connection[Any] | None = None
        self._waiting: defaultdict[str, Waiting] = defaultdict(list)
        self._pump: asyncio.Task[None] | None = None
        self._outage: str | None = None

    def read(self, sql: str, values: list[object]) -> Awaitable[Sequence[Row]]:
        """Always sent after it was asked for, so it sees every change committed before that."""
        if self._outage:
            raise StoreUnavailable(self._outage)
        rows: asyncio.Future[Sequence[Row]] = asyncio.get_running_loop().create_future()
        self._waiting[sql].append((values, rows))
        if self._pump is None:
            self._pump = asyncio.create_task(self._run())
        return rows

    def close(self) -> None:
        if self._pump:
            self._pump.cancel()
        self._hang_up()

    async def _run(self) -> None:
        while self._waiting:
            sql = next(iter(self._waiting))
            batch = self._waiting.pop(sql)
            try:
                found = await self._fetch(sql, batch)
            except Exception as error:
                await self._ride_out(error, sql, batch)
                continue
            for (_, rows), own in zip(batch, found, strict=True):
                if not rows.done():
                    rows.set_result(own)
        self._pump = None

    async def _fetch(self, sql: str, batch: Waiting) -> list[list[Row]]:
        numbered = f"SELECT *, ${len(batch[0][0]) + 1}::int FROM ({sql}) AS one"
        async with asyncio.timeout(_PATIENCE):
            if self._connection is None or self._connection.is_closed():
                self._connection = await self._connect()
            records = await self._connection.fetchmany(numbered, [(*values, n) for n, (values, _) in enumerate(batch)])
        found: list[list[Row]] = [[] for _ in batch]
        for record in records:
            found[record[-1]].append(record[:-1])
        return found

    async def _ride_out(self, error: Exception, sql: str, batch: Waiting) -> None:
        """Refuses every read at once, until the one that failed works again."""
        self._outage = str(self._explain(error))
        for _, rows in (*batch, *(one for others in self._waiting.values() for one in others)):
            if not rows.done():
                rows.set_exception(StoreUnavailable(self._outage))
        self._waiting.clear()
        # A value that the server refuses is no outage.
        while not isinstance(error, asyncpg.DataError):
            self._hang_up()
            try:
                await self._fetch(sql, batch[:1])
                break
            except Exception as again:
                error = again
                await asyncio.sleep(_RETRY_PAUSE)
        self._outage = None

    def _hang_up(self) -> None:
        if self._connection:
            self._connection.terminate()
        self._connection = None
