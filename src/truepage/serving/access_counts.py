"""Counts what crawlers were given in memory, and writes the counts in batches, so that a hit writes nothing."""

import asyncio
import contextlib
import random
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import partial
from itertools import islice
from operator import attrgetter

import msgspec

from truepage.config.values import Device
from truepage.db import disk_space, rate_limits, wrong_serves
from truepage.db.database import StoreUnavailable
from truepage.db.json_values import as_json, id_list
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.db.wrong_serves import Served
from truepage.metrics.declared import TIMELINE_SKIPPED, WRONG_SERVES
from truepage.model import schedule
from truepage.model.copy import Copy
from truepage.model.routes import CurrentRouter
from truepage.serving import fetches
from truepage.serving.request import CrawlerRequest

WANTED = "wanted"
"""As a detail, this says that the copy would have answered for another of the product's URLs, had it been fresh."""
BORROWED = "borrowed"
"""As a detail, this says that the URL was answered with the copy of its product's current URL."""
_EVERY, _EVERY_IN_A_FLOOD = 1.0, 20.0
_FLOOD_A_SECOND = 1000
_FLOOD_OF_URLS, _SAMPLE_ONE_IN = 2000, 16
_MOST_ENTRIES = 200_000
_PER_TRANSACTION = 10_000
_MOST_IN_THE_TIMELINE = 400
# A crawler that waited for a render is no sign that the page was wanted after that render.
_WAITED = frozenset({"render", "failed", "late"})
Access = tuple[str, Device, float, float, str, str]
"""A URL's id, the device, when the copy was read and confirmed (0 for none), the detail or fallback, and the bot."""


class Seen(msgspec.Struct, gc=False):
    times: int
    first_at: float
    last_at: float
    body: str | None = None


class AccessCounter:
    """The bound on wrong serves rests on these counts, so a batch that the store refuses is kept for the next try."""

    def __init__(self, store: Store, router: CurrentRouter) -> None:
        self._store = store
        self._router = router
        self._accesses: dict[Access, Seen] = {}
        self._lately = 0
        self._flushing: asyncio.Task[None] | None = None

    def add(self, request: CrawlerRequest, url_id: str, copy: Copy | None, detail: str) -> None:
        read_at, confirmed_at = (copy.read_at, copy.trust.confirmed_at) if copy else (0, 0)
        access, now = (url_id, request.device, read_at, confirmed_at, detail, request.bot), self._store.now()
        self._lately += 1
        if seen := self._accesses.get(access):
            seen.times += 1
            seen.last_at = now
        elif len(self._accesses) < _MOST_ENTRIES:
            self._accesses[access] = Seen(1, now, now, copy.body if copy else None)
        elif copy and detail not in (WANTED, BORROWED):
            # Nothing will tell whether this copy was right.
            WRONG_SERVES.add("overflow", "unknown")
        if detail == "entity":
            self.add(request, request.address.id, copy, BORROWED)

    async def run(self) -> None:
        """In a flood it writes less often, since a row costs the same however many serves it adds."""
        waited = 0.0
        while True:
            await asyncio.sleep(_EVERY)
            waited, lately, self._lately = waited + _EVERY, self._lately, 0
            if lately < _FLOOD_A_SECOND or waited >= _EVERY_IN_A_FLOOD or len(self._accesses) > _MOST_ENTRIES / 2:
                waited = 0
                self._flushing = asyncio.create_task(self.flush())
                await asyncio.shield(self._flushing)

    async def finish(self) -> None:
        """Call this once `run` is cancelled. A flush that is under way holds counts that no other can write."""
        if self._flushing and not self._flushing.done():
            await self._flushing
        await self.flush()

    async def flush(self) -> None:
        accesses, self._accesses = self._accesses, {}
        # In the order of their ids, the transactions each touch a part of every index, and not all of it.
        entries = iter(sorted(accesses.items(), key=lambda entry: entry[0][0]))
        with contextlib.suppress(StoreUnavailable):
            while batch := dict(islice(entries, _PER_TRANSACTION)):
                try:
                    await self._store.write(partial(store_counts, accesses=batch))
                except StoreUnavailable:
                    self._keep(batch | dict(entries))
                    raise
            if self._router().settings.timeline.max_events and accesses:
                await self._store.write(partial(store_history, sample=_sample(accesses), fetched=_by_bot(accesses)))

    def _keep(self, unwritten: dict[Access, Seen]) -> None:
        for access, seen in unwritten.items():
            if later := self._accesses.get(access):
                seen.times, seen.last_at = seen.times + later.times, later.last_at
        self._accesses |= unwritten


