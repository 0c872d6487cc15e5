"""Carries an input's change to every page that uses it: the most crawled first, and a batch in each transaction."""

import asyncio
import math
from collections.abc import Sequence
from functools import partial

from truepage.checking.inputs import storage
from truepage.checking.inputs.checker import PageCheck, judge_pages, store_check
from truepage.checking.inputs.decision import Input
from truepage.checking.inputs.storage import INPUTS
from truepage.db.session import BATCH, Session
from truepage.db.store import Store
from truepage.model.routes import CurrentRouter, Router
from truepage.model.structs import replace

_POLL = 1.0
_LEASE = 120
_PAGES_AT_ONCE = 100
_MOST_CRAWLED = 5000
_SORTED_AT_ONCE = 20_000
"""An input of more pages begins with those that are among so many of the whole store's most crawled."""
_IN_A_TURN = 1000
"""After the most crawled, so many pages are reached before another input has its turn."""
_FEW_PAGES = 4
"""Most inputs have so few. Many of their changes are carried together."""


class InputWatcher:
    def __init__(self, store: Store, router: CurrentRouter) -> None:
        self._store = store
        self._router = router

    async def spread(self) -> None:
        with self._store.subscribe(INPUTS) as signal:
            while True:
                if not await self.spread_one():
                    await signal.sleep(_POLL)

    async def spread_one(self) -> bool:
        """Returns whether there was anything to do."""
        router = self._router()
        if not router.checks_inputs or not await self._store.read(_has_work):
            return False
        taken, ids = await self._store.write(_take_spreading)
        if not taken:
            return True
        ids, after = await self._store.read(partial(_next_users, one=taken[0])) if ids is None else (ids, None)
        for start in range(0, len(ids), _PAGES_AT_ONCE):
            checks = await self._store.read(partial(_judge, router=router, ids=ids[start : start + _PAGES_AT_ONCE]))
            if checks:
                await self._store.write_with_retry(partial(_store, router=router, checks=checks))
            await asyncio.sleep(0)
        await self._store.write(partial(_move_on, spread=taken, after=after))
        return True


async def _has_work(session: Session) -> bool:
    return bool(
        await session.sql.rows("spreading_inputs", now=session.now, limit=1)
        or await session.sql.rows("rechecking_endpoint")
    )


async def _take_spreading(session: Session) -> tuple[list[Input], list[str] | None]:
    """Leases the inputs of few pages that are first in line, and returns those pages too. Or else it leases one."""
    in_line = partial(session.column, str, "spreading_inputs", now=session.now, limit=_PAGES_AT_ONCE // _FEW_PAGES)
    if not (ids := await in_line()):
        await _spread_forgotten_lesson(session)
        return [], None
    # Inputs are locked in the order of their ids, so another node may have taken some since the line was read.
    locked = await storage.inputs(session, ids, lock=True)
    line, narrow, pages = [locked[one] for one in await in_line() if one in locked], [], set[str]()
    for one in line:
        users = await session.column(str, "users_after", input_id=one.id, after="", limit=_FEW_PAGES + 1)
        if len(users) > _FEW_PAGES:
            break
        narrow.append(one)
        pages.update(users)
    taken = narrow or line[:1]
    await session.sql.each("spread_input", [{"id": one.id, "at": session.now + _LEASE} for one in taken])
    return taken, sorted(pages) if narrow else None


async def _spread_forgotten_lesson(session: Session) -> None:
    """It becomes a change in each of its endpoint's inputs."""
    rechecking = partial(session.fetch, tuple[str, str], "rechecking_endpoint")
    for endpoint, after in await rechecking():
        ids = await session.column(str, "inputs_of_endpoint", endpoint=endpoint, after=after, limit=BATCH)
        locked = await storage.inputs(session, ids, lock=True)
        # An endpoint is locked after its inputs, so another node may have moved it on since it was read.
        if await rechecking(lock=True) != [(endpoint, after)]:
            return
        for other in locked.values():
            state = replace(other.state, spread_after=None, changed_at=session.now)
            await storage.save_state(session, other, state)
            await session.sql.rows("spread_input", id=other.id, at=session.now)
        await session.sql.rows("recheck_endpoint", id=endpoint, after=ids[-1] if len(ids) == BATCH else None)


async def _next_users(session: Session, one: Input) -> tuple[list[str], str | None]:
    """Returns the pages to reach next, and where to go on from, if there may be more."""
    if (after := one.state.spread_after) is not None:
        ids = await session.column(str, "users_after", input_id=one.id, after=after, limit=_IN_A_TURN)
        return ids, ids[-1] if len(ids) == _IN_A_TURN else None
    has_many = await storage.users(session, one.id) > _SORTED_AT_ONCE
    query = "users_among_most_crawled" if has_many else "most_crawled_users"
    ids = await session.column(str, query, input_id=one.id, among=_SORTED_AT_ONCE, limit=_MOST_CRAWLED)
    return ids, "" if has_many or len(ids) == _MOST_CRAWLED else None


async def _judge(session: Session, router: Router, ids: Sequence[str]) -> list[PageCheck]:
    pages = await session.existing(ids)
    addresses = [address for page in pages if page.target and (address := router.stored_at(page.key))]
    return [check for check in await judge_pages(session, addresses) if _is_news(check, session.now)]


def _is_news(check: PageCheck, now: float) -> bool:
    return any(
        verdict.has_changed and (verdict.kind != "outdated" or (copy.trust.outdated_at or math.inf) > now)
        for copy, verdict in check.verdicts.values()
    )


async def _store(session: Session, router: Router, checks: Sequence[PageCheck]) -> None:
    await session.pages([check.address for check in checks])
    for check in checks:
        await store_check(session, router, check, None)


async def _move_on(session: Session, spread: Sequence[Input], after: str | None) -> None:
    """If an input has changed again meanwhile, its new change is spread from the start."""
    stored = await storage.inputs(session, (one.id for one in spread), lock=True)
    for one in spread:
        if (current := stored.get(one.id)) and current.state.changed_at == one.state.changed_at:
            await storage.save_state(session, current, replace(current.state, spread_after=after))
            await session.sql.rows("spread_input", id=one.id, at=None if after is None else session.now)
