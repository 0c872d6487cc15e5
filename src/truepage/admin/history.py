"""Reads a URL's stored events and serves."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from truepage.db import rate_limits
from truepage.db.session import Session


class ServeRecord(NamedTuple):
    first_at: float
    last_at: float
    device: str
    read_at: float
    confirmed_at: float
    detail: str
    bot: str
    times: int
    body: str | None


async def events(session: Session, ids: Iterable[str], before: float, limit: int) -> list[dict[str, Any]]:
    """Returns the events of these ids, with the latest first."""
    rows = []
    for url_id in ids:
        rows += await session.fetch(tuple[float, str, str], "events_of", id=url_id, before=before, limit=limit)
    rows.sort(key=lambda row: -row[0])
    return [{"at": at, "kind": kind, **msgspec.json.decode(detail)} for at, kind, detail in rows[:limit]]


async def serves(session: Session, url_id: str, before: float, limit: int) -> list[ServeRecord]:
    hour = rate_limits.hour(before) + 1
    return await session.fetch(ServeRecord, "timeline_serves", id=url_id, hour=hour, before=before, limit=limit)
