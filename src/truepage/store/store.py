"""The door to the store: opening and migrating it, transactions, the hit's one query, and wake-ups."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

from truepage.config.values import Device
from truepage.core.pages import Copy, Page
from truepage.core.routes import Address
from truepage.core.standing import Invalidated
from truepage.errors import UserError
from truepage.store import invalidations, room
from truepage.store.arrears import Arrears
from truepage.store.body_cache import BodyCache
from truepage.store.clock import SteadyClock
from truepage.store.database import Clock, Connection, Database, DiskFull, Row, StoreUnavailable, T
from truepage.store.lookups import LookUp, Lookups
from truepage.store.queries import migrations
from truepage.store.session import BATCH, Session

Hit = tuple[Copy, Invalidated, bytes | None]
"""A copy without its record, the invalidations that cover it, and its gzipped body."""


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._sleepers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self.look_up: LookUp = Lookups(database).together
        self._clock = SteadyClock(database.now)
        self.now = self._clock.now
        self.bodies = BodyCache()
        self.arrears = Arrears()

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, location: str, clock: Clock | None = None, *, migrate: bool = True) -> AsyncIterator[Self]:
        """`clock` replaces the store's own, for simulations. Only a starting node migrates."""
        database: Database
        if "://" in location:
            from truepage.store.postgres import Postgres

            database = await Postgres(location, clock).open()
        else:
            from truepage.store.sqlite import Sqlite

            database = Sqlite(Path(location), clock)
        try:
            if migrate:
                await database.write(_migrate)
            store = cls(database)
            await database.listen(store._wake)
            yield store
        finally:
            await database.close()

    async def write(self, work: Callable[[Session], Awaitable[T]]) -> T:
        """All of `work` or none. It may run twice and on another thread, so it returns what it did and logs nothing."""
        try:
            return await self._write(work)
        except DiskFull:
            # A dump may have the reserve locked. The store is full all the same.
            with contextlib.suppress(StoreUnavailable):
                await self._database.write(lambda sql: sql.release_reserve())
            await self._write(room.mark_full)
            return await self._write(work)

    async def insist(self, work: Callable[[Session], Awaitable[T]]) -> T:
        """Outlasts an outage, during which no copy is served. The caller bounds how many wait here.

        `work` must be harmless twice, since a commit can succeed unheard.
        """
        return await self.arrears.insist(lambda: self.write(work))

    async def _write(self, work: Callable[[Session], Awaitable[T]]) -> T:
        async def in_session(sql: Connection) -> T:
            await self._clock.correct(sql, writing=True)
            session = Session(sql, locking=True)
            result = await work(session)
            await session.finish()
            return result

        return await self._database.write(in_session)

    async def read(self, work: Callable[[Session], Awaitable[T]]) -> T:
        async def in_session(sql: Connection) -> T:
            await self._clock.correct(sql, writing=False)
            return await work(Session(sql, locking=False))

        return await self._database.read(in_session)

    async def hit(self, address: Address, device: Device) -> Hit | None:
        if self.arrears.own or self.arrears.of_the_node:
            raise StoreUnavailable("the store refuses writes, so a copy may be wrong and not yet marked")
        if not (rows := await self.look_up("hits", device, address.id, "")):
            return None
        copy, invalidated = Copy(*rows[0][3:]), invalidations.covering(rows[0][1], address, rows[0][2])
        if not copy.body or copy.wrong_at is not None:
            return copy, invalidated, None
        if body := self.bodies.get(copy.body) or await self.body(copy.body):
            return copy, invalidated, body
        return await self.hit(address, device)  # It was replaced between the two reads.

    async def body(self, body_hash: str) -> bytes | None:
        if (body := self.bodies.get(body_hash)) is None:
            for (body,) in await self._database.quick("body", {"hash": body_hash}):
                self.bodies.put(body_hash, body)
        return body

    async def is_made(self) -> bool:
        return await self._database.read(lambda sql: sql.version()) > 0

    async def quick(self, query: str, /, **parameters: object) -> Sequence[Row]:
        """One indexed read outside any transaction, which never waits for a lock."""
        return await self._database.quick(query, parameters)

    async def rewrite_targets(self, change: Callable[[Page, float], Page]) -> int:
        """Passes every target through `change`, a batch at a time. Returns how many it changed."""

        async def batch(session: Session) -> tuple[str, int]:
            ids = [url_id for (url_id,) in await session.sql.rows("target_ids_after", after=after, limit=BATCH)]
            changed = 0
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
    def alarm(self, topic: str) -> Iterator["Alarm"]:
        """Set it before looking at the store, so that nothing announced after the look is missed."""
        alarm = Alarm()
        self._sleepers[topic].add(alarm)
        try:
            yield alarm
        finally:
            self._sleepers[topic].discard(alarm)
            if not self._sleepers[topic]:
                del self._sleepers[topic]

    def _wake(self, topic: str) -> None:
        for alarm in self._sleepers.get(topic, ()):
            alarm.set()


class Alarm(asyncio.Event):
    async def sleep(self, seconds: float) -> None:
        """Until it rings, or for so long."""
        timer = asyncio.get_running_loop().call_later(max(0, seconds), self.set)
        try:
            await self.wait()
        finally:
            timer.cancel()
        self.clear()


async def _migrate(sql: Connection) -> None:
    known, version = migrations(sql.dialect), await sql.version()
    if version > len(known):
        raise UserError(
            f"the store is of format {version}, and this release reads up to {len(known)}; upgrade truepage"
        )
    if version == 0:
        await sql.script("CREATE TABLE migrations (version INTEGER PRIMARY KEY)")
    for number, script in enumerate(known[version:], version + 1):
        await sql.script(f"{script}\nINSERT INTO migrations VALUES ({number});")
