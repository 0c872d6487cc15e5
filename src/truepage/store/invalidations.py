"""A scope and an instant: no copy in the scope that was read before the instant is served."""

from typing import NamedTuple

from truepage.config.settings import EVERY_ROUTE
from truepage.store.session import Session


class Invalidation(NamedTuple):
    scope: str
    at: float
    reason: str


async def add(session: Session, scope: str, reason: str) -> Invalidation:
    await session.sql.rows("invalidate", scope=scope, now=session.now, reason=reason)
    return Invalidation(scope, session.now, reason)


async def remove(session: Session, scope: str) -> bool:
    return bool(await session.sql.rows("delete_invalidation", scope=scope))


async def standing(session: Session) -> list[Invalidation]:
    return [Invalidation(*row) for row in await session.sql.rows("invalidations")]


def latest(invalidations: list[Invalidation], *routes: str) -> float | None:
    return max((row.at for row in invalidations if row.scope in (EVERY_ROUTE, *routes)), default=None)


async def copies_in(session: Session, scope: str) -> int:
    return int((await session.sql.rows("copies_in_scope", scope=scope))[0][0])
