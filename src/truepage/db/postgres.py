"""Keeps the store in PostgreSQL, where any number of nodes can share it."""

from __future__ import annotations

import asyncio
import contextlib
import math
import random
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import asyncpg

from truepage.db.database import Clock, Dialect, Space, StoreUnavailable, T, Values, Work
from truepage.db.postgres_connect import CONNECT_SECONDS, Connector
from truepage.db.postgres_privileges import keep_private, migrated_names
from truepage.db.postgres_reads import QuickReads
from truepage.db.postgres_reserve import RESERVE, Reserve
from truepage.db.queries import queries
from truepage.errors import UserError

_CHANNEL = "truepage"
_MIGRATION_LOCK = 0x7472_7565_7061_6765
_ATTEMPTS = 8
_WRITE, _READ = "BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
_CLOCK = "SELECT date_part('epoch', clock_timestamp())"
_DRIFT = 1e-4
_STATEMENT_SECONDS = 60
_NOT_OURS = "that database holds another program's tables; give truepage a database of its own"
_SESSION = {
    "jit": "off",
    # A frozen node must not keep its locks.
    "idle_in_transaction_session_timeout": "20s",
    # The server doesn't notice that a client has left while it waits for a lock, so its connections would pile up.
    "lock_timeout": "5s",
    # Every query is written for an index, which statistics from when a table was small would talk the planner out of.
    "enable_seqscan": "off",
    "enable_mergejoin": "off",
    # Without statistics it expects few rows, and would fetch and sort them all to return the first few.
    "enable_bitmapscan": "off",
}
# Two transactions made the same row, or one deleted a body that the other began to use.
_RACES = (asyncpg.DeadlockDetectedError, asyncpg.UniqueViolationError, asyncpg.ForeignKeyViolationError)
_UNAVAILABLE = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InsufficientPrivilegeError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.LockNotAvailableError,
    asyncpg.PostgresSystemError,
    # A pooler reports its own troubles as XX000, or under a code that PostgreSQL doesn't have.
    asyncpg.InternalServerError,
    asyncpg.UnknownPostgresError,
    # One in transaction mode has given the session to another client.
    asyncpg.DuplicatePreparedStatementError,
    asyncpg.InvalidSQLStatementNameError,
    *_RACES,
)


class _Statement(NamedTuple):
    sql: str
    names: list[str]

    def values(self, parameters: Mapping[str, object]) -> list[object]:
        return [parameters[name] for name in self.names]


@cache
def _statement(query: str) -> _Statement:
    sql = queries("postgres")[query].replace("json_each(:asked)", "jsonb_each_text(CAST(:asked AS jsonb))")
    # A list of keys must be looked up in the index. As a join, it may be hashed and the whole table read against it.
    sql = re.sub(r"IN (\(SELECT value ->> 0 FROM json_each\(:\w+\)\))", r"= ANY (ARRAY\1)", sql)
    sql = re.sub(r"json_each\((:\w+)\)", r"jsonb_array_elements(CAST(\1 AS jsonb))", sql)
    names = list(dict.fromkeys(re.findall(r":(\w+)", sql)))
    return _Statement(re.sub(r":(\w+)", lambda found: f"${names.index(found[1]) + 1}", sql), names)


