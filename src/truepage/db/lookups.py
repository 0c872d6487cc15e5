"""Makes the reads for a crawler's answer. Those that arrive together share a statement, which costs more than a row.

A look-up's query takes `:asked`, a JSON object with an entry for each key, and begins each row with that key.
"""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Sequence
from functools import cached_property
from typing import Protocol

from truepage.config.values import Device
from truepage.db.database import Database, StoreUnavailable, Values
from truepage.db.json_values import as_json
from truepage.db.rows import HitRow
from truepage.db.session import decode_covers
from truepage.model.copy import CheckStatus, Copy, Trust
from truepage.model.freshness import NOT_INVALIDATED, Hit, InvalidationTimes, invalidation_times
from truepage.model.routes import Address
from truepage.model.serve_tally import ServeTally

_Waiting = list[tuple[str, str, asyncio.Future[Sequence[Values]]]]


class LookUp(Protocol):
    def __call__(self, query: str, key: str, value: str = "", device: str = "") -> Awaitable[Sequence[Values]]: ...


class BodyCache:
    """Keeps bodies in a serving process. They are named by their content, so none is ever out of date.

    The oldest goes first. An order of use would cost every hit, and save a busy page only one read in each turnover.
    """

    def __init__(self, capacity: int = 0) -> None:
        self.capacity = capacity
        self._bodies: OrderedDict[str, bytes] = OrderedDict()
        self._bytes = 0
        self.get = self._bodies.get

    def put(self, body_hash: str, body: bytes) -> None:
        if body_hash not in self._bodies:
            self._bodies[body_hash] = body
            self._bytes += len(body)
        while self._bytes > self.capacity:
            self._bytes -= len(self._bodies.popitem(last=False)[1])


class Lookups:
    def __init__(self, database: Database) -> None:
        self.bodies = BodyCache()
        self.writes_are_refused = False
        self._database = database
        self._waiting: dict[tuple[str, str], _Waiting] = {}
        self._readers: set[asyncio.Task[None]] = set()

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    async def hit(self, address: Address, device: Device) -> Hit | None:
        if self.writes_are_refused:
            raise StoreUnavailable("the store refuses writes, so a copy may be wrong and not yet marked")
        if not (rows := await self.read("hits", address.id, "", device)):
            return None
        row = HitRow(*rows[0])
        copy, invalidated = served_copy(row), invalidated_at(row, address)
        if not row.body or row.wrong_at is not None:
            return Hit(copy, invalidated)
        if body := self.bodies.get(row.body) or await self.body(row.body):
            return Hit(copy, invalidated, body)
        return await self.hit(address, device)  # The copy was replaced between the two reads.

    async def body(self, body_hash: str) -> bytes | None:
        if (body := self.bodies.get(body_hash)) is None:
            for _, body in await self.read("bodies", body_hash):
                self.bodies.put(body_hash, body)
        return body

    def read(self, query: str, key: str, value: str = "", device: str = "") -> Awaitable[Sequence[Values]]:
        """The statement is sent after this call, so it sees every change that was committed before."""
        if (waiting := self._waiting.get((query, device))) is None:
            waiting = self._waiting[query, device] = []
            self._readers.add(task := asyncio.create_task(self._read_until_idle(query, device)))
            task.add_done_callback(self._readers.discard)
        rows: asyncio.Future[Sequence[Values]] = self._loop.create_future()
        waiting.append((key, value, rows))
        return rows

    async def _read_until_idle(self, query: str, device: str) -> None:
        """Reads that arrive while one statement is under way all go into the next."""
        try:
            while batch := self._waiting[query, device]:
                self._waiting[query, device] = []
                await self._answer(query, device, batch)
        finally:
            del self._waiting[query, device]

    async def _answer(self, query: str, device: str, batch: _Waiting) -> None:
        found = defaultdict(list)
        try:
            asked = as_json({key: value for key, value, _ in batch})
            for row in await self._database.quick(query, {"asked": asked, "device": device}):
                found[row[0]].append(row)
        except Exception as error:
            for _, _, rows in batch:
                if not rows.done():
                    rows.set_exception(error)
            return
        for key, _, rows in batch:
            if not rows.done():
                rows.set_result(found[key])


def served_copy(row: HitRow) -> Copy:
    return Copy(
        row.kind,
        row.status,
        row.headers,
        row.body,
        row.read_at,
        row.route,
        row.expires_at,
        Trust(row.wrong_at, row.confirmed_at, row.verified_at, (), row.outdated_at, row.renewed_at),
        CheckStatus(row.checked_at, row.check_after, row.check_state, fully_checked_at=row.fully_checked_at),
        change_gap=row.change_gap,
        modified_at=row.last_modified(),
        tally=ServeTally(row.serves),
    )


def invalidated_at(row: HitRow, address: Address) -> InvalidationTimes:
    if not row.invalidations:
        return NOT_INVALIDATED
    return invalidation_times(decode_covers(row.invalidations), address, row.route)
