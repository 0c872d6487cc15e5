"""A clear by pattern. It walks every copy, and keeps its place in the store, so that any process can finish it."""

from collections.abc import Sequence

import msgspec

from truepage.core import clearing
from truepage.core.clearing import Pattern
from truepage.core.value import Value
from truepage.store import cluster
from truepage.store.database import Row, as_json
from truepage.store.session import BATCH, Session
from truepage.store.store import Store

_NAME = "cache clear"
_SCANNED = 2000


class Clear(Value, frozen=True):
    query: str
    at: float
    moved_at: float
    after: str = ""
    """The last id that the walk has passed."""


async def running(store: Store) -> Clear | None:
    return _unpack(await store.quick("meta", name=_NAME))


async def begin(session: Session, query: str) -> Clear | None:
    """None while another is running."""
    if await cluster.locked_meta(session, _NAME):
        return None
    # A render under way could land behind the walk.
    pattern, leased = Pattern(query), await session.sql.rows("leased_keys")
    await pages(session, [url_id for url_id, key in leased if pattern.matches(key)])
    clear = Clear(query, session.now, session.now)
    await cluster.set_meta(session, _NAME, as_json(clear))
    return clear


async def advance(store: Store, clear: Clear) -> Clear | None:
    """One batch. None at the end, or if another process has moved the walk on."""
    pattern = Pattern(clear.query)

    async def scan(session: Session) -> tuple[list[str], str]:
        rows = await session.sql.rows("copy_keys_after", after=clear.after, limit=_SCANNED)
        ids = [url_id for url_id, key in dict(map(tuple, rows)).items() if pattern.matches(key)]
        if len(ids) > BATCH:
            return ids[:BATCH], ids[BATCH - 1]
        return ids, rows[-1][0] if len(rows) == _SCANNED else ""

    ids, after = await store.read(scan)

    async def write(session: Session) -> Clear | None:
        if _unpack(await session.sql.locked("meta", name=_NAME)) != clear:
            return None
        await pages(session, ids, clear.at)
        moved = clear.but(after=after, moved_at=session.now) if after else None
        await cluster.set_meta(session, _NAME, as_json(moved) if moved else "")
        return moved

    return await store.write(write)


async def pages(session: Session, ids: Sequence[str], at: float | None = None) -> None:
    """Clears these of what was read by `at`, or by now."""
    if at is None:
        await cluster.outdate_scripts(session)
    for page in await session.existing(ids):
        if (after := clearing.cleared(page, session.now if at is None else at, session.now)) != page:
            session.put(after)
            session.note(page.id, "cleared")


def _unpack(rows: Sequence[Row]) -> Clear | None:
    return msgspec.json.decode(rows[0][0], type=Clear) if rows and rows[0][0] else None
