"""Misses: one wait for a render that all who ask share, and the targets that crawlers bring."""

import asyncio
import contextlib
from typing import Literal

from truepage.config.values import Device
from truepage.core import misses
from truepage.core.misses import NoRender
from truepage.core.pages import Copy, Page
from truepage.core.routes import Address, Router
from truepage.core.standing import SERVABLE, standing
from truepage.metrics.declared import COLLECTED
from truepage.serve.visit import Visit
from truepage.store import invalidations, limits, queue, retention
from truepage.store.database import StoreUnavailable
from truepage.store.session import Session
from truepage.store.store import Hit, Store

_POLL = 0.5
_STORE_PATIENCE = 3.0
_MOST_WAITING = 2000
_MOST_UNRECORDED = 200

Asked = NoRender | Literal["wait", "landed"]


class Misses:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._shared: dict[tuple[str, Device], asyncio.Task[Hit | NoRender]] = {}
        self._crawlers = 0
        self._recording: dict[str, asyncio.Task[None]] = {}
        self._spent: tuple[Router, int] | None = None

    async def render(self, visit: Visit) -> Hit | NoRender:
        if self._crawlers >= _MOST_WAITING:
            return "too-many-waiting"
        name = visit.address.id, visit.device
        shared = self._shared.get(name)
        if shared is None or shared.done():
            shared = self._shared[name] = asyncio.create_task(self._wait(visit.router, visit.address, visit.device))
        self._crawlers += 1
        try:
            return await asyncio.shield(shared)
        finally:
            self._crawlers -= 1

    async def _wait(self, router: Router, address: Address, device: Device) -> Hit | NoRender:
        began, waited = self._store.now(), False
        deadline = began + router.settings.ingress.render_wait

        async def ask(session: Session) -> tuple[Asked, int]:
            asked = await _ask(session, router, address, device, began, deadline)
            return asked, await retention.evict(session, router.settings.discovery)

        try:
            if await self._past_discovery_limit(router, address):
                return "discovery-limit"
            with self._store.alarm(address.id) as alarm:
                while self._store.now() < deadline:
                    async with asyncio.timeout(_STORE_PATIENCE):
                        asked, evicted = await self._store.write(ask)
                    self._note(router, asked, evicted)
                    if asked == "wait":
                        waited = True
                        await alarm.sleep(min(_POLL, deadline - self._store.now()))
                    elif asked != "landed":
                        return "failed" if waited and asked == "back-off" else asked
                    hit = await self._store.hit(address, device)
                    if hit and _answers(hit[0], hit[1], router, address, began):
                        return hit
            return "late"
        except (StoreUnavailable, TimeoutError):
            return "store-unavailable"
        finally:
            del self._shared[address.id, device]

    def found_alive(self, visit: Visit) -> None:
        """The origin answered 200 with HTML. The reply never waits for what follows from that."""
        url_id = visit.address.id
        if url_id not in self._recording and len(self._recording) < _MOST_UNRECORDED:
            self._recording[url_id] = task = asyncio.create_task(
                self._record(visit.router, visit.address, visit.device)
            )
            task.add_done_callback(lambda _: self._recording.pop(url_id))

    async def _record(self, router: Router, address: Address, device: Device) -> None:
        async def record(session: Session) -> tuple[Asked, int]:
            page = await session.page(address)
            if page.target:
                page = page.targeted(address, router.settings.devices, session.now)
                if not await _has_answer(session, page, router, address, device, session.now):
                    session.put(misses.found_alive(page, device, session.now))
                return "landed", 0
            if not await retention.admit_discovery(session, router.settings.discovery):
                return "discovery-limit", 0
            session.put(misses.discovered(page, address, router.settings.devices, session.now, at_once=False))
            return "wait", await retention.evict(session, router.settings.discovery)

        with contextlib.suppress(StoreUnavailable):
            if not await self._past_discovery_limit(router, address):
                self._note(router, *await self._store.write(record))

    def _note(self, router: Router, asked: Asked, evicted: int) -> None:
        if asked == "discovery-limit":
            self._spent = router, limits.hour(self._store.now())
        if evicted:
            COLLECTED.add("evicted", amount=evicted)

    async def _past_discovery_limit(self, router: Router, address: Address) -> bool:
        """Once the hour's budget is spent, a flood of invented URLs takes no write lock."""
        return self._spent == (router, limits.hour(self._store.now())) and not await self._store.has_target(address)


async def _ask(
    session: Session, router: Router, address: Address, device: Device, began: float, deadline: float
) -> Asked:
    page, devices = await session.page(address), router.settings.devices
    if await _has_answer(session, page, router, address, device, began):
        return "landed"
    if page.target:
        page = page.targeted(address, devices, session.now)
    elif await retention.admit_discovery(session, router.settings.discovery):
        page = misses.discovered(page, address, devices, session.now, at_once=True)
    else:
        return "discovery-limit"
    page, obstacle = misses.wait_for_render(
        page, device, await queue.fleet(session, router, address.site), session.now, deadline
    )
    session.put(page)
    return obstacle or "wait"


async def _has_answer(
    session: Session, page: Page, router: Router, address: Address, device: Device, at: float
) -> bool:
    if (copy := page.copies.get(device)) is None:
        return False
    invalidated = invalidations.latest(await invalidations.standing(session), address.route.label, copy.route)
    return _answers(copy, invalidated, router, address, at)


def _answers(
    copy: Copy, invalidated: tuple[float | None, float | None], router: Router, address: Address, asked_at: float
) -> bool:
    """Age is judged as of the request, so that the shortest lifetime still covers the crawler that waited."""
    return standing(copy, asked_at, address.route.interval, router.settings.page.max_age, invalidated) in SERVABLE
