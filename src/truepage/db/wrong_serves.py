"""Counts the serves of copies that were found wrong, and never one serve twice.

A serve is added to its copy's tally, and counted when the copy is found. If the copy has been found already, as when
the count comes late or a dry run leaves the copy in service, the serve is counted at once and stays out of the tally.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from truepage.config.values import Device
from truepage.metrics.declared import SERVED_WRONG_SECONDS, WRONG_FIELDS, WRONG_SERVES
from truepage.model.events import ServedWrong
from truepage.model.page import Page

if TYPE_CHECKING:
    from truepage.db.session import Session

_IN_THE_TIMELINE = ("by", "device", "field", "fields", "rightAt", "copyReadAt")


class ServedCopy(NamedTuple):
    """A copy as it was when it was served."""

    url_id: str
    device: Device
    read_at: float
    confirmed_at: float


class _Detection(NamedTuple):
    row: int
    detector: str
    field: str


async def note(session: "Session", served: Iterable[tuple[ServedCopy, int, float]]) -> None:
    """Takes each copy with how often it was served, and when it last was."""
    if not (rows := sorted(served)):
        return
    listed = _json([(*copy, last_at, row) for row, (copy, _, last_at) in enumerate(rows)])
    if session.sql.dialect == "postgres":
        # Whoever finds a copy holds its lock, so no finding can come between the next two statements.
        await session.sql.locked("served_copies", serves=listed)
    found = {one.row: one for one in await session.fetch(_Detection, "detections_of_serves", serves=listed)}
    tallies: dict[tuple[str, Device], tuple[int, float]] = {}
    for row, (copy, times, last_at) in enumerate(rows):
        if one := found.get(row):
            session.after_commit(WRONG_SERVES.add, one.detector, one.field, amount=times)
        else:
            others, others_at = tallies.get(copy[:2], (0, 0))
            tallies[copy[:2]] = others + times, max(others_at, last_at)
    await session.sql.rows("tally_serves", serves=_json([(*copy, *tally) for copy, tally in tallies.items()]))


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


def _json(rows: object) -> str:
    return msgspec.json.encode(rows).decode()
