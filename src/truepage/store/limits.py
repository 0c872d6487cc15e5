"""Rates and hourly budgets that hold across every process and node."""

from msgspec import structs

from truepage.core.pace import Pace, Rate
from truepage.store.session import Session


async def pace(session: Session, name: str) -> Pace:
    found = await session.sql.rows("pace", name=name)
    return Pace(*found[0]) if found else Pace()


async def locked_pace(session: Session, name: str) -> Pace:
    while not (found := await session.sql.locked("pace", name=name)):
        await session.sql.rows("add_pace", name=name)
    return Pace(*found[0])


async def set_pace(session: Session, name: str, changed: Pace) -> None:
    await session.sql.rows("set_pace", name=name, **structs.asdict(changed))


async def slow_down(session: Session, name: str, rate: Rate, asked_at: float, retry_after: float | None) -> None:
    await set_pace(session, name, (await locked_pace(session, name)).slowed(session.now, rate, asked_at, retry_after))


def hour(now: float) -> int:
    return int(now // 3600)


async def spend(session: Session, budget: str, per_hour: int) -> bool:
    """Takes one from this clock hour's budget, if any is left."""
    return per_hour > 0 and bool(
        await session.sql.rows("spend_budget", name=budget, hour=hour(session.now), limit=per_hour)
    )


async def spent(session: Session, budget: str) -> int:
    found = await session.sql.rows("budget_spent", name=budget, hour=hour(session.now))
    return int(found[0][0]) if found else 0