def _by_bot(accesses: Mapping[Access, Seen]) -> dict[tuple[str, str], int]:
    fetched = defaultdict[tuple[str, str], int](int)
    for (url_id, _, _, _, detail, bot), seen in accesses.items():
        if detail not in (WANTED, BORROWED):
            fetched[url_id, bot] += seen.times
    return fetched


def _sample(accesses: dict[Access, Seen]) -> dict[Access, Seen]:
    if len(accesses) <= _MOST_IN_THE_TIMELINE:
        return accesses
    sample = {access: accesses[access] for access in random.sample(list(accesses), _MOST_IN_THE_TIMELINE)}
    TIMELINE_SKIPPED.add(amount=_times(accesses) - _times(sample))
    return sample


def _times(accesses: Mapping[Access, Seen]) -> int:
    return sum(map(attrgetter("times"), accesses.values()))


async def store_counts(session: Session, accesses: Mapping[Access, Seen]) -> None:
    crawls, waited = defaultdict[str, int](int), defaultdict[str, int](int)
    serves: list[Served] = []
    stale, expiring = {}, set()
    for (url_id, device, read_at, confirmed_at, detail, _), seen in accesses.items():
        if detail == BORROWED:
            continue
        (waited if detail in _WAITED else crawls)[url_id] += seen.times
        if read_at and detail != WANTED:
            serves.append(Served(url_id, device, read_at, confirmed_at, seen.last_at, seen.times))
        if detail in ("stale", WANTED):
            stale[url_id, device] = max(read_at, confirmed_at)
        elif detail in ("brief", "raw", "negative"):
            expiring.add(url_id)
    await _store_crawls(session, _thinned(crawls, {url_id for url_id, _ in stale}), waited)
    await _prioritise(session, stale)
    await session.flush()
    if expiring:
        await session.sql.rows("note_expiring_asked", ids=id_list(sorted(expiring)), now=session.now)
    await wrong_serves.note(session, serves)


def _thinned(crawls: Mapping[str, int], exact: Collection[str]) -> Mapping[str, int]:
    """Each count costs a write. So in a flood, pages that are seldom crawled are sampled, and right on average."""
    if len(crawls) < _FLOOD_OF_URLS:
        return crawls
    drawn = {
        name: max(times, _SAMPLE_ONE_IN) for name, times in crawls.items() if random.random() * _SAMPLE_ONE_IN < times
    }
    return drawn | {url_id: crawls[url_id] for url_id in exact if url_id in crawls}


async def _store_crawls(session: Session, crawls: Mapping[str, int], waited: Mapping[str, int]) -> None:
    """One statement locks the targets in the order of their ids, as every other transaction does."""
    ids = sorted(crawls.keys() | waited.keys())
    counted = [(url_id, crawls.get(url_id, 0), waited.get(url_id, 0)) for url_id in ids]
    await session.sql.rows("note_crawls", crawls=as_json(counted), now=session.now)
    # Putting a page back works out its place in the queue again, now that it has been asked for.
    for page in await session.selected("left_out", ids=id_list(sorted(crawls))):
        session.put(page)


async def _prioritise(session: Session, stale: Mapping[tuple[str, Device], float]) -> None:
    for page in await session.existing(url_id for url_id, _ in stale):
        for device, copy in page.copies.items():
            # A newer render may have replaced the stale copy since.
            if page.has_job(device) and stale.get((page.id, device), 0) >= copy.read_at:
                session.put(schedule.prioritise(session.current(page.id), device, session.now))


async def store_history(
    session: Session, sample: Mapping[Access, Seen], fetched: Mapping[tuple[str, str], int]
) -> None:
    await store_in_timeline(session, sample)
    if not await disk_space.is_full(session):
        await fetches.add(session, fetched)


async def store_in_timeline(session: Session, accesses: Mapping[Access, Seen]) -> None:
    if await disk_space.is_full(session):
        return
    rows = [
        (*access, *msgspec.structs.astuple(seen)) for access, seen in sorted(accesses.items()) if WANTED not in access
    ]
    writes = await session.column(int, "add_serves", answers=as_json(rows), hour=rate_limits.hour(session.now))
    session.count("serves", writes.count(1))
