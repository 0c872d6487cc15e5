"""An operator asks for pages to be rendered again, or to be deleted."""

from collections.abc import Sequence

from truepage.config.settings import EVERY_ROUTE
from truepage.config.values import Device
from truepage.db import nodes
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.model import findings
from truepage.model.events import Event
from truepage.model.findings import Suspect
from truepage.model.job import Urgency
from truepage.model.page import Page
from truepage.model.routes import Address, Router


async def revalidate(
    session: Session, router: Router, addresses: Sequence[Address], devices: Sequence[Device] | None = None
) -> None:
    for address, page in zip(addresses, await session.pages(addresses), strict=True):
        page = page.targeted(address, router.settings.devices, session.now)
        page = page.with_target(discovered=False, wanted_at=session.now)
        session.apply(page, Suspect(devices=devices, reason="revalidate"))
    await nodes.outdate_scripts(session)


async def revalidate_scope(store: Store, scope: str) -> int:
    def queued(page: Page, now: float) -> Page:
        assert page.target
        in_scope = scope in (EVERY_ROUTE, page.target.route) and page.target.orphaned_at is None
        return findings.apply(page, Suspect(urgency=Urgency.ROUTINE), now)[0] if in_scope else page

    await store.write(nodes.outdate_scripts)
    return await store.rewrite_targets(queued)


async def forget(session: Session, router: Router, addresses: Sequence[Address]) -> None:
    for page in await session.pages(addresses):
        if page.target or page.copies:
            session.delete(page, Event("forgotten"))
