"""Reads about many pages, none of which grows with their number."""

from collections.abc import Collection
from typing import NamedTuple

from truepage.db.session import Session
from truepage.model.page import Page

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


async def right_since(session: Session, since: float) -> Lately:
    sample = await session.fetch(tuple[str, float, float, float | None], "sample_of_copies", limit=_SAMPLE)
    right = [
        wrong_at is None and max(read_at, confirmed_at) >= since
        for kind, read_at, confirmed_at, wrong_at in sample
        if kind == "render"
    ]
    return Lately(sum(right), len(right))


async def found_wrong(session: Session, since: float, limit: int) -> list[tuple[str, float]]:
    """The keys of the pages last found wrong, each with when."""
    latest = dict(reversed(await session.fetch(tuple[str, float], "latest_detections", since=since, limit=4 * limit)))
    pages = await session.existing(sorted(latest, key=lambda url_id: -latest[url_id])[:limit])
    return [(page.key, latest[page.id]) for page in pages]
