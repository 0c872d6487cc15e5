"""A scope and an instant: no copy in the scope that was read before the instant is served."""

from functools import lru_cache
from typing import Literal, NamedTuple

import msgspec

from truepage.config.settings import EVERY_ROUTE
from truepage.core import invalidation
from truepage.core.invalidation import Cover, Patterns
from truepage.core.routes import Address, Router
from truepage.core.standing import Invalidated
from truepage.store import cluster
from truepage.store.database import as_json
from truepage.store.session import Session

Source = Literal["operator", "canary"]

_LAST_ID = "last invalidation"
_KEPT_OF_A_KIND = 10
"""A later invalidation covers all that a like one did, so the earlier ones matter only to an undo."""


class Invalidation(NamedTuple):
    id: int
    scope: str
    source: Source
    verifiable: bool
    at: float
    reason: str


async def add(
    session: Session, router: Router, scope: str, reason: str, *, verifiable: bool = False, source: Source = "operator"
) -> Invalidation:
    last_id = await cluster.locked_meta(session, _LAST_ID)
    row = Invalidation(int(last_id) + 1, scope, source, verifiable, session.now, reason)
    written = row._asdict() | {"patterns": as_json(invalidation.patterns_of(scope, router.settings))}
    await cluster.set_meta(session, _LAST_ID, str(row.id))
    await session.sql.rows("invalidate", **written)
    await session.sql.rows("delete_old_invalidations", keep=_KEPT_OF_A_KIND, **written)
    await cluster.outdate_scripts(session)
    session.note(
        timeline_id(scope), "invalidated", scope=scope, by=source, reason=reason or None, verifiable=verifiable
    )
    return row


async def remove(session: Session, scope: str, only_id: int | None = None) -> Invalidation | None:
    """Lifts the scope's latest invalidation, or the one with this id."""
    matching = [row for row in await standing(session) if row.scope == scope and only_id in (None, row.id)]
    if not matching or not await session.sql.rows("delete_invalidation", id=matching[-1].id):
        return None
    session.note(timeline_id(scope), "invalidation-undone", scope=scope)
    return matching[-1]


async def standing(session: Session) -> list[Invalidation]:
    """The oldest comes first."""
    rows = await session.sql.rows("invalidations")
    return [
        Invalidation(number, scope, source, bool(verifiable), at, reason)
        for number, scope, source, verifiable, at, reason in rows
    ]


async def covers(session: Session) -> list[Cover]:
    [(listed,)] = await session.sql.rows("invalidation_covers")
    return _covers_in(listed) if listed else []


def covering(listed: str | None, address: Address, copy_route: str) -> Invalidated:
    """For a look-up's row, which lists the invalidations only if one of them is later than its copy."""
    return invalidation.latest(_covers_in(listed), address, copy_route) if listed else (None, None)


@lru_cache(4)
def _covers_in(listed: str) -> list[Cover]:
    return [
        Cover(scope, bool(verifiable), at, msgspec.json.decode(patterns, type=Patterns))
        for scope, verifiable, at, patterns in msgspec.json.decode(listed)
    ]


async def copies_in(session: Session, scope: str) -> int:
    if scope == EVERY_ROUTE:
        return await session.total("copies") + await session.total("expiring")
    return sum(n for (n,) in await session.sql.rows("total", name=f"scope {scope}"))


def timeline_id(scope: str) -> str:
    """Where a scope's events are kept, for the timelines of all its URLs."""
    return f"scope {scope}"
