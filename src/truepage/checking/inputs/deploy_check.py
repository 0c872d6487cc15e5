"""Asks the inputs that come due by themselves, which is how a deploy is noticed.

A script or a build is due once in each interval. Any other input is due only after a render has seen it changed.
"""

from collections.abc import Collection, Sequence
from functools import partial

from truepage.checking.inputs import storage
from truepage.checking.inputs.decision import Input
from truepage.checking.inputs.refresh import Refresher
from truepage.checking.inputs.requests import ids_for_each_device
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.model.routes import CurrentRouter, Router

_IN_AN_INTERVAL = 30
"""At most this many requests are asked about. The longest unasked go first."""
_CROWD = 300
_IF_PUT_OFF = 86400
_IF_TURNED_OFF = 60
"""With the deploy check off, its inputs are looked at this often, to see whether it is on again."""

Turn = list[Input]
"""One request as each device makes it, in the order in which they are asked."""


class DeployWatcher:
    def __init__(self, store: Store, router: CurrentRouter, refresher: Refresher) -> None:
        self._store = store
        self._router = router
        self._refresher = refresher

    async def ask_due(self) -> None:
        """Runs until it has asked an interval's worth of requests, or none is due."""
        router, began = self._router(), self._store.now()
        if not router.checks_inputs or not await self._store.read(partial(_due_ids, limit=1)):
            return
        turns = await self._store.write(partial(take_turns, router=router))
        for first, *others in turns:
            source = "deploy-check" if first.request.is_code else "recheck"
            await self._refresher.refresh(router, [first.id], began, source)
            if others and not await self._store.read(partial(_is_same_code, before=first)):
                await self._refresher.refresh(router, [one.id for one in others], began, source)
        if len(turns) == _IN_AN_INTERVAL:
            await self._store.sleep_until(began + _interval(router))


async def take_turns(session: Session, router: Router) -> list[Turn]:
    """Returns what is to be asked now, and sets when it is next due."""
    due = await _due_ids(session, _CROWD)
    if len(due) == _CROWD:
        due = await _put_off_those_of_one_page(session, due)
    requests = list(dict.fromkeys(tuple(ids_for_each_device(one)) for one in due))[:_IN_AN_INTERVAL]
    stored = await storage.inputs(session, (one for ids in requests for one in ids), lock=True)
    turns = [turn for ids in requests if (turn := _turn([stored[one] for one in ids if one in stored], due))]
    next_at = session.now + _interval(router)
    rows = [{"id": one.id, "due_at": next_at if one.request.is_code else None} for turn in turns for one in turn]
    await session.sql.each("set_input_due", rows)
    is_on = router.settings.change_probe.deploy_check.interval
    return [turn for turn in turns if is_on or not turn[0].request.is_code]


def _turn(devices: Sequence[Input], due: Collection[str]) -> Turn:
    """A deploy nearly always reaches both devices, so they take turns to ask for code."""
    wanted = [one for one in devices if one.request.is_code or one.id in due]
    return sorted(wanted, key=lambda one: (one.id not in due, max(one.state.asked_at, one.state.failed_at)))


async def _is_same_code(session: Session, before: Input) -> bool:
    after = (await storage.inputs(session, [before.id])).get(before.id)
    return bool(
        before.request.is_code and after and not after.state.error and after.state.version == before.state.version
    )


async def _put_off_those_of_one_page(session: Session, due: Sequence[str]) -> list[str]:
    """Leaves them to that page's checks, so that they can't crowd out the site's own scripts. Returns the others."""
    lone = {one for one in due if await _pages_using(session, one) <= 1}
    await session.sql.each("set_input_due", [{"id": one, "due_at": session.now + _IF_PUT_OFF} for one in sorted(lone)])
    return [one for one in due if one not in lone]


async def _pages_using(session: Session, input_id: str) -> int:
    """A page may be alone in using one device's input, if the other pages share a render between their devices."""
    return max([await storage.users(session, one) for one in ids_for_each_device(input_id)])


async def _due_ids(session: Session, limit: int) -> list[str]:
    return await session.column(str, "due_inputs", now=session.now, limit=limit)


def _interval(router: Router) -> float:
    return router.settings.change_probe.deploy_check.interval or _IF_TURNED_OFF
