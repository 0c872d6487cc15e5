"""What happened to a URL, and who was given what."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from truepage.store import demand, limits, room
from truepage.store.database import as_json
from truepage.store.session import Session


class Served(NamedTuple):
    first_at: float
    last_at: float
    device: str
    read_at: float
    confirmed_at: float
    detail: str
    bot: str
    times: int


async def note_serves(session: Session, answers: Mapping[demand.Answer, demand.Seen]) -> None:
    if await room.is_full(session):
        return
    rows = [(*answer, *astuple(seen)) for answer, seen in sorted(answers.items()) if answer[4] != demand.WANTED]
    written = await session.sql.rows("add_serves", answers=as_json(rows), hour=limits.hour(session.now))
    session.count("serves", sum(writes == 1 for (writes,) in written))


async def events(session: Session, ids: Iterable[str], before: float, limit: int) -> list[dict[str, Any]]:
    """The latest first."""
    rows = [row for one in ids for row in await session.sql.rows("events_of", id=one, before=before, limit=limit)]
    rows.sort(key=lambda row: -row[0])
    return [{"at": at, "kind": kind, **msgspec.json.decode(detail)} for at, kind, detail in rows[:limit]]


async def serves(session: Session, url_id: str, before: float, limit: int) -> list[Served]:
    rows = await session.sql.rows("serves_of", id=url_id, hour=limits.hour(before) + 1, before=before, limit=limit)
    return [Served(*row) for row in rows]
