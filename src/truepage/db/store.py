"""Runs transactions, each at a time that never goes back, and wakes whoever waits for what they commit."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Self

import structlog

from truepage.config.values import is_postgres
from truepage.db import disk_space
from truepage.db.clock import SteadyClock
from truepage.db.database import Clock, Connection, Database, DiskFull, StoreUnavailable, T
from truepage.db.lookups import Lookups
from truepage.db.queries import migrate as run_migrations
from truepage.db.session import BATCH, Session
from truepage.model.page import Page

log = structlog.get_logger()
_RETRY_PAUSE = 0.25


class Signal(asyncio.Event):
    async def sleep(self, seconds: float) -> None:
        """Returns when the signal is set, or after so many seconds."""
        timer = asyncio.get_running_loop().call_later(max(0, seconds), self.set)
        try:
            await self.wait()
        finally:
            timer.cancel()
        self.clear()


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._clock = SteadyClock(database.now)
        self.lookups = Lookups(database)
        self._subscribers: defaultdict[str, set[Signal]] = defaultdict(set)
        self._refused_elsewhere = False
        self.refused_writes = 0
        """How many writes this process is retrying. Any of them may be the one that marks a copy wrong."""
        self.on_refusal: Callable[[], None] = lambda: None
        self.now = self._clock.now
        self.look_up, self.hit = self.lookups.read, self.lookups.hit
        self.body, self.bodies = self.lookups.body, self.lookups.bodies

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, location: str, clock: Clock | None = None, *, migrate: bool = True) -> AsyncIterator[Self]:
        """`clock` replaces the store's own, for simulations. Only a node that is starting migrates."""
        database: Database
        if is_postgres(location):
            from truepage.db.postgres import Postgres

            database = await Postgres(location, clock).open()
        else:
            from truepage.db.sqlite import Sqlite

            database = Sqlite(Path(location), clock)
        try:
            if migrate:
                await database.write(run_migrations)
            store = cls(database)
            await database.listen(store._wake)
            yield store
        finally:
            await database.close()

    async def sleep_until(self, instant: float) -> None:
        await asyncio.sleep(instant - self.now())

    async def is_made(self) -> bool:
        return await self._database.read(lambda sql: sql.version()) > 0

    async def read(self, work: Callable[[Session], Awaitable[T]]) -> T:
        async def in_session(sql: Connection) -> T:
            await self._clock.correct(sql, writing=False)
            return await work(Session(sql, locking=False))

        return await self._database.read(in_session)

    async def write(self, work: Callable[[Session], Awaitable[T]]) -> T:
        """Commits all of `work` or none of it. The work may run twice, and on another thread."""
        try:
            return await self._write(work)
        except DiskFull:
            # A dump may have the reserve locked. The store is full all the same.
            with contextlib.suppress(StoreUnavailable):
                await self._database.write(lambda sql: sql.release_reserve())
            await self._write(disk_space.mark_full)
            return await self._write(work)

    async def _write(self, work: Callable[[Session], Awaitable[T]]) -> T:
        async def in_session(sql: Connection) -> tuple[Session, T]:
            await self._clock.correct(sql, writing=True)
            session = Session(sql, locking=True)
            result = await work(session)
            await session.finish()
            return session, result

        session, result = await self._database.write(in_session)
        for call in session.on_commit:
            call()
        return result

    async def write_with_retry(self, work: Callable[[Session], Awaitable[T]]) -> T:
        """Retries until the store takes the write, and serves no copy meanwhile. The caller bounds how many wait here.

        The work must be harmless when it runs twice, since a commit can succeed without our hearing of it.
        """
        try:
            return await self.write(work)
        except StoreUnavailable as error:
            if not self.refused_writes:
                log.error("the store refused a write; no copy is served here until it is taken", error=str(error))
            self._count_refusal(+1)
        try:
            while True:
                await asyncio.sleep(_RETRY_PAUSE)
                with contextlib.suppress(StoreUnavailable):
                    result = await self.write(work)
                    if self.refused_writes == 1:
                        log.info("the store takes writes again")
                    return result
        finally:
            self._count_refusal(-1)

    def set_refused_elsewhere(self, refused: bool) -> None:
        """Tells a serving process whether its node, which makes the sweeps, is retrying a write."""
        self._refused_elsewhere = refused
        self._count_refusal(0)

    @property
    def refuses_writes(self) -> bool:
        return self.lookups.writes_are_refused

    def _count_refusal(self, change: int) -> None:
        self.refused_writes += change
        self.lookups.writes_are_refused = self.refused_writes > 0 or self._refused_elsewhere
        self.on_refusal()

    async def rewrite_targets(self, change: Callable[[Page, float], Page]) -> int:
        """Passes every target through `change`, a batch in each transaction. Returns how many it changed."""

        async def batch(session: Session) -> tuple[str, int]:
            ids, changed = await session.column(str, "target_ids_after", after=after, limit=BATCH), 0
            for page in await session.existing(ids):
                if page.target and (rewritten := change(page, session.now)) != page:
                    session.put(rewritten)
                    changed += 1
            return (ids[-1] if ids else ""), changed

        after, total = "", 0
        while True:
            after, changed = await self.write(batch)
            total += changed
            if not after:
                return total

    @contextlib.contextmanager
    def subscribe(self, topic: str) -> Iterator[Signal]:
        """Subscribe before looking at the store, so that nothing which is notified after the look is missed."""
        signal = Signal()
        self._subscribers[topic].add(signal)
        try:
            yield signal
        finally:
            self._subscribers[topic].discard(signal)
            if not self._subscribers[topic]:
                del self._subscribers[topic]

    def _wake(self, topic: str) -> None:
        for signal in self._subscribers.get(topic, ()):
            signal.set()
