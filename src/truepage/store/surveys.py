"""Reads about many pages, none of which grows with their number."""

from collections.abc import Collection
from typing import NamedTuple

from truepage.core.pages import Page
from truepage.store.session import Session

_INDEXED = 200
_SAMPLE = 2000

Cursor = tuple[str, str]


class Lately(NamedTuple):
    """Of a sample of rendered copies, how many were rendered or confirmed lately."""

    right: int
    sampled: int


async def search(
    session: Session, prefix: str, conditions: Collection[str], after: Cursor | None, limit: int
) -> list[Page]:
    """In the order of `cursor`. Keys are ASCII, so none that starts with the prefix is past its end."""
    after_key, after_id = max(after or ("", ""), (prefix[:_INDEXED], ""))
    bounds = {"prefix": prefix, "after_key": after_key, "after_id": after_id, "end_key": f"{prefix[:_INDEXED]}\x7f"}
    found = [
        (key, url_id)
        for condition in conditions
        for key, url_id in await session.sql.rows("search", condition=condition, limit=limit, **bounds)
    ]
    return await session.existing(url_id for _, url_id in sorted(found)[:limit])


def cursor(page: Page) -> Cursor:
    return page.key[:_INDEXED], page.id


async def _totals(session: Session, kind: str, last_bucket: int) -> list[tuple[str, int, int]]:
    rows = await session.sql.rows("totals_named", first=kind, last=f"{kind}!", bucket=last_bucket)
    return [(name.removeprefix(kind).strip(), bucket, n) for name, bucket, n in rows]


async def by_condition(session: Session) -> dict[str, int]:
    return {name: n for name, _, n in await _totals(session, "condition", 0)}


async def queued_by_route(session: Session) -> list[tuple[str, int]]:
    return [(name.partition(" ")[2], n) for name, _, n in await _totals(session, "lane", 99)]


async def due_by_minute(session: Session, until: float) -> list[tuple[float, int]]:
    return [(minute * 60, n) for _, minute, n in await _totals(session, "minute", int(until // 60))]


async def right_since(session: Session, since: float) -> Lately:
    copies = [row[1:] for row in await session.sql.rows("sample_of_copies", limit=_SAMPLE) if row[0] == "render"]
    return Lately(
        sum(wrong_at is None and max(read_at, confirmed_at) >= since for read_at, confirmed_at, wrong_at in copies),
        len(copies),
    )


async def found_wrong(session: Session, since: float, limit: int) -> list[tuple[str, float]]:
    """The keys of the pages last found wrong, each with when."""
    latest = dict(
        reversed(
            [(url_id, at) for url_id, at in await session.sql.rows("latest_detections", since=since, limit=4 * limit)]
        )
    )
    pages = await session.existing(sorted(latest, key=lambda url_id: -latest[url_id])[:limit])
    return [(page.key, latest[page.id]) for page in pages]
