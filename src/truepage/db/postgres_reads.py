"""Makes the look-ups on PostgreSQL, over a connection of their own, and never lets one wait for a sick server."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import asyncpg

from truepage.db.database import StoreUnavailable, Values

_PATIENCE = 1.5
_RETRY_PAUSE = 0.25


class QuickReads:
    def __init__(
        self,
        connect: Callable[[], Awaitable[asyncpg.Connection[Any]]],
        explain: Callable[[Exception], StoreUnavailable],
    ) -> None:
        self._connect = connect
        self._explain = explain
        self._connection: asyncpg.Connection[Any] | None = None
        self._in_use = asyncio.Lock()
        self._outage: str | None = None
        self._recovery: asyncio.Task[None] | None = None

    async def read(self, sql: str, values: list[object]) -> Sequence[Values]:
        """After a failure, every read is refused at once until the one that failed works again."""
        async with self._in_use:
            if self._outage:
                raise StoreUnavailable(self._outage)
            try:
                return await self._fetch(sql, values)
            except Exception as error:
                # A value that the server refuses is no outage.
                if not isinstance(error, asyncpg.DataError):
                    self._outage = str(self._explain(error))
                    self._recovery = asyncio.create_task(self._recover(sql, values))
                raise StoreUnavailable(str(self._explain(error))) from None

    def close(self) -> None:
        if self._recovery:
            self._recovery.cancel()
        self._hang_up()

    async def _fetch(self, sql: str, values: list[object]) -> Sequence[Values]:
        async with asyncio.timeout(_PATIENCE):
            if self._connection is None or self._connection.is_closed():
                self._connection = await self._connect()
            return await self._connection.fetch(sql, *values)

    async def _recover(self, sql: str, values: list[object]) -> None:
        while self._outage:
            self._hang_up()
            try:
                await self._fetch(sql, values)
                self._outage = None
            except asyncpg.DataError:
                self._outage = None
            except Exception:
                await asyncio.sleep(_RETRY_PAUSE)

    def _hang_up(self) -> None:
        if self._connection:
            self._connection.terminate()
        self._connection = None
