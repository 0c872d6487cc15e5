"""Remembers what crawlers asked for, and writes it in batches."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from itertools import islice
from typing import TypeVar

from truepage.config.values import Device
from truepage.store import demand
from truepage.store.database import StoreUnavailable
from truepage.store.session import BATCH, Session
from truepage.store.store import Store

K = TypeVar("K")
V = TypeVar("V")

_EVERY = 2.0
_MOST_URLS = 200_000


class Tally:
    """These counts only order the queue and the evictions, so a batch that the store refuses is dropped."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._crawls: defaultdict[str, int] = defaultdict(int)
        self._stale: dict[tuple[str, Device], float] = {}
        self._expiring: dict[str, None] = {}

    def crawled(self, url_id: str) -> None:
        if len(self._crawls) < _MOST_URLS:
            self._crawls[url_id] += 1

    def served_stale(self, url_id: str, device: Device, read_at: float) -> None:
        if len(self._stale) < _MOST_URLS:
            self._stale[url_id, device] = read_at

    def served_expiring(self, url_id: str) -> None:
        if len(self._expiring) < _MOST_URLS:
            self._expiring[url_id] = None

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_EVERY)
            await self.flush()

    async def flush(self) -> None:
        crawls, stale, expiring = self._crawls, self._stale, self._expiring
        self._crawls, self._stale, self._expiring = defaultdict(int), {}, {}
        with contextlib.suppress(StoreUnavailable):
            await self._write(demand.note_crawls, crawls, 20 * BATCH)
            await self._write(demand.note_expiring, expiring, 20 * BATCH)
            await self._write(demand.note_stale, stale, BATCH)

    async def _write(
        self, note: Callable[[Session, Mapping[K, V]], Awaitable[None]], seen: Mapping[K, V], size: int
    ) -> None:
        entries = iter(seen.items())
        while batch := dict(islice(entries, size)):
            await self._store.write(partial(_with, note, batch))


def _with(note: Callable[[Session, V], Awaitable[None]], batch: V, session: Session) -> Awaitable[None]:
    return note(session, batch)
