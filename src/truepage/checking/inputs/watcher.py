"""Does the work on inputs that no page's check does.

It asks the inputs that are due by themselves, which is how a deploy is noticed. It also carries an input's change to
every page that uses it: the most crawled first, and a batch in each transaction.
"""

import asyncio
import math
from collections.abc import Sequence
from functools import partial

from truepage.checking.inputs import storage
from truepage.checking.inputs.checker import InputChecker, PageCheck, judge_pages, store_check
from truepage.checking.inputs.decision import Input
from truepage.checking.inputs.requests import ids_for_each_device
from truepage.checking.inputs.storage import INPUTS
from truepage.db.session import BATCH, Session, id_list
from truepage.db.store import Store
from truepage.model.routes import CurrentRouter, Router
from truepage.model.structs import replace

_POLL = 1.0
_LEASE = 120
_RARELY = 86400
_PAGES_AT_ONCE = 100
_MOST_CRAWLED = 5000
_SORTED_AT_ONCE = 20_000
_DEPLOY_CALLS = 30
"""In one interval, at most this many scripts and documents are asked about. The longest unasked go first."""


class InputWatcher:
    def __init__(self, store: Store, router: CurrentRouter, checker: InputChecker) -> None:
        self._store = store
        self._router = router
        self._checker = checker

    async def ask_due(self) -> None:
        """Runs until it has asked an interval's worth of inputs, or none is due."""
        router, began = self._router(), self._store.now()
        if not router.checks_inputs or not await self._store.read(_any_is_due):
            return
        due = await self._store.write(partial(_take_due, router=router))
        for one in due:
            source = "deploy-check" if one.request.is_code else "check"
            await self._checker.refresher.refresh(router, [one.id], began, source)
        if len(due) == _DEPLOY_CALLS:
            await self._store.sleep_until(began + (router.settings.change_probe.deploy_check.interval or 60))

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
        if not (one := await self._store.write(_take_spreading)):
            return True
        ids, after = await self._next_users(one)
        for start in range(0, len(ids), _PAGES_AT_ONCE):
            checks = await self._store.read(
                partial(_judge, router=router, one=one, ids=ids[start : start + _PAGES_AT_ONCE])
            )
            if checks:
                await self._store.write_with_retry(partial(_store, router=router, checks=checks))
            await asyncio.sleep(0)
        await self._store.write(partial(_move_on, one=one, after=after))
        return True

    async def _next_users(self, one: Input) -> tuple[list[str], str | None]:
        """Returns the pages to reach next, and where to go on from, if there are more."""
        if (after := one.state.spread_after) is not None:
            ids = await self._store.read(
                lambda session: session.column(str, "users_after", input_id=one.id, after=after, limit=_MOST_CRAWLED)
            )
            return ids, ids[-1] if len(ids) == _MOST_CRAWLED else None
        best: list[tuple[int, str]] = []
        start: str | None = ""
        while start is not None:
            found, start = await self._store.read(partial(_most_crawled_after, input_id=one.id, after=start))
            best = sorted(best + found, reverse=True)[:_MOST_CRAWLED]
        return [url_id for _, url_id in best], "" if len(best) == _MOST_CRAWLED else None


async def _any_is_due(session: Session) -> bool:
    return bool(await session.sql.rows("due_inputs", now=session.now, limit=1))


async def _take_due(session: Session, router: Router) -> list[Input]:
    ids = await session.column(str, "due_inputs", now=session.now, limit=(crowd := 10 * _DEPLOY_CALLS))
    if len(ids) == crowd:
        # A script that only one page has is left to that page's checks, so that it can't crowd out the site's own.
        rare = sorted([one for one in ids if not await _is_shared(session, one)])
        await session.sql.each("set_input_due", [{"id": one, "due_at": session.now + _RARELY} for one in rare])
        ids = [one for one in ids if one not in rare]
    due = list((await storage.inputs(session, ids[:_DEPLOY_CALLS], lock=True)).values())
    interval = router.settings.change_probe.deploy_check.interval
    # With the deploy check off, its inputs are only looked at now and then, to see whether it is on again.
    rows = [{"id": one.id, "due_at": session.now + (interval or 60) if one.request.is_code else None} for one in due]
    await session.sql.each("set_input_due", rows)
    return [one for one in due if interval or not one.request.is_code]


async def _is_shared(session: Session, input_id: str) -> bool:
    """Each device has an input of its own. A page may be alone in using that one, if the others share a render."""
    return max([await storage.users(session, one) for one in ids_for_each_device(input_id)]) > 1


async def _has_work(session: Session) -> bool:
    return bool(
        await session.sql.rows("spreading_input", now=session.now) or await session.sql.rows("rechecking_endpoint")
    )


async def _take_spreading(session: Session) -> Input | None:
    """A forgotten lesson becomes a change in each of its endpoint's inputs, once the real changes have been spread."""
    ids = await session.column(str, "spreading_input", lock=True, now=session.now)
    if one := next(iter((await storage.inputs(session, ids)).values()), None):
        await session.sql.rows("spread_input", id=one.id, at=session.now + _LEASE)
        return one
    for endpoint, after in await session.fetch(tuple[str, str], "rechecking_endpoint", lock=True):
        ids = await session.column(str, "inputs_of_endpoint", endpoint=endpoint, after=after, limit=BATCH)
        for other in (await storage.inputs(session, ids, lock=True)).values():
            state = replace(other.state, spread_after=None, changed_at=session.now)
            await storage.save_state(session, other, state)
            await session.sql.rows("spread_input", id=other.id, at=session.now)
        await session.sql.rows("recheck_endpoint", id=endpoint, after=ids[-1] if len(ids) == BATCH else None)
    return None


async def _most_crawled_after(session: Session, input_id: str, after: str) -> tuple[list[tuple[int, str]], str | None]:
    """Returns the most crawled among the input's next pages, and where to go on from, if there may be more."""
    [(last, count)] = await session.sql.rows(
        "last_of_next_users", input_id=input_id, after=after, limit=_SORTED_AT_ONCE
    )
    found = await session.fetch(
        tuple[int, str], "most_crawled_users", input_id=input_id, after=after, last=last or "", limit=_MOST_CRAWLED
    )
    return found, last if count == _SORTED_AT_ONCE else None


async def _judge(session: Session, router: Router, one: Input, ids: Sequence[str]) -> list[PageCheck]:
    rows = await session.sql.rows("keys_of", ids=id_list(ids))
    addresses = [address for _, key, *_ in rows if (address := router.stored_at(key))]
    if await storage.is_wide(session, one):
        # Such a change makes no copy wrong, so it is no news to one that is outdated already.
        addresses = [
            address
            for address, page in zip(addresses, await session.pages(addresses), strict=True)
            if any((copy.trust.outdated_at or math.inf) > session.now for copy in page.copies.values())
        ]
    checks = await judge_pages(session, addresses)
    return [check for check in checks if any(found.has_changed for _, found in check.verdicts.values())]


async def _store(session: Session, router: Router, checks: Sequence[PageCheck]) -> None:
    await session.pages([check.address for check in checks])
    for check in checks:
        await store_check(session, router, check, None)


async def _move_on(session: Session, one: Input, after: str | None) -> None:
    """If the input has changed again meanwhile, its new change is spread from the start."""
    current = (await storage.inputs(session, [one.id], lock=True)).get(one.id)
    if current and current.state.changed_at == one.state.changed_at:
        await storage.save_state(session, current, replace(current.state, spread_after=after))
        await session.sql.rows("spread_input", id=one.id, at=None if after is None else session.now)
