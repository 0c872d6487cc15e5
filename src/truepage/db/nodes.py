"""Records which nodes are alive, and a few values that they share."""

import secrets
from collections.abc import Collection
from typing import NamedTuple

from truepage.db.clock import CLOCK_SEEN
from truepage.db.session import Session

HEARTBEAT_EVERY = 2.0
_SCRIPTS_OUTDATED_AT = "scripts outdated at"
_DEAD_AFTER = 10.0
_FORGOTTEN_AFTER = 3600.0


class LiveNode(NamedTuple):
    name: str
    roles: list[str]
    slots: int
    started_at: float
    seen_at: float
    problem: str | None
    sites: list[str]


async def heartbeat(
    session: Session,
    name: str,
    roles: Collection[str],
    slots: int,
    problem: str | None = None,
    sites: Collection[str] = (),
) -> None:
    listed = {"roles": ",".join(sorted(roles)), "sites": " ".join(sites)}
    await session.sql.rows("heartbeat", name=name, slots=slots, now=session.now, problem=problem, **listed)
    await note_time(session)


async def note_time(session: Session) -> None:
    """Lets whoever opens the store next notice that its machine's clock is behind."""
    await session.set_meta(CLOCK_SEEN, str(session.now))


async def leave(session: Session, name: str) -> None:
    await session.sql.rows("delete_nodes", name=name, before=session.now - _FORGOTTEN_AFTER)


async def live_nodes(session: Session) -> list[LiveNode]:
    rows = await session.sql.rows("live_nodes", since=session.now - _DEAD_AFTER)
    return [
        LiveNode(name, roles.split(","), slots, started_at, seen_at, problem, sites.split())
        for name, roles, slots, started_at, seen_at, problem, sites in rows
    ]


async def is_in_use(session: Session) -> bool:
    [(live,)] = await session.sql.rows("count_live_nodes", since=session.now - _DEAD_AFTER)
    return bool(live)


async def outdate_scripts(session: Session) -> None:
    """No render from now on may use a script or style sheet that a tab has already cached."""
    await session.set_meta(_SCRIPTS_OUTDATED_AT, str(session.now))


async def scripts_outdated_at(session: Session) -> float:
    return float(await session.meta(_SCRIPTS_OUTDATED_AT) or 0)


async def generated_token(session: Session) -> str:
    await session.sql.rows("add_meta", name="admin token", value=secrets.token_urlsafe(24))
    return str(await session.meta("admin token"))
