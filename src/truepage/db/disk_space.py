"""Stops storing bodies before the disk is full, so that there is always room to mark a copy wrong."""

from truepage.config.settings import Settings
from truepage.db.database import Space
from truepage.db.session import WORK, Session
from truepage.errors import UserError

_RESERVE = (16_000_000, 128_000_000)
_HELD_RESERVE = (64_000_000, 512_000_000)
"""This is larger, since PostgreSQL's log may need the room too, 16 MB at a time."""
_RETRY_AFTER = 60
_RETRY_UNSEEN_AFTER = 300
"""Trying a disk that is still full fills it to the brim for a moment."""
_PLAINLY_FREED = 0.9


def _a_twentieth(size: int, least: int, most: int) -> int:
    return min(max(size // 20, least), most)


def _share_used(space: Space, settings: Settings, more: int = 0) -> float:
    """Returns how much of the room for bodies is used, where 1 is full."""
    shares = [(space.used + more) / settings.store_max_bytes if settings.store_max_bytes else 0]
    if space.free is not None:
        reserve = _a_twentieth(space.used + space.free, *_RESERVE)
        shares.append((space.used + more + reserve) / (space.used + space.free))
    return max(shares)


async def admits(session: Session, settings: Settings, size: int) -> bool:
    """Whether a body may be stored. Where measuring is slow, the last `measure` stands."""
    if await is_full(session):
        return False
    if session.sql.dialect == "sqlite" and _share_used(await session.sql.space(), settings, size) >= 1:
        await mark_full(session)
        return False
    return True


async def measure(session: Session, settings: Settings) -> bool:
    """Returns whether the store is full."""
    space, since = await session.sql.space(), await session.meta("full since")
    if space.deleted:
        raise UserError(
            "the store's file has been deleted or replaced, so all that is stored will be lost when the service stops; "
            "restart it, with a backup in place if there is one"
        )
    used = _share_used(space, settings)
    if not since and used >= 1:
        await mark_full(session)
    elif not since:
        await _hold_reserve(session, space, twice=False)
    elif used < 1:
        # Near the mark, or with only the server's refusal to go by, it waits before it tries again.
        refused = space.free is None and not space.reserved
        waited = session.now - float(since) > (_RETRY_UNSEEN_AFTER if refused else _RETRY_AFTER)
        if (waited or (used < _PLAINLY_FREED and not refused)) and await _hold_reserve(session, space, twice=True):
            await session.set_meta("full since", "")
            session.notify(WORK)
    if f"{used:.2f}" != await session.meta("share used"):
        await session.set_meta("share used", f"{used:.2f}")
    return await is_full(session)


async def _hold_reserve(session: Session, space: Space, *, twice: bool) -> bool:
    """A full disk has the room that the last reserve left, so only room for two shows that some was freed."""
    size = _a_twentieth(space.used, *_HELD_RESERVE)
    return space.reserved >= size or await session.sql.hold_reserve(size, size if twice else 0)


async def mark_full(session: Session) -> None:
    await session.set_meta("full since", str(session.now))


async def is_full(session: Session) -> bool:
    return bool(await session.meta("full since"))


async def share_used(session: Session) -> float:
    return float(await session.meta("share used") or 0)
