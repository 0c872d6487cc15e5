"""Goes round all pages, a batch at a time, and keeps their findings and the counts up to date.

A page's findings also change when other pages do, and their order changes with every crawl. So they are worked out
again in each round, which costs a render and a hit nothing. The place in the round is stored, so any node can go on.
"""

import time
from collections import Counter
from functools import partial
from typing import NamedTuple

import msgspec

from truepage.audit import batch as batches
from truepage.audit import sheets
from truepage.audit.batch import END, JudgedBatch
from truepage.db.json_values import as_json
from truepage.db.session import BATCH, Session
from truepage.db.store import Store
from truepage.model.structs import Frozen

_STATE = "audit"
_REST = 19
"""After each batch it rests for this many times as long as the batch took."""
_LONGEST_REST = 10.0
_BETWEEN_ROUNDS = 2.0


class Tally(Frozen, frozen=True):
    began_at: float = 0
    pages: dict[str, int] = {}
    """This has the names of `JudgedBatch.pages`."""
    found: dict[str, int] = {}
    """How many pages fail each check."""
    crawls: dict[str, int] = {}
    """How often those pages have been crawled."""


class State(Frozen, frozen=True):
    round: int = 0
    after: str = ""
    due_at: float = 0
    running: Tally = Tally()
    finished: Tally | None = None


class _Step(NamedTuple):
    state: State
    batch: JudgedBatch
    changed: list[dict[str, object]]
    mended: list[dict[str, object]]


async def state_of(session: Session) -> State:
    return _decoded(await session.meta(_STATE))


class Auditor:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def tend(self) -> None:
        """Goes on until the round has ended."""
        while (state := await self._store.read(state_of)).after or state.due_at <= self._store.now():
            if state.due_at > self._store.now():
                await self._store.sleep_until(state.due_at)
            elif await self._step():
                return

    async def finish_round(self) -> None:
        """Does the same without any rest."""
        while not await self._step():
            pass

    async def _step(self) -> bool:
        """Returns whether the round has ended. The judging holds no lock, so that no render waits for it."""
        began = time.monotonic()
        step = await self._store.read(_next_step)
        await self._store.write(partial(_store_step, step=step, began=began))
        return step.batch.last == END


def _decoded(stored: str | None) -> State:
    return msgspec.json.decode(stored, type=State) if stored else State()


async def _next_step(session: Session) -> _Step:
    state = await state_of(session)
    batch = await batches.judged(session, state.after)
    rows = await session.fetch(tuple[str, str, int, str], "findings_between", after=state.after, last=batch.last)
    stored = {(url_id, name): (crawls, detail) for url_id, name, crawls, detail in rows}
    changed: list[dict[str, object]] = [
        {"url_id": url_id, "name": name, "crawls": crawls, "detail": detail}
        for (url_id, name), (crawls, detail) in batch.findings.items()
        if stored.get((url_id, name)) != (crawls, detail)
    ]
    return _Step(state, batch, changed, [{"url_id": one, "name": name} for one, name in stored.keys() - batch.findings])


async def _store_step(session: Session, step: _Step, began: float) -> None:
    state, batch = _decoded(await session.locked_meta(_STATE)), step.batch
    if (state.round, state.after) != (step.state.round, step.state.after):
        return  # Another node has taken this step.
    await session.sql.each("save_finding", step.changed)
    await session.sql.each("delete_finding", step.mended)
    await sheets.note_linked(session, batch.sheets, state.round)
    await session.sql.rows("delete_unlinked_sheets", round=state.round - 1, limit=BATCH)
    await session.sql.rows("delete_unused_frames", after=state.after, last=batch.last)

    tally = _with_batch(state.running if state.after else Tally(session.now), batch)
    due_at = session.now + min(_LONGEST_REST, _REST * (time.monotonic() - began))
    if batch.last == END:
        state = State(state.round + 1, "", due_at + _BETWEEN_ROUNDS, finished=tally)
    else:
        state = State(state.round, batch.last, due_at, tally, state.finished)
    await session.set_meta(_STATE, as_json(state))


def _with_batch(tally: Tally, batch: JudgedBatch) -> Tally:
    found, crawled = Counter(tally.found), Counter(tally.crawls)
    for (_, name), (crawls, _) in batch.findings.items():
        found[name] += 1
        crawled[name] += crawls
    return Tally(tally.began_at, batch.pages + Counter(tally.pages), found, crawled)
