"""Remembers what crawlers were given, and writes it in batches."""

import asyncio
import contextlib
from collections import defaultdict
from functools import partial
from itertools import islice

from truepage.core.pages import Copy
from truepage.core.routes import CurrentRouter
from truepage.metrics.declared import WRONG_SERVES
from truepage.serve.visit import Visit
from truepage.store import demand
from truepage.store.database import StoreUnavailable
from truepage.store.store import Store

_EVERY = 2.0
_MOST_ENTRIES = 200_000
_PER_TRANSACTION = 10_000


class Tally:
    """No page is right or wrong by these counts, so a batch that the store refuses is dropped."""

    def __init__(self, store: Store, router: CurrentRouter) -> None:
        self._store = store
        self._router = router
        self._answers: defaultdict[demand.Answer, int] = defaultdict(int)

    def add(self, visit: Visit, url_id: str, copy: Copy | None, detail: str) -> None:
        if len(self._answers) < _MOST_ENTRIES:
            read_at, confirmed_at = (copy.read_at, copy.confirmed_at) if copy else (0, 0)
            self._answers[url_id, visit.device, read_at, confirmed_at, detail, visit.bot] += 1

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_EVERY)
            await self.flush()

    async def flush(self) -> None:
        entries, self._answers = iter(self._answers.items()), defaultdict(int)
        with contextlib.suppress(StoreUnavailable):
            while batch := dict(islice(entries, _PER_TRANSACTION)):
                note = partial(demand.note, answers=batch, probing=bool(self._router().rules))
                for detector, field, serves in await self._store.write(note):
                    WRONG_SERVES.add(detector, field, amount=serves)
