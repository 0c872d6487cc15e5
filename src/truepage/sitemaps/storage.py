"""The sitemaps that are read daily, and which targets each lists."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from truepage.db import disk_space
from truepage.db.database import StoreFull
from truepage.db.session import BATCH, Session, as_json, id_list
from truepage.model import schedule, urls
from truepage.model.routes import Address, Router
from truepage.sitemaps import listing

READ_EVERY = 86400
HOLD = 120
"""A walk renews this hold as it goes. If it dies, another node takes the sitemap when the hold runs out."""


class Sitemap(NamedTuple):
    url: str
    configured: bool
    due_at: float
    failures: int
    last_walk: dict[str, Any] | None


async def add(session: Session, url: str, *, configured: bool) -> None:
    """One from the settings is due now. One from the admin API is held, since its caller walks it."""
    due_at = session.now + (0 if configured else HOLD)
    await session.sql.rows("add_sitemap", id=urls.digest(url), url=url, configured=configured, due_at=due_at)


async def add_due(session: Session, url: str) -> None:
    """For whichever watcher takes it next."""
    await session.sql.rows("add_sitemap", id=urls.digest(url), url=url, configured=False, due_at=session.now)


async def remove(session: Session, url: str) -> bool:
    return bool(await session.sql.rows("delete_sitemap", id=urls.digest(url)))


async def known(session: Session) -> list[Sitemap]:
    return [
        Sitemap(url, bool(configured), due_at, failures, last_walk and msgspec.json.decode(last_walk))
        for url, configured, due_at, failures, last_walk in await session.sql.rows("sitemaps")
    ]


async def take_due(session: Session) -> str | None:
    taken = await session.sql.rows("take_due_sitemap", now=session.now, until=session.now + HOLD)
    return taken[0][0] if taken else None


async def hold(session: Session, url: str) -> float:
    """Returns the store's time."""
    await session.sql.rows("hold_sitemap", id=urls.digest(url), until=session.now + HOLD)
    return session.now


async def lock(session: Session, url: str) -> bool:
    """Keeps it from being removed until the transaction ends. False if it has been."""
    return bool(await session.sql.rows("hold_sitemap", id=urls.digest(url), until=session.now + HOLD))


async def finish(
    session: Session, url: str, walk: object, *, failed: bool, retry_after: float, not_before: float = 0
) -> None:
    """`not_before` is when a server has asked to be called again."""
    for (failures,) in await session.sql.rows("hold_sitemap", id=urls.digest(url), until=session.now):
        wait = schedule.back_off(retry_after, failures, READ_EVERY) if failed else READ_EVERY
        await session.sql.rows(
            "finish_sitemap",
            id=urls.digest(url),
            due_at=max(session.now + wait, min(not_before, session.now + READ_EVERY)),
            failures=failures + 1 if failed else 0,
            last_walk=as_json(walk),
        )


async def list_urls(session: Session, url: str, entries: Sequence[tuple[Address, float | None]], router: Router) -> int:
    """Returns how many of them were new as targets."""
    if await disk_space.is_full(session):
        raise StoreFull("the store is full, so no sitemap is read")
    pages = await session.pages([address for address, _ in entries])
    for address, lastmod in entries:
        session.put(listing.listed(session.current(address.id), address, lastmod, router, session.now))
    await session.flush()
    ids = id_list({page.id for page in pages})
    await session.sql.rows("list_urls", sitemap_id=urls.digest(url), now=session.now, ids=ids)
    return len({page.id for page in pages if page.target is None})


async def unlist_lapsed(session: Session, url: str, before: float) -> int:
    """One batch of the URLs that this sitemap has not listed since `before`. Returns its size."""
    scope = {"sitemap_id": urls.digest(url), "before": before}
    ids = [url_id for (url_id,) in await session.sql.rows("lapsed_listings", limit=BATCH, **scope)]
    pages = await session.existing(ids)
    await session.sql.each("delete_listing", [{"url_id": url_id, **scope} for url_id in ids])
    elsewhere = {url_id for (url_id,) in await session.sql.rows("still_listed", ids=id_list(ids))}
    for page in pages:
        if page.target and page.id not in elsewhere:
            session.put(page.with_target(listed=False, wanted_at=session.now))
    return len(ids)
