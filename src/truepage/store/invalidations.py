"""A scope and an instant: no copy in the scope that was read before the instant is served."""

from typing import Literal, NamedTuple

from truepage.config.settings import EVERY_ROUTE
from truepage.core.standing import Invalidated
from truepage.store.session import Session

Source = Literal["operator", "canary"]


class Invalidation(NamedTuple):
    scope: str
    source: Source
    verifiable: bool
    at: float
    reason: str


async def add(
    session: Session, scope: str, reason: str, *, verifiable: bool = False, source: Source = "operator"
) -> Invalidation:
    """Rows of each source and kind are kept apart, so that a lenient one never replaces a strict one."""
    row = Invalidation(scope, source, verifiable, session.now, reason)
    await session.sql.rows("invalidate", **row._asdict())
    session.note(
        timeline_id(scope), "invalidated", scope=scope, by=source, reason=reason or None, verifiable=verifiable
    )
    return row


async def remove(session: Session, scope: str) -> bool:
    session.note(timeline_id(scope), "invalidation-undone", scope=scope)
    return bool(await session.sql.rows("delete_invalidation", scope=scope))


async def standing(session: Session) -> list[Invalidation]:
    rows = await session.sql.rows("invalidations")
    return [Invalidation(scope, source, bool(verifiable), at, reason) for scope, source, verifiable, at, reason in rows]


def latest(invalidations: list[Invalidation], *routes: str) -> Invalidated:
    covering = [row for row in invalidations if row.scope in (EVERY_ROUTE, *routes)]
    strictly, verifiably = (
        max((row.at for row in covering if row.verifiable is kind), default=None) for kind in (False, True)
    )
    return strictly, verifiably


async def copies_in(session: Session, scope: str) -> int:
    if scope == EVERY_ROUTE:
        return await session.total("copies") + await session.total("expiring")
    return sum(n for (n,) in await session.sql.rows("total", name=f"scope {scope}"))


def timeline_id(scope: str) -> str:
    """Where a scope's events are kept, for the timelines of all its URLs."""
    return f"scope {scope}"
