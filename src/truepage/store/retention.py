"""Keeping the store bounded. Each function does one batch, and returns how much it removed."""

from truepage.config.settings import Discovery
from truepage.core.pages import Page
from truepage.store import limits
from truepage.store.session import BATCH, Session

HISTORY_KEPT_FOR = 30 * 86400
_DETECTIONS_KEPT_FOR = 7 * 86400
_DISCOVERED_KEPT_FOR = 30 * 86400


async def admit_discovery(session: Session, discovery: Discovery) -> bool:
    """Whether one more URL may be taken on from a crawler."""
    return discovery.max_targets > 0 and await limits.spend(session, "discovery", discovery.max_per_hour)


async def evict(session: Session, discovery: Discovery) -> int:
    """Past a size, the least recently asked for go."""
    evicted = 0
    if (excess := await session.total("discovered") - discovery.max_targets) > 0:
        oldest = await session.sql.rows("least_asked_targets", limit=min(excess, BATCH))
        for page in await session.existing(url_id for (url_id,) in oldest):
            if page.target and page.target.discovered:
                session.put(Page(page.id, page.key))
                evicted += 1
    if (excess := await session.total("expiring_bytes") - discovery.max_bytes) > 0:
        doomed = []
        for url_id, size in await session.sql.rows("least_asked_copies", limit=BATCH):
            if excess > 0:
                doomed.append(url_id)
                excess -= size
        for page in await session.existing(doomed):
            session.put(page.but(copies={device: copy for device, copy in page.copies.items() if not copy.expires_at}))
        evicted += len(doomed)
    return evicted


async def drop_forgotten(session: Session, max_age: float) -> int:
    """A discovered page is rendered only on demand, but it would be swept for ever."""
    before = session.now - max(_DISCOVERED_KEPT_FOR, max_age)
    forgotten = await session.sql.rows("long_unasked_targets", before=before, limit=BATCH)
    for page in await session.existing(url_id for (url_id,) in forgotten):
        if page.target and page.target.discovered and page.target.asked_at < before:
            session.put(Page(page.id, page.key))
    return len(forgotten)


async def drop_expired(session: Session) -> int:
    expired = await session.sql.rows("expired_copies", now=session.now, limit=BATCH)
    for page in await session.existing(url_id for (url_id,) in expired):
        kept = {device: copy for device, copy in page.copies.items() if (copy.expires_at or 1e99) > session.now}
        session.put(page.but(copies=kept))
    return len(expired)


async def drop_orphans(session: Session, grace: float) -> int:
    """The grace lets a mistaken edit of `sites` or a route be undone with nothing lost."""
    orphans = await session.sql.rows("old_orphans", before=session.now - grace, limit=BATCH)
    for page in await session.existing(url_id for (url_id,) in orphans):
        if page.target and page.target.orphaned_at is not None:
            session.put(Page(page.id, page.key))
    return len(orphans)


async def drop_history(session: Session, most_events: int) -> int:
    await session.sql.rows("delete_old_budgets", hour=limits.hour(session.now) - 1)
    before, batch = session.now - HISTORY_KEPT_FOR, 4 * BATCH
    await session.sql.rows("delete_old_passes", before=before)
    events = await session.sql.rows("delete_old_events", before=before, keep=most_events, limit=batch)
    detections = await session.sql.rows("delete_old_detections", before=session.now - _DETECTIONS_KEPT_FOR, limit=batch)
    excess = await session.total("serves") - most_events
    before_hour = limits.hour(session.now) + 1 if excess > 0 else limits.hour(before)
    serves = await session.sql.rows(
        "delete_old_serves", hour=before_hour, limit=min(batch, excess) if excess > 0 else batch
    )
    session.count("serves", -len(serves))
    return len(events) + len(detections) + len(serves)
