"""The targets that crawlers bring, within the gate and the limits of `discovery`."""

from dataclasses import dataclass
from functools import partial

from truepage.config.values import Device
from truepage.core import invalidation, misses
from truepage.core.misses import NoRender
from truepage.core.pages import Page
from truepage.core.routes import Address, Router
from truepage.core.standing import SERVABLE, standing
from truepage.metrics.declared import COLLECTED, ENTITY_GATE
from truepage.serve.errands import Errands
from truepage.serve.visit import Visit
from truepage.store import invalidations, limits, registry, retention
from truepage.store.session import Session
from truepage.store.store import Store

_MOST_UNRECORDED = 200


@dataclass
class Admission:
    """What a transaction did about a new URL."""

    refused: bool = False
    gated: bool = False
    evicted: int = 0


class Discovery:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._recording = Errands(_MOST_UNRECORDED)
        self._spent: tuple[Router, int] | None = None

    async def turned_away(self, router: Router, address: Address) -> NoRender | None:
        """Reads only, so that a flood of invented URLs takes no write lock."""
        spent = self._spent == (router, limits.hour(self._store.now()))
        if not (spent or address.entity) or await self._store.quick("has_target", id=address.id):
            return None
        if outcome := await registry.gate(self._store.quick, router, address):
            ENTITY_GATE.add(outcome)
        return "gated" if outcome == "gated" else "discovery-limit" if spent else None

    def note(self, router: Router, admission: Admission) -> None:
        if admission.refused:
            self._spent = router, limits.hour(self._store.now())
        if admission.gated:
            ENTITY_GATE.add("gated")
        if admission.evicted:
            COLLECTED.add("evicted", amount=admission.evicted)

    def found_alive(self, visit: Visit, *, may_discover: bool) -> None:
        """The origin answered 200 with HTML. The reply never waits for what follows from that."""
        record = partial(self._record, visit.router, visit.address, visit.device, may_discover)
        self._recording.start(visit.address.id, record)

    async def _record(self, router: Router, address: Address, device: Device, may_discover: bool) -> None:
        async def record(session: Session) -> Admission:
            page = await session.page(address)
            if page.target is None:
                return await admit(session, router, address, at_once=False)
            if not await has_answer(session, page, router, address, device, session.now):
                page = page.targeted(address, router.settings.devices, session.now)
                session.put(misses.found_alive(page, device, session.now))
            return Admission()

        if may_discover:
            wanted = not await self.turned_away(router, address)
        else:
            wanted = bool(await self._store.quick("has_target", id=address.id))
        if wanted:
            self.note(router, await self._store.write(record))


async def admit(session: Session, router: Router, address: Address, *, at_once: bool) -> Admission:
    # Spellings that arrive together have all passed `turned_away`.
    if await registry.gate(session.sql.rows, router, address) == "gated":
        return Admission(gated=True)
    if not await retention.admit_discovery(session, router.settings.discovery):
        return Admission(refused=True)
    session.put(
        misses.discovered(await session.page(address), address, router.settings.devices, session.now, at_once=at_once)
    )
    return Admission(evicted=await retention.evict(session, router.settings.discovery))


async def has_answer(session: Session, page: Page, router: Router, address: Address, device: Device, at: float) -> bool:
    """Whether a render has left something to serve. Its age is judged as of `at`, when the crawler asked."""
    copy = page.copies.get(device)
    if copy is None or copy.kind not in ("render", "brief"):
        return False
    invalidated = invalidation.latest(await invalidations.covers(session), address, copy.route)
    return standing(copy, at, address.route, router.settings, invalidated) in SERVABLE
