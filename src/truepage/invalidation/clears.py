"""A cache clear walks every copy, and deletes those that match its pattern.

It keeps its place in the store, so that any process can finish it. No process serves a copy that it has yet to reach.
"""

import asyncio
import contextlib
from collections.abc import Sequence
from functools import partial

import msgspec

from truepage.background import BackgroundTasks
from truepage.db import nodes
from truepage.db.database import StoreUnavailable
from truepage.db.json_values import as_json
from truepage.db.lookups import LookUp
from truepage.db.session import BATCH, Session
from truepage.db.store import Store
from truepage.invalidation.url_pattern import UrlPattern
from truepage.model.findings import Cleared
from truepage.model.job import Lease
from truepage.model.routes import Address
from truepage.model.structs import replace

_NAME = "cache clear"
_SCANNED = 2000
_LEASE = 10.0
_LOOK_EVERY = 1.0
_REST = 0.01
"""A pause between batches gives other writers their turn."""


class Clear(Lease, frozen=True, kw_only=True):
    query: str
    at: float
    after: str = ""
    """The last id that the walk has passed."""
    until: float = msgspec.field(default=0, name="moved_at")


class ClearRunner:
    """A serving process's part in clears."""

    def __init__(self, store: Store) -> None:
        self.running: tuple[float, UrlPattern] | None = None
        """The time and the pattern of the clear that is running."""
        self._store = store
        self._walks = BackgroundTasks(2)

    async def run(self) -> None:
        while True:
            with contextlib.suppress(StoreUnavailable):
                if (clear := await self.look()) and clear.has_lapsed(self._store.now()):
                    self._walks.start(clear.at, partial(self._walk, clear))
            await asyncio.sleep(_LOOK_EVERY)

    async def look(self) -> Clear | None:
        clear = await running(self._store.look_up)
        self.running = (clear.at, UrlPattern(clear.query)) if clear else None
        return clear

    async def one(self, address: Address, at: float | None = None) -> None:
        await self._store.write(partial(clear_pages, ids=[address.id], at=at))

    async def matching(self, query: str) -> bool:
        """Returns once the clear has ended, or every process has had time to see it. False if another is running."""
        if clear := await self._store.write(partial(begin, query=query)):
            self.running = clear.at, UrlPattern(query)
            walk = self._walks.start(clear.at, partial(self._walk, clear))
            await asyncio.wait([walk or asyncio.Future[None]()], timeout=2 * _LOOK_EVERY)
        return clear is not None

    async def _walk(self, clear: Clear) -> None:
        while moved := await advance(self._store, clear):
            clear = moved
            await asyncio.sleep(_REST)
        await self.look()


async def running(look_up: LookUp) -> Clear | None:
    return next((_decode(stored) for _, stored in await look_up("named_values", _NAME)), None)


async def begin(session: Session, query: str) -> Clear | None:
    """Returns None while another clear is running."""
    if await session.locked_meta(_NAME):
        return None
    # A render under way could be stored behind the walk.
    pattern = UrlPattern(query)
    await clear_pages(session, [page.id for page in await session.selected("leased_ids") if pattern.matches(page.key)])
    clear = Clear(query=query, at=session.now, until=session.now + _LEASE)
    await session.set_meta(_NAME, as_json(clear))
    return clear


async def advance(store: Store, clear: Clear) -> Clear | None:
    """Clears one batch. Returns None at the end, or if another process has moved the walk on."""
    pattern = UrlPattern(clear.query)

    async def scan(session: Session) -> tuple[list[str], str]:
        rows = await session.fetch(tuple[str, str], "copy_keys_after", after=clear.after, limit=_SCANNED)
        ids = [url_id for url_id, key in dict(rows).items() if pattern.matches(key)]
        if len(ids) > BATCH:
            return ids[:BATCH], ids[BATCH - 1]
        return ids, rows[-1][0] if len(rows) == _SCANNED else ""

    ids, after = await store.read(scan)

    async def write(session: Session) -> Clear | None:
        if _decode(await session.locked_meta(_NAME)) != clear:
            return None
        await clear_pages(session, ids, clear.at)
        moved = replace(clear, after=after, until=session.now + _LEASE) if after else None
        await session.set_meta(_NAME, as_json(moved) if moved else "")
        return moved

    return await store.write(write)


async def clear_pages(session: Session, ids: Sequence[str], at: float | None = None) -> None:
    """Clears what was read by `at`, or by now."""
    if at is None:
        await nodes.outdate_scripts(session)
    for page in await session.existing(ids):
        session.apply(page, Cleared(at=session.now if at is None else at))


def _decode(stored: str) -> Clear | None:
    return msgspec.json.decode(stored, type=Clear) if stored else None
