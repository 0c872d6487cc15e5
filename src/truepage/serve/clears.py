"""A serving process's part in clearing the cache: it walks a clear, and serves nothing that one has yet to reach."""

import asyncio
import contextlib
from functools import partial

from truepage.config.values import Device
from truepage.core.clearing import Pattern
from truepage.core.pages import Copy
from truepage.core.routes import Address
from truepage.observe import clears
from truepage.observe.clears import Clear
from truepage.serve.errands import Errands
from truepage.store.database import StoreUnavailable
from truepage.store.store import Store

_LOOK_EVERY = 1.0
_ABANDONED_AFTER = 10.0
_REST = 0.01
"""Between batches, so that other writers get their turn."""


class Clears:
    def __init__(self, store: Store) -> None:
        self.running: tuple[Clear, Pattern] | None = None
        self._store = store
        self._walks = Errands(2)

    async def run(self) -> None:
        while True:
            with contextlib.suppress(StoreUnavailable):
                clear = await self.look()
                if clear and self._store.now() - clear.moved_at > _ABANDONED_AFTER:
                    self._walks.start(clear.at, partial(self._walk, clear))
            await asyncio.sleep(_LOOK_EVERY)

    async def look(self) -> Clear | None:
        clear = await clears.running(self._store)
        self.running = (clear, Pattern(clear.query)) if clear else None
        return clear

    async def one(self, address: Address) -> None:
        await self._store.write(partial(clears.pages, ids=[address.id]))

    async def matching(self, query: str) -> bool:
        """Returns once the clear has ended, or every process has had time to see it. False if another is running."""
        clear = await self._store.write(partial(clears.begin, query=query))
        if clear:
            self.running = clear, Pattern(query)
            walk = self._walks.start(clear.at, partial(self._walk, clear))
            await asyncio.wait([walk or asyncio.Future[None]()], timeout=2 * _LOOK_EVERY)
        return clear is not None

    async def hurry(self, address: Address, device: Device) -> None:
        """Clears a page that a crawler asks for before the walk gets there."""
        assert self.running
        clear, pattern = self.running
        hit = await self._store.hit(address, device) if pattern.matches(address.key) else None
        if hit and hit[0].read_at <= clear.at and hit[0].wrong_at is None:
            await self._store.write(partial(clears.pages, ids=[address.id], at=clear.at))

    def may_take(self, copy: Copy) -> bool:
        """For a copy whose key isn't at hand."""
        return bool(self.running and copy.read_at <= self.running[0].at)

    async def _walk(self, clear: Clear) -> None:
        while moved := await clears.advance(self._store, clear):
            clear = moved
            await asyncio.sleep(_REST)
        await self.look()
