"""An invalidation is a scope and a time. No copy in the scope that was read before that time is served."""

from typing import Literal, NamedTuple

from truepage.config.settings import DEFAULT_ROUTE, EVERY_ROUTE, Settings
from truepage.db import nodes
from truepage.db.json_values import as_json
from truepage.db.session import Session
from truepage.model.events import ScopeEvent
from truepage.model.freshness import Patterns
from truepage.model.routes import Router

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
    row = Invalidation(int(await session.locked_meta(_LAST_ID)) + 1, scope, source, verifiable, session.now, reason)
    written = row._asdict() | {"patterns": as_json(patterns_of(scope, router.settings))}
    await session.set_meta(_LAST_ID, str(row.id))
    await session.sql.rows("invalidate", **written)
    await session.sql.rows("delete_old_invalidations", keep=_KEPT_OF_A_KIND, **written)
    session.forget_covers()
    await nodes.outdate_scripts(session)
    event = ScopeEvent("invalidated", source, scope=scope, reason=reason, verifiable=verifiable)
    session.record(timeline_id(scope), event)
    return row


async def remove(session: Session, scope: str, only_id: int | None = None) -> Invalidation | None:
    """Lifts the scope's latest invalidation, or the one with this id."""
    matching = [row for row in await in_force(session) if row.scope == scope and only_id in (None, row.id)]
    if not matching or not await session.sql.rows("delete_invalidation", id=matching[-1].id):
        return None
    session.forget_covers()
    session.record(timeline_id(scope), ScopeEvent("invalidation-undone", scope=scope))
    return matching[-1]


async def in_force(session: Session) -> list[Invalidation]:
    """The oldest comes first."""
    return await session.fetch(Invalidation, "invalidations")


async def copies_in(session: Session, scope: str) -> int:
    if scope == EVERY_ROUTE:
        return await session.total("copies") + await session.total("expiring")
    return sum(await session.column(int, "total", name=f"scope {scope}"))


def patterns_of(scope: str, settings: Settings) -> Patterns:
    patterns: list[tuple[str | None, str]] = []
    for route in settings.ingress.routes:
        patterns.append((route.site, route.path_pattern.pattern))
        if route.label == scope:
            return patterns
    return [*patterns, (None, "")] if scope == DEFAULT_ROUTE else []


def timeline_id(scope: str) -> str:
    """A scope's events are kept under this id, and shown in the timelines of all its URLs."""
    return f"scope {scope}"
