"""What crawlers asked for, written in batches so that a hit writes nothing."""

import random
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec

from truepage.config.values import Device
from truepage.core import schedule
from truepage.store.database import as_json, id_list
from truepage.store.session import Session

# The wait for a render is no sign that the page was wanted after it.
_WAITED = frozenset({"render", "failed", "late"})
_FLOOD, _LOT = 2000, 16

WANTED = "wanted"
"""As a detail: the copy would have answered for another spelling, had it been fresh."""

Answer = tuple[str, Device, float, float, str, str]
"""A URL's id, the device, when the copy was read and confirmed (0 for none), the detail or fallback, and the bot."""


class Seen(msgspec.Struct, gc=False):
    times: int
    first_at: float
    last_at: float


class WrongServes(NamedTuple):
    detector: str
    field: str
    serves: int


async def note(session: Session, answers: Mapping[Answer, Seen], *, probing: bool) -> list[WrongServes]:
    """Returns the serves of copies that have been found wrong since they were served."""
    crawls: Counter[str] = Counter()
    serves: Counter[tuple[str, Device, float]] = Counter()
    stale, expiring = {}, set()
    for (url_id, device, read_at, confirmed_at, detail, _), seen in answers.items():
        right_at, times = max(read_at, confirmed_at), seen.times
        if detail not in _WAITED:
            crawls[url_id] += times
        if right_at and (probing or detail == "negative") and detail != WANTED:
            serves[url_id, device, right_at] += times
        if detail in ("stale", WANTED):
            stale[url_id, device] = right_at
        elif detail in ("brief", "raw", "negative"):
            expiring.add(url_id)
    await _note_crawls(session, _thinned(crawls, {url_id for url_id, _ in stale}))
    await _hasten(session, stale)
    await session.flush()
    if expiring:
        await session.sql.rows("note_expiring_asked", ids=id_list(sorted(expiring)), now=session.now)
    if not serves:
        return []
    counted = as_json([(*copy, times) for copy, times in sorted(serves.items())])
    await session.sql.rows("note_serves", serves=counted)
    return [WrongServes(*row) for row in await session.sql.rows("late_wrong_serves", serves=counted)]


def _thinned(crawls: Mapping[str, int], exact: Collection[str]) -> Mapping[str, int]:
    """In a flood, a page that is seldom crawled is counted by lot, and right on average: each count costs a write."""
    if len(crawls) < _FLOOD:
        return crawls
    drawn = {url_id: max(times, _LOT) for url_id, times in crawls.items() if random.random() * _LOT < times}
    return drawn | {url_id: crawls[url_id] for url_id in exact if url_id in crawls}


async def _note_crawls(session: Session, crawls: Mapping[str, int]) -> None:
    counted = as_json(sorted(crawls.items()))
    await session.sql.rows("note_crawls", crawls=counted, now=session.now)
    # Putting a page back works out its place again, now that it has been asked for.
    for page in await session.existing(url_id for (url_id,) in await session.sql.rows("left_out", crawls=counted)):
        session.put(page)


async def _hasten(session: Session, stale: Mapping[tuple[str, Device], float]) -> None:
    for page in await session.existing(url_id for url_id, _ in stale):
        for device, copy in page.copies.items():
            # A newer render may have replaced the stale copy since.
            if page.target and device in page.target.turns and stale.get((page.id, device), 0) >= copy.read_at:
                session.put(schedule.hasten(session.current(page.id), device, session.now))
