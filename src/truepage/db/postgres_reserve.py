"""PostgreSQL can't say how much disk is left, so room to mark copies wrong is held by a table that can be dropped."""

from __future__ import annotations

from typing import Any

import asyncpg

from truepage.db.postgres_privileges import keep_private

RESERVE = "reserve"
_LOCK = 0x7472_7565_7265_7376
_PAGE_BYTES = 8192
# Unlogged, it costs no log and no replica's disk, and a server that crashes for want of room empties it to recover.
# Each row takes a page of its own, which keeps a dump of it small.
_CREATE = "CREATE UNLOGGED TABLE IF NOT EXISTS reserve (filler char(500)) WITH (fillfactor = 10)"
_SECONDS = 600


class Reserve:
    def __init__(self, connection: asyncpg.pool.PoolConnectionProxy[Any]) -> None:
        self._connection = connection

    async def size(self) -> int:
        return int(await self._connection.fetchval("SELECT coalesce(pg_relation_size(to_regclass('reserve')), 0)"))

    async def hold(self, size: int, spare: int) -> bool:
        if not await self._connection.fetchval("SELECT pg_try_advisory_xact_lock($1)", _LOCK):
            return False
        await self._connection.execute(_CREATE)
        await keep_private(self._connection, [RESERVE])
        if spare and not await self.size():
            await self._connection.execute("SAVEPOINT trial; TRUNCATE reserve")
            await self._grow(size + spare)
            await self._connection.execute("ROLLBACK TO trial")
        await self._grow(size - await self.size())
        return True

    async def release(self) -> None:
        await self._connection.execute("DROP TABLE IF EXISTS reserve")

    async def _grow(self, size: int) -> None:
        pages = -(-size // _PAGE_BYTES)
        await self._connection.execute(
            "INSERT INTO reserve SELECT '' FROM generate_series(1, $1)", pages, timeout=_SECONDS
        )
