"""What operators and the origin's webhook tell us."""

from collections.abc import Sequence

from truepage.config.settings import EVERY_ROUTE
from truepage.config.values import Device
from truepage.core import schedule, unrendered
from truepage.core.entities import moves
from truepage.core.pages import Page, Urgency
from truepage.core.routes import Address, Router
from truepage.store import cluster, registry
from truepage.store.session import Session
from truepage.store.store import Store


async def changed(session: Session, router: Router, addresses: Sequence[Address]) -> None:
    now, devices = session.now, router.settings.devices
    for address, page in zip(addresses, await session.pages(addresses), strict=True):
        if page.target or not address.route.keeps_raw:
            page = page.targeted(address, devices, now).with_target(wanted_at=now)
        else:
            page = unrendered.with_marks(page, address, devices, now, router.settings)
        session.put(schedule.trigger(page, now))
        session.note(page.id, "trigger", by="webhook")
    named = {address.id for address in addresses}
    for entity in {entity for address in addresses if (entity := address.entity)}:
        for page in await registry.spellings(session, entity):
            if page.id not in named and (marked := moves.condemned(page, page.devices(), now)) != page:
                session.put(marked)
                session.note(page.id, "trigger", by="webhook, for another spelling")


async def revalidate(
    session: Session, router: Router, addresses: Sequence[Address], devices: Sequence[Device] | None = None
) -> None:
    for address, page in zip(addresses, await session.pages(addresses), strict=True):
        page = page.targeted(address, router.settings.devices, session.now)
        page = page.with_target(discovered=False, wanted_at=session.now)
        session.put(schedule.file(page, session.now, Urgency.ASKED, devices))
        session.note(page.id, "revalidate")
    await cluster.outdate_scripts(session)


async def forget(session: Session, router: Router, addresses: Sequence[Address]) -> None:
    for page in await session.pages(addresses):
        if page.target or page.copies:
            session.put(Page(page.id, page.key))
            session.note(page.id, "forgotten")


async def revalidate_scope(store: Store, scope: str) -> int:
    def filed(page: Page, now: float) -> Page:
        assert page.target
        in_scope = scope in (EVERY_ROUTE, page.target.route) and page.target.orphaned_at is None
        return schedule.file(page, now, Urgency.ROUTINE) if in_scope else page

    await store.write(cluster.outdate_scripts)
    return await store.rewrite_targets(filed)
