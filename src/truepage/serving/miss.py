"""Waits for a render. All crawlers that ask one process for the same page share one wait."""

import asyncio
from functools import partial
from typing import Literal

from truepage.background import BackgroundTasks
from truepage.config.values import Device
from truepage.db.database import StoreUnavailable
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.model.freshness import RENDERED, Hit, freshness
from truepage.model.routes import Address, Router
from truepage.rendering import queue
from truepage.rendering.waiting import NoRender, has_outdated_copy, wait_for_render
from truepage.serving.discovery import Discoverer, admit, has_answer
from truepage.serving.limits import Shares, limits
from truepage.serving.request import CrawlerRequest

_POLL = 0.5
_STORE_PATIENCE = 3.0
_CHECK_MAY_ADD = 0.4
"""This share of `ingress.renderWait` keeps a check and a render within the 15 seconds that the middleware waits."""
_RESULTS = RENDERED | {"brief"}


class Misses:
    def __init__(self, store: Store, discovery: Discoverer) -> None:
        self._store = store
        self._discovery = discovery
        self._shared: dict[tuple[str, Device], asyncio.Task[Hit | NoRender]] = {}
        self._waiting = Shares(limits().awaiting_render)
        self._recovery = BackgroundTasks(1)

    async def render(self, request: CrawlerRequest, waited: float = 0) -> Hit | NoRender:
        """`waited` is how long the crawler has waited for a check already."""
        address, device = request.address, request.device
        if self._recovery.running:
            return "store-unavailable"
        if not self._waiting.take(address.site):
            return "too-many-waiting"
        try:
            if (address.id, device) not in self._shared:
                self._shared[address.id, device] = asyncio.create_task(self._share(request.router, address, device))
            async with asyncio.timeout(_time_left(request.router, waited)):
                return await asyncio.shield(self._shared[address.id, device])
        except TimeoutError:
            return "late"
        finally:
            self._waiting.give_back(address.site)

    async def _share(self, router: Router, address: Address, device: Device) -> Hit | NoRender:
        try:
            return await self._discovery.turned_away(router, address) or await self._wait(router, address, device)
        except StoreUnavailable:
            return "store-unavailable"
        except TimeoutError:
            # Until the store takes a write again, no other crawler waits to learn that it is slow.
            self._recovery.start("store", lambda: self._store.write_with_retry(lambda session: session.page(address)))
            return "store-unavailable"
        finally:
            self._stop_sharing(address, device)

    def _stop_sharing(self, address: Address, device: Device) -> None:
        if self._shared.get((address.id, device)) is asyncio.current_task():
            del self._shared[address.id, device]

    async def _wait(self, router: Router, address: Address, device: Device) -> Hit | NoRender:
        began, waited = self._store.now(), False
        deadline = began + router.settings.ingress.render_wait
        ask = partial(ask_for_render, router=router, address=address, device=device, began=began, deadline=deadline)
        with self._store.subscribe(address.id) as signal:
            while not waited or self._store.now() < deadline:
                async with asyncio.timeout(_STORE_PATIENCE):
                    answer = await self._store.write(ask)
                self._discovery.remember(router, answer, began)
                if answer == "wait":
                    waited = True
                    await signal.sleep(min(_POLL, deadline - self._store.now()))
                elif answer != "stored":
                    return "failed" if waited and answer == "back-off" else answer
                if await self._result(router, address, device, began):
                    # A crawler that joined during that read may have seen the copy withdrawn since.
                    self._stop_sharing(address, device)
                    if hit := await self._result(router, address, device, began):
                        return hit
        return "late"

    async def _result(self, router: Router, address: Address, device: Device, began: float) -> Hit | None:
        """Age is judged as of the request, so that the shortest lifetime still covers the crawler that waited."""
        hit = await self._store.hit(address, device)
        state = hit and freshness(hit.copy, began, address.route, router.settings, hit.invalidated)
        return hit if state in _RESULTS else None


def _time_left(router: Router, waited: float) -> float | None:
    """A long wait for a check shortens the one for the render, or the site's edge would give up before the reply."""
    render_wait = router.settings.ingress.render_wait
    excess = waited - router.settings.change_probe.serve_check.wait - _CHECK_MAY_ADD * render_wait
    return render_wait - excess if render_wait and excess > 0 else None


async def ask_for_render(
    session: Session, router: Router, address: Address, device: Device, began: float, deadline: float
) -> NoRender | Literal["wait", "stored"]:
    page = await session.page(address)
    if await has_answer(session, page, router, address, device, began):
        return "stored"
    if page.target is None:
        refused = await admit(session, router, address, at_once=True)
        if (page := session.current(address.id)).target is None:
            return refused or "discovery-limit"
    page = page.targeted(address, router.settings.devices, session.now)
    capacity = await queue.capacity(
        session, router, address.site, with_delay=has_outdated_copy(page, device, session.now)
    )
    page, why = wait_for_render(page, device, capacity, session.now, deadline, began)
    session.put(page)
    return why or "wait"
