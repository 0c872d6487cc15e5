"""Makes a target of a URL that a crawler brings, unless the entity gate or the limits of `discovery` refuse it."""

from functools import partial
from typing import Literal

from truepage.background import BackgroundTasks
from truepage.config.values import Device
from truepage.db import rate_limits
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.entities import storage as entities
from truepage.metrics.declared import ENTITY_GATE
from truepage.model.freshness import SERVABLE, freshness, invalidation_times
from truepage.model.page import Page
from truepage.model.routes import Address, Router
from truepage.rendering import waiting
from truepage.retention.discovery import admit_discovery, discovered, evict
from truepage.serving.request import CrawlerRequest

Refused = Literal["gated", "discovery-limit"]
_MOST_UNRECORDED = 200


class Discoverer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._recording = BackgroundTasks(_MOST_UNRECORDED)
        self._spent: tuple[Router, int] | None = None

    async def turned_away(self, router: Router, address: Address) -> Refused | None:
        """This only reads, so that a flood of invented URLs takes no write lock."""
        spent = self._spent == (router, rate_limits.hour(self._store.now()))
        if not (spent or address.entity) or await self._store.look_up("has_target", address.id):
            return None
        if outcome := await entities.gate(self._store.look_up, router, address):
            ENTITY_GATE.add(outcome)
        return "gated" if outcome == "gated" else "discovery-limit" if spent else None

    def remember(self, router: Router, answer: str | None, asked_at: float) -> None:
        """Once this hour's new URLs are spent, `turned_away` says so without asking the store."""
        if answer == "discovery-limit":
            self._spent = router, rate_limits.hour(asked_at)

    def found_alive(self, request: CrawlerRequest, *, may_discover: bool) -> None:
        """The origin has answered 200 with HTML. The reply never waits for what follows from that."""
        record = partial(self._record, request.router, request.address, request.device, may_discover)
        self._recording.start(request.address.id, record)

    async def _record(self, router: Router, address: Address, device: Device, may_discover: bool) -> None:
        async def record(session: Session) -> Refused | None:
            page = await session.page(address)
            if page.target is None:
                return await admit(session, router, address, at_once=False)
            if not await has_answer(session, page, router, address, device, session.now):
                page = page.targeted(address, router.settings.devices, session.now)
                session.put(waiting.found_alive(page, device, session.now))
            return None

        if may_discover:
            wanted = not await self.turned_away(router, address)
        else:
            wanted = bool(await self._store.look_up("has_target", address.id))
        if wanted:
            asked_at = self._store.now()
            self.remember(router, await self._store.write(record), asked_at)


async def admit(session: Session, router: Router, address: Address, *, at_once: bool) -> Refused | None:
    # URLs of one product that arrive together have all got past `turned_away`.
    if await entities.gate(session.look_up, router, address) == "gated":
        session.after_commit(ENTITY_GATE.add, "gated")
        return "gated"
    if not await admit_discovery(session, router.settings.discovery):
        return "discovery-limit"
    session.put(discovered(await session.page(address), address, router.settings.devices, session.now, at_once=at_once))
    await evict(session, router.settings.discovery)
    return None


async def has_answer(session: Session, page: Page, router: Router, address: Address, device: Device, at: float) -> bool:
    """Whether a render has left something to serve. Its age is judged as of `at`, when the crawler asked."""
    copy = page.copies.get(device)
    if copy is None or copy.kind not in ("render", "brief"):
        return False
    invalidated = invalidation_times(await session.covers(), address, copy.route)
    return freshness(copy, at, address.route, router.settings, invalidated) in SERVABLE
