"""Reads the running totals that each session keeps up, so that no figure needs a scan."""

from typing import NamedTuple

from truepage.db.session import Session


class Counts(NamedTuple):
    targets: int = 0
    listed: int = 0
    discovered: int = 0
    suppressed: int = 0
    orphaned: int = 0
    copies: int = 0
    copy_bytes: int = 0
    wrong: int = 0
    held: int = 0
    unchecked: int = 0
    expiring: int = 0
    expiring_bytes: int = 0
    serves: int = 0
    waiting: int = 0
    due: int = 0
    leased: int = 0


async def counts(session: Session) -> Counts:
    minute = int(session.now // 60)
    rows = await session.fetch(tuple[str, int], "counts", now=session.now, minute=minute, minute_began=minute * 60.0)
    return Counts(**{name.removeprefix("count "): n for name, n in rows})


async def _totals(session: Session, kind: str, last_bucket: int) -> list[tuple[str, int, int]]:
    rows = await session.fetch(tuple[str, int, int], "totals_named", first=kind, last=f"{kind}!", bucket=last_bucket)
    return [(name.removeprefix(kind).strip(), bucket, n) for name, bucket, n in rows]


async def by_condition(session: Session) -> dict[str, int]:
    return {name: n for name, _, n in await _totals(session, "condition", 0)}


async def queued_by_route(session: Session) -> list[tuple[str, int]]:
    return [(name.partition(" ")[2], n) for name, _, n in await _totals(session, "lane", 99)]


async def due_by_minute(session: Session, until: float) -> list[tuple[float, int]]:
    return [(minute * 60, n) for _, minute, n in await _totals(session, "minute", int(until // 60))]
