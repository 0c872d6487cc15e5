"""Keeps a replaced render's body for the timeline, and deletes a page's past bodies and fetch counts with its target.

`retention/past_bodies.py` says how much room there is for the bodies. Until it has, none is kept.
"""

from collections import Counter
from collections.abc import Sequence

from truepage.db.database import Connection
from truepage.db.json_values import as_json
from truepage.model.copy import ROW_BYTES
from truepage.model.page import Page

PAST_BYTES, FETCH_ROWS = "history past bytes", "history fetch rows"
"""These name running totals."""


async def write(sql: Connection, changes: Sequence[tuple[Page, Page]]) -> Counter[str]:
    """Takes each page before and after, while its old bodies are still stored. Returns the changes to the totals."""
    totals = Counter[str]()
    replaced = {(after.id, body) for before, after in changes if after.target for body in _replaced(before, after)}
    if replaced:
        kept = await sql.rows("keep_past_bodies", replaced=as_json(sorted(replaced)), now=sql.now, row_bytes=ROW_BYTES)
        totals[PAST_BYTES] += sum(size for (size,) in kept)
    if deleted := [(before.id,) for before, after in changes if before.target and not after.target]:
        totals[PAST_BYTES] -= sum(size for (size,) in await sql.rows("delete_past_bodies_of", ids=as_json(deleted)))
        totals[FETCH_ROWS] -= len(await sql.rows("delete_fetches_of", ids=as_json(deleted)))
    return totals


def _replaced(before: Page, after: Page) -> set[str]:
    rendered = {copy.body for copy in before.copies.values() if copy.kind == "render" and copy.body}
    return rendered - {copy.body for copy in after.copies.values()}
