"""Writes that outlast an outage, for what was learned from the origin and would otherwise be lost."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from truepage.store.database import StoreUnavailable, T
from truepage.store.session import Session
from truepage.store.store import Store

_PAUSE = 0.25


async def insist(store: Store, work: Callable[[Session], Awaitable[T]]) -> T:
    """`work` must be harmless twice, since a commit can succeed unheard. The caller bounds how many wait here."""
    while True:
        with contextlib.suppress(StoreUnavailable):
            return await store.write(work)
        await asyncio.sleep(_PAUSE)
