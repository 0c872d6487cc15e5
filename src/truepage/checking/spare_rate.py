"""Takes calls for checks that go before a sweep, but after those for which a crawler is waiting."""

from functools import partial

from truepage.db.rate_limits import CallRate, Lead
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.model.routes import Router

_GIVES_WAY_FOR = 1.0
"""After this long it stands in line with urgent checks, so that it gets some calls however many crawlers come."""
_PATIENCE = 30.0


async def take(store: Store, router: Router, endpoint: str) -> bool:
    """Waits for one call. Returns False if the endpoint has asked for a long pause."""
    began = store.now()
    while opens_at := await store.write(partial(_try, router=router, endpoint=endpoint, began=began)):
        if opens_at > began + _PATIENCE:
            return False
        await store.sleep_until(opens_at)
    return True


async def _try(session: Session, router: Router, endpoint: str, began: float) -> float | None:
    lead = Lead.URGENT if session.now - began >= _GIVES_WAY_FOR else Lead.HALF
    rate = CallRate(session, router, endpoint)
    if not (opens_at := await rate.take_for_check(lead=lead)) or lead is Lead.URGENT:
        return opens_at
    return await rate.backs_off_until() or min(opens_at, began + _GIVES_WAY_FOR)
