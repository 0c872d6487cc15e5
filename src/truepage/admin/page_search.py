"""Searches the pages. No query here gets slower as their number grows."""

import itertools
from collections.abc import Collection

from truepage.db import totals
from truepage.db.session import Session
from truepage.model.page import Page

MOST_COUNTED = 2000
_INDEXED = 200

Cursor = tuple[str, str]


async def search(
    session: Session, prefix: str, conditions: Collection[str], after: Cursor | None, limit: int
) -> list[Page]:
    """Returns pages in the order of `cursor`. A condition is a page's own, or `outdated` or `unchecked`."""
    found = [row for condition in conditions for row in await _cursors(session, prefix, condition, after, limit)]
    return await session.existing(url_id for _, url_id in sorted(found)[:limit])


async def count(session: Session, prefixes: Collection[str], conditions: Collection[str]) -> int:
    """Returns how many pages match. It stops at one more than `MOST_COUNTED`."""
    found: set[Cursor] = set()
    for prefix, condition in itertools.product(prefixes, conditions):
        if len(found) <= MOST_COUNTED:
            found.update(await _cursors(session, prefix, condition, None, MOST_COUNTED + 1))
    return min(len(found), MOST_COUNTED + 1)


async def counts(session: Session) -> dict[str, int]:
    """Returns how many pages are in each condition. Time alone outdates a page, so those have no running total."""
    others = {"outdated": await _count_outdated(session), "unchecked": await session.total("unchecked")}
    return await totals.by_condition(session) | others


async def _count_outdated(session: Session) -> int:
    # A page has a copy for each of at most two devices.
    [pages] = await session.column(int, "count_outdated", now=session.now, limit=2 * (MOST_COUNTED + 1))
    return min(pages, MOST_COUNTED + 1)


async def _cursors(session: Session, prefix: str, condition: str, after: Cursor | None, limit: int) -> list[Cursor]:
    """Keys are ASCII, so all that start with the prefix precede `end_key`."""
    query = "search_unchecked" if condition == "unchecked" else "search"
    if condition == "outdated":
        # The index by key also holds each copy that has a time ahead, so a few would be hard to find in it.
        query = "search_many_outdated" if await _count_outdated(session) > MOST_COUNTED else "search_few_outdated"
    after_key, after_id = max(after or ("", ""), (prefix[:_INDEXED], ""))
    bounds = {"prefix": prefix, "after_key": after_key, "after_id": after_id, "end_key": f"{prefix[:_INDEXED]}\x7f"}
    return await session.fetch(
        tuple[str, str], query, lock=False, condition=condition, now=session.now, limit=limit, **bounds
    )


def cursor(page: Page) -> Cursor:
    return page.key[:_INDEXED], page.id


async def unchecked(session: Session, limit: int) -> dict[str, str]:
    """Returns the keys of some pages that their inputs can't confirm, each with the reason."""
    # A page has a copy for each of at most two devices.
    reasons = dict(await session.fetch(tuple[str, str], "unchecked_copies", limit=2 * limit))
    return dict(sorted(list(reasons.items())[:limit]))
