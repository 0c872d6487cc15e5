"""One wait for a render, which all who ask for that page share."""

import asyncio
from functools import partial
from typing import Literal

from truepage.config.values import Device
from truepage.core import misses
from truepage.core.misses import NoRender
from truepage.core.routes import Address, Router
from truepage.core.standing import RENDERED, standing
from truepage.serve.discovery import Admission, Discovery, admit, has_answer
from truepage.serve.errands import Errands
from truepage.serve.limits import Shares, limits
from truepage.serve.visit import Visit
from truepage.store import queue
from truepage.store.database import StoreUnavailable
from truepage.store.session import Session
from truepage.store.store import Hit, Store

_POLL = 0.5
_STORE_PATIENCE = 3.0
_RESULTS = RENDERED | {"brief"}


class Misses:
    def __init__(self, store: Store, discovery: Discovery) -> None:
        self._store = store
        self._discovery = discovery
        self._shared: dict[tuple[str, Device], asyncio.Task[Hit | NoRender]] = {}
        self._waiting = Shares(limits().awaiting_render)
        self._recovery = Errands(1)

    async def render(self, visit: Visit) -> Hit | NoRender:
        if self._recovery.get("store"):
            return "store-unavailable"
        if not self._waiting.take(visit.address.site):
            return "too-many-waiting"
        try:
            name = visit.address.id, visit.device
            if name not in self._shared:
                self._shared[name] = asyncio.create_task(self._share(visit.router, visit.address, visit.device))
            return await asyncio.shield(self._shared[name])
        finally:
            self._waiting.give_back(visit.address.site)

    async def _share(self, router: Router, address: Address, device: Device) -> Hit | NoRender:
        try:
            return await self._discovery.turned_away(router, address) or await self._wait(router, address, device)
        except StoreUnavailable:
            return "store-unavailable"
        except TimeoutError:
            self._recovery.start("store", partial(self._recover, address))
            return "store-unavailable"
        finally:
            del self._shared[address.id, device]

    async def _recover(self, address: Address) -> None:
        """Until the store takes a write again, no other crawler waits to learn that it is slow."""
        await self._store.insist(lambda session: session.page(address))

    async def _wait(self, router: Router, address: Address, device: Device) -> Hit | NoRender:
        began, waited = self._store.now(), False
        deadline = began + router.settings.ingress.render_wait
        ask = partial(ask_for_render, router=router, address=address, device=device, began=began, deadline=deadline)
        with self._store.alarm(address.id) as alarm:
            while not waited or self._store.now() < deadline:
                async with asyncio.timeout(_STORE_PATIENCE):
                    asked, admission = await self._store.write(ask)
                self._discovery.note(router, admission)
                if asked == "wait":
                    waited = True
                    await alarm.sleep(min(_POLL, deadline - self._store.now()))
                elif asked != "landed":
                    return "failed" if waited and asked == "back-off" else asked
                hit = await self._store.hit(address, device)
                # Age is judged as of the request, so that the shortest lifetime still covers the crawler that waited.
                if hit and standing(hit[0], began, address.route, router.settings, hit[1]) in _RESULTS:
                    return hit
        return "late"


async def ask_for_render(
    session: Session, router: Router, address: Address, device: Device, began: float, deadline: float
) -> tuple[NoRender | Literal["wait", "landed"], Admission]:
    page, admission = await session.page(address), Admission()
    if await has_answer(session, page, router, address, device, began):
        return "landed", admission
    if page.target is None:
        admission = await admit(session, router, address, at_once=True)
        if (page := session.current(address.id)).target is None:
            return "gated" if admission.gated else "discovery-limit", admission
    page, fleet = (
        page.targeted(address, router.settings.devices, session.now),
        await queue.fleet(session, router, address.site),
    )
    page, obstacle = misses.wait_for_render(page, device, fleet, session.now, deadline)
    session.put(page)
    return obstacle or "wait", admission
