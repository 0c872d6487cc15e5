"""Limits the bodies that are kept after a new render has replaced them. Each function does one batch."""

from collections import defaultdict

from truepage.config.settings import Settings
from truepage.db import disk_space
from truepage.db.json_values import as_json, id_list
from truepage.db.page_history import PAST_BYTES
from truepage.db.session import Session
from truepage.retention.cleanup import HISTORY_KEPT_FOR

FOR_EACH_PAGE = 5
NEARLY_FULL = 0.85
_ROOM = "room for past bodies"
_SERVES_ARE_WRITTEN_WITHIN = 60
_TRIMMED_TO = 0.9
"""The rest of the room is for the bodies that arrive until the next clean-up."""
_BATCH = 100


async def room(session: Session, settings: Settings) -> int:
    is_short = await disk_space.is_full(session) or await disk_space.share_used(session) > NEARLY_FULL
    if is_short or not settings.timeline.max_events:
        return 0
    most = settings.timeline.max_html_bytes
    return min(most, settings.store_max_bytes // 10) if settings.store_max_bytes else most


async def trim(session: Session, settings: Settings) -> int:
    """Tells writers how much room there is, and deletes the oldest bodies that are past it or too old."""
    allowed, used = await room(session, settings), await session.history_total(PAST_BYTES)
    if str(allowed) != await session.meta(_ROOM):
        await session.set_meta(_ROOM, str(allowed))
    if used and not allowed and session.sql.dialect == "postgres":
        await session.sql.rows("truncate_past_bodies")
        # The table is locked now, so no other writer has a change to this total under way.
        session.add_to_history_total(PAST_BYTES, -await session.history_total(PAST_BYTES))
        return 0
    excess, doomed = used - _TRIMMED_TO * allowed, []
    for reviewed in (True, False) if used else ():
        oldest = await session.fetch(tuple[str, str, int, float], "oldest_past_bodies", reviewed=reviewed, limit=_BATCH)
        for url_id, body, size, replaced_at in oldest:
            if excess > 0 or replaced_at < session.now - HISTORY_KEPT_FOR:
                doomed.append((url_id, body))
                excess -= size
        if doomed:
            break
    return await _delete(session, doomed)


async def review(session: Session) -> int:
    """Only a serve leads to a past body, so each page keeps the few that crawlers were given last."""
    before = session.now - _SERVES_ARE_WRITTEN_WITHIN
    if not (ids := await session.column(str, "unreviewed_past_bodies", before=before, limit=_BATCH)):
        return 0
    found = await session.fetch(tuple[str, str, float | None], "past_bodies_of", ids=id_list(ids), before=before)
    kept, doomed = defaultdict[str, int](int), []
    for url_id, body, sent_at in sorted(found, key=lambda row: -(row[2] or 0)):
        if sent_at and kept[url_id] < FOR_EACH_PAGE:
            kept[url_id] += 1
        else:
            doomed.append((url_id, body))
    await _delete(session, doomed)
    await session.sql.rows("review_past_bodies", ids=id_list(ids), before=before)
    return len(ids)


async def _delete(session: Session, bodies: list[tuple[str, str]]) -> int:
    sizes = await session.column(int, "delete_past_bodies", bodies=as_json(bodies)) if bodies else []
    session.add_to_history_total(PAST_BYTES, -sum(sizes))
    return len(sizes)
