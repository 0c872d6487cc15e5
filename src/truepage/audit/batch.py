"""Judges one batch of pages. It only reads, and each read is by an index, so its cost doesn't grow with the site."""

from collections import Counter
from typing import NamedTuple

import msgspec

from truepage.audit import judging, sheets
from truepage.audit.facts import Notes, unpacked
from truepage.audit.judging import AuditedPage, DeadEnd, Twin
from truepage.db.json_values import id_list
from truepage.db.session import Session
from truepage.extract.record import Record, unpack

SIZE = 250
END = "g"
"""This follows every id."""
_decode_notes = msgspec.json.Decoder(Notes).decode


class _Row(NamedTuple):
    id: str
    listed: bool
    suppressed: str | None
    condition: str
    crawls: int
    notes: str | None
    frame: str | None
    links: bytes | None
    title_twin: str | None
    description_twin: str | None


class Frame(NamedTuple):
    id: str
    links: bytes
    sheets: str


class JudgedBatch(NamedTuple):
    last: str
    """The id of its last page, or `END`."""
    findings: dict[tuple[str, str], tuple[int, str]]
    """The crawls and the detail, by a page's id and a check's name."""
    pages: Counter[str]
    """How many pages were `audited`, are `waiting` for a render, and so on."""
    sheets: set[str]


async def judged(session: Session, after: str) -> JudgedBatch:
    rows = await session.fetch(_Row, "audit_batch", after=after, limit=SIZE)
    last, rows = rows[-1].id if len(rows) == SIZE else END, [row for row in rows if row.condition != "orphaned"]
    frames = await session.fetch(Frame, "audit_frames", ids=id_list({row.frame for row in rows if row.frame}))
    menus = {frame.id: unpacked(frame.links) for frame in frames}
    linked = {frame.id: msgspec.json.decode(frame.sheets, type=list[str]) for frame in frames}
    links = {row.id: unpacked(row.links) for row in rows if row.links}
    broken = await _broken(session, set[str]().union(*menus.values(), *links.values()))
    batch = JudgedBatch(last, {}, Counter(), set[str]().union(*linked.values()))
    problems = await sheets.problems(session, batch.sheets)
    records = await _records(session, [row.id for row in rows if row.title_twin or row.description_twin])

    in_menu = {frame: [broken[link] for link in broken.keys() & menu] for frame, menu in menus.items()}
    for row in rows:
        notes, its_sheets = _decode_notes(row.notes) if row.notes else Notes(), linked.get(row.frame or "", ())
        own = [broken[link] for link in broken.keys() & links.get(row.id, ())] if broken else []
        dead = [problem for sheet in its_sheets if (problem := problems.get(sheet))]
        twins = _twins(row, records.get(row.id) or Record())
        page = AuditedPage(row.listed, row.suppressed, notes, twins, own + in_menu.get(row.frame or "", []), dead)
        for name, detail in judging.faults_of(page).items():
            batch.findings[row.id, name] = row.crawls, detail
        batch.pages["audited" if row.notes else "waiting" if row.condition == "pending" else "earlier"] += 1
        batch.pages["shell-unseen"] += notes.shell_unseen
        batch.pages["sheets-unknown"] += any(sheet not in problems for sheet in its_sheets)
    return batch


async def _broken(session: Session, links: set[str]) -> dict[str, str]:
    found = dict[str, DeadEnd]()
    for _ in range(judging.MOST_REDIRECTS + 1):
        if not links:
            break
        rows = await session.fetch(tuple[str, str, bool, str | None], "dead_ends", links=id_list(links))
        for link, key, is_gone, notes in rows:
            found[link] = DeadEnd(key, is_gone, _decode_notes(notes).destination if notes else "")
        links = {further for link, *_ in rows if (further := found[link].next_link)} - found.keys()
    return judging.broken_among(found)


async def _records(session: Session, ids: list[str]) -> dict[str, Record]:
    rows = dict(await session.fetch(tuple[str, str], "audit_records", ids=id_list(ids))) if ids else {}
    return {url_id: unpack(packed) for url_id, packed in rows.items()}


def _twins(row: _Row, record: Record) -> dict[str, Twin]:
    both = {
        "duplicate-title": (row.title_twin, record.title),
        "duplicate-description": (row.description_twin, record.meta_description),
    }
    return {name: Twin(key, text or "") for name, (key, text) in both.items() if key}
