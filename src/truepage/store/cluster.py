"""What the nodes share: who is alive, and a few named values."""

import secrets
from collections.abc import Collection
from typing import NamedTuple

from truepage.store.session import Session

HEARTBEAT_EVERY = 2.0
_DEAD_AFTER = 10.0
_FORGOTTEN_AFTER = 3600.0


class Node(NamedTuple):
    name: str
    roles: list[str]
    slots: int
    started_at: float
    seen_at: float
    problem: str | None


async def heartbeat(
    session: Session, name: str, roles: Collection[str], slots: int, problem: str | None = None
) -> None:
    spelled = ",".join(sorted(roles))
    await session.sql.rows("heartbeat", name=name, roles=spelled, slots=slots, now=session.now, problem=problem)


async def leave(session: Session, name: str) -> None:
    await session.sql.rows("delete_nodes", name=name, before=session.now - _FORGOTTEN_AFTER)


async def live_nodes(session: Session) -> list[Node]:
    rows = await session.sql.rows("live_nodes", since=session.now - _DEAD_AFTER)
    return [Node(name, roles.split(","), *rest) for name, roles, *rest in rows]


async def meta(session: Session, name: str) -> str | None:
    found = await session.sql.rows("meta", name=name)
    return found[0][0] if found else None


async def set_meta(session: Session, name: str, value: str) -> None:
    await session.sql.rows("set_meta", name=name, value=value)


async def generated_token(session: Session) -> str:
    await session.sql.rows("add_meta", name="admin token", value=secrets.token_urlsafe(24))
    return str(await meta(session, "admin token"))
