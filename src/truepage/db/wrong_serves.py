"""Counts the serves of copies that were found wrong, and never one serve twice.

A serve is added to its copy's tally, and counted when the copy is found. If the copy has been found already, as when
the count comes late or a dry run leaves the copy in service, the serve is counted at once and stays out of the tally.

A copy's row is wide, so in a large store each tally rewrites a disk page of its own. So the serves of a flood
are set aside in a narrow table, and tallied when a session next locks their page, before any decision sees it.
"""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from truepage.config.values import Device
from truepage.db.database import Connection
from truepage.db.json_values import as_json
from truepage.metrics.declared import SERVED_WRONG_SECONDS, WRONG_FIELDS, WRONG_SERVES
from truepage.model.events import ServedWrong
from truepage.model.page import Page

if TYPE_CHECKING:
    from truepage.db.session import Session

_IN_THE_TIMELINE = ("by", "device", "field", "fields", "rightAt", "copyReadAt")
_FLOOD_OF_COPIES = 1000


class Served(msgspec.Struct, gc=False):
    """A copy as it was when it was served, with when it last was, and how often."""

    url_id: str
    device: Device
    read_at: float
    confirmed_at: float
    last_at: float
    times: int


class _Detection(NamedTuple):
    row: int
    detector: str
    field: str


async def note(session: "Session", served: Iterable[Served]) -> None:
    if not (rows := sorted(served, key=attrgetter("url_id"))):
        return
    listed = as_json(
        [(one.url_id, one.device, one.read_at, one.confirmed_at, one.last_at, row) for row, one in enumerate(rows)]
    )
    if session.sql.dialect == "postgres":
        # Whoever finds a copy holds its lock, so no finding can come between the next two statements.
        await session.sql.locked("served_copies", serves=listed)
    found = {one.row: one for one in await session.fetch(_Detection, "detections_of_serves", serves=listed)}
    tallies: dict[tuple[str, Device], tuple[int, float]] = {}
    for row, one in enumerate(rows):
        if detection := found.get(row):
            session.after_commit(WRONG_SERVES.add, detection.detector, detection.field, amount=one.times)
        else:
            others, others_at = tallies.get(copy := (one.url_id, one.device), (0, 0))
            tallies[copy] = others + one.times, max(others_at, one.last_at)
    query = "tally_serves" if len(tallies) < _FLOOD_OF_COPIES else "set_serves_aside"
    await session.sql.rows(query, serves=as_json([(*copy, *tally) for copy, tally in tallies.items()]))


async def tally_set_aside(sql: Connection, ids: str) -> bool:
    """Takes the listed ids of pages whose copies are locked. Returns whether any of them had serves set aside."""
    if serves := await sql.rows("take_serves_set_aside", ids=ids):
        await sql.rows("tally_serves", serves=as_json(serves))
    return bool(serves)


async def count(session: "Session", url_id: str, event: ServedWrong) -> dict[str, object] | None:
    """Counts what the event adds to earlier ones about its copy. Returns its detail, if the timeline should show it."""
    by, copy = str(event.by), {"url_id": url_id, "device": event.device, "read_at": event.copy_read_at}
    earlier = await session.fetch(tuple[int, float], "detections_of_copy", lock=False, **copy)
    serves = max(0, min(event.serves, event.all_serves - sum(counted for counted, _ in earlier)))
    row = {"right_at": event.right_at, "by": by, "field": event.field, "serves": serves, "now": session.now}
    # A dry run finds the same copy again at every pass.
    if not await session.sql.rows("add_copy_detection", **copy, **row):
        return None
    is_news = all(found_at < event.right_at for _, found_at in earlier)
    if is_news:
        session.after_commit(SERVED_WRONG_SECONDS.observe, session.now - event.right_at, by, event.field)
        for field in event.fields or [event.field]:
            session.after_commit(WRONG_FIELDS.add, field)
    for canonical in event.spellings:
        if session.sql.dialect == "postgres":
            # Serves that another node is adding just now must be either in the tally, or see the detection.
            await session.sql.locked("brief_copies_to_detect", canonical=canonical)
        serves += sum(await session.column(int, "detect_brief_copies", lock=False, canonical=canonical, **row))
    session.after_commit(WRONG_SERVES.add, by, event.field, amount=serves)
    if not (serves or (is_news and event.is_compared)):
        return None
    return {name: value for name, value in msgspec.to_builtins(event).items() if name in _IN_THE_TIMELINE}


def writes(before: Page, after: Page) -> Iterator[dict[str, object]]:
    """A brief copy of another URL's page may expire before that page is found wrong, so it leaves its serves there."""
    for device, copy in before.copies.items():
        if device not in after.copies and copy.kind == "brief" and copy.status == 200 and copy.tally.serves:
            row = {"url_id": before.id, "device": device, "read_at": copy.read_at, "canonical": copy.claims.canonical}
            yield row | {"serves": copy.tally.serves, "served_at": copy.tally.served_at}
