"""The site says that some URLs have changed."""

from collections.abc import Sequence

from truepage.db.session import Session
from truepage.entities import moves, storage
from truepage.model.copy import ROW_BYTES, Copy
from truepage.model.findings import Wrong
from truepage.model.freshness import expiry
from truepage.model.page import Page
from truepage.model.routes import Address, Router
from truepage.model.structs import replace


async def changed(session: Session, router: Router, addresses: Sequence[Address]) -> None:
    for address, page in zip(addresses, await session.pages(addresses), strict=True):
        if page.target or not address.route.keeps_raw:
            page = page.targeted(address, router.settings.devices, session.now).with_target(wanted_at=session.now)
        else:
            page = _with_placeholders(page, address, router, session.now)
        session.apply(page, Wrong(source="webhook"))
    named = {address.id for address in addresses}
    for entity in {entity for address in addresses if (entity := address.entity)}:
        for page in await storage.pages_of(session, entity):
            if page.id not in named:
                session.apply(page, Wrong(source="webhook, for another spelling", action=moves.action_for(page)))


def _with_placeholders(page: Page, address: Address, router: Router, now: float) -> Page:
    """With no target to remember the change, an empty copy does, so that a reply being captured is not stored."""
    empty = Copy("raw", 200, "", None, now, address.route.label, size=ROW_BYTES, asked_at=now)
    placeholders = dict.fromkeys(router.settings.devices, replace(empty, expires_at=expiry(empty, router.settings)))
    return replace(page, copies=placeholders | page.copies)