class _Transaction:
    dialect: Dialect = "postgres"

    def __init__(self, connection: asyncpg.pool.PoolConnectionProxy[Any], now: float) -> None:
        self._connection = connection
        self.now = now
        self.holds_migration_lock = False

    async def rows(self, query: str, /, **parameters: object) -> Sequence[Values]:
        statement = _statement(query)
        return list(map(tuple, await self._connection.fetch(statement.sql, *statement.values(parameters))))

    async def locked(self, query: str, /, **parameters: object) -> Sequence[Values]:
        statement = _statement(query)
        found = await self._connection.fetch(f"{statement.sql} FOR NO KEY UPDATE", *statement.values(parameters))
        return list(map(tuple, found))

    async def each(self, query: str, rows: Sequence[Mapping[str, object]], /) -> None:
        if rows:
            statement = _statement(query)
            await self._connection.executemany(statement.sql, map(statement.values, rows))

    async def script(self, sql: str, /) -> None:
        try:
            await self._connection.execute(sql, timeout=3600)
        except asyncpg.DuplicateTableError:
            raise UserError(_NOT_OURS) from None

    def is_transient(self, error: Exception, /) -> bool:
        return isinstance(error, _UNAVAILABLE)

    async def space(self) -> Space:
        reserved = await Reserve(self._connection).size()
        whole = await self._connection.fetchval("SELECT pg_database_size(current_database())")
        return Space(whole - reserved, None, reserved)

    async def hold_reserve(self, size: int, spare: int, /) -> bool:
        return await Reserve(self._connection).hold(size, spare)

    async def release_reserve(self) -> None:
        await Reserve(self._connection).release()

    async def version(self) -> int:
        await self.script(f"SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        self.holds_migration_lock = True
        listed = await self._connection.fetch("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        if "migrations" not in (tables := {name for (name,) in listed}):
            return 0
        if "copies" not in tables:
            raise UserError(_NOT_OURS)
        return int(await self._connection.fetchval("SELECT count(*) FROM migrations"))

    async def notify(self, topics: Iterable[str], /) -> None:
        if listed := list(topics):
            await self._connection.execute(f"SELECT pg_notify('{_CHANNEL}', t) FROM unnest($1::text[]) t", listed)


class Postgres:
    def __init__(self, url: str, clock: Clock | None) -> None:
        self._connector = Connector(url)
        self._clock = clock
        self._ahead_of_monotonic, self._read_at = time.time() - time.monotonic(), -math.inf
        self._quick = QuickReads(self._connect, self._connector.unavailable)
        self._listening: asyncio.Task[None] | None = None

    async def open(self) -> Postgres:
        self._pool = await asyncpg.create_pool(
            min_size=0,
            max_size=8,
            command_timeout=_STATEMENT_SECONDS,
            reset=_nothing_to_reset,
            connect=lambda *_, **options: self._connect(**options),
        )
        return self

    async def _connect(self, **options: Any) -> asyncpg.Connection[Any]:
        return await self._connector.connect(_SESSION, **options)

    def now(self) -> float:
        return self._clock() if self._clock else time.monotonic() + self._ahead_of_monotonic

    def _set_clock(self, reading: float) -> None:
        """Every reading arrives late, so the least late one stands, less what the clocks may have drifted since."""
        now = time.monotonic()
        ahead, earlier = reading - now, self._ahead_of_monotonic - _DRIFT * (now - self._read_at)
        self._ahead_of_monotonic, self._read_at = ahead if earlier - ahead > 1 else max(ahead, earlier), now

    @contextlib.asynccontextmanager
    async def _transaction(self, begin: str = _WRITE) -> AsyncIterator[_Transaction]:
        async with self._pool.acquire(timeout=max(self._connector.timeout, CONNECT_SECONDS)) as connection:
            try:
                await connection.execute(begin, timeout=CONNECT_SECONDS)
                self._set_clock(now := await connection.fetchval(_CLOCK, timeout=CONNECT_SECONDS))
                yield (transaction := _Transaction(connection, self._clock() if self._clock else now))
                if transaction.holds_migration_lock and begin == _WRITE:
                    # Before the commit, so that no table is ever seen with its default privileges.
                    await keep_private(connection, [*migrated_names(), RESERVE])
                await connection.execute("COMMIT")
            except _RACES:
                await connection.execute("ROLLBACK")
                raise
            except BaseException:
                # A rollback would wait for a server that may never answer.
                with contextlib.suppress(asyncpg.InterfaceError):
                    connection.terminate()
                raise

    async def write(self, work: Work[T], /) -> T:
        try:
            for attempt in range(1, _ATTEMPTS):
                with contextlib.suppress(*_RACES):
                    async with self._transaction() as transaction:
                        return await work(transaction)
                await asyncio.sleep(random.uniform(0, 0.01 * attempt))
            async with self._transaction() as transaction:
                return await work(transaction)
        except _UNAVAILABLE as error:
            raise self._connector.unavailable(error) from None

    async def read(self, work: Work[T], /) -> T:
        try:
            async with self._transaction(_READ) as transaction:
                return await work(transaction)
        except _UNAVAILABLE as error:
            raise self._connector.unavailable(error) from None

    def quick(self, query: str, parameters: Mapping[str, object], /) -> Awaitable[Sequence[Values]]:
        statement = _statement(query)
        return self._quick.read(statement.sql, statement.values(parameters))

    async def listen(self, listener: Callable[[str], None], /) -> None:
        heard = asyncio.Event()
        self._listening = asyncio.create_task(self._keep_listening(listener, heard))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(heard.wait(), CONNECT_SECONDS)

    async def _keep_listening(self, listener: Callable[[str], None], heard: asyncio.Event) -> None:
        """The same connection keeps the clock true in a process that writes nothing for hours."""
        while True:
            with contextlib.suppress(StoreUnavailable, asyncpg.PostgresError, *_UNAVAILABLE):
                connection = await self._connect(command_timeout=CONNECT_SECONDS)
                try:
                    await connection.add_listener(_CHANNEL, lambda _, __, ___, topic: listener(str(topic)))
                    while True:
                        self._set_clock(await connection.fetchval(_CLOCK))
                        heard.set()
                        await asyncio.sleep(2)
                finally:
                    connection.terminate()
            heard.set()
            await asyncio.sleep(1)

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])
        self._quick.close()
        self._pool.terminate()


async def _nothing_to_reset(_: object) -> None:
    """Session state never changes after connecting, and the default reset is a round trip for every transaction."""
