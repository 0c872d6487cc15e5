"""Records the sitemaps that are read daily, and which pages each of them lists."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from truepage.db import disk_space
from truepage.db.database import StoreFull
from truepage.db.json_values import as_json, id_list
from truepage.db.session import BATCH, Session
from truepage.model import schedule, urls
from truepage.model.routes import Address, Router
from truepage.sitemaps import listing

READ_EVERY = 86400
LEASE = 120
"""A walk renews its lease as it goes. If it dies, another node takes the sitemap when the lease runs out."""


class Sitemap(NamedTuple):
    url: str
    configured: bool
    due_at: float
    failures: int
    last_walk: dict[str, Any] | None


async def add(session: Session, url: str, *, configured: bool) -> None:
    """A sitemap from the settings is due now. One from the admin API starts leased, since its caller walks it."""
    due_at = session.now + (0 if configured else LEASE)
    await session.sql.rows("add_sitemap", id=urls.digest(url), url=url, configured=configured, due_at=due_at)


async def add_due(session: Session, url: str) -> None:
    """Adds a sitemap for the next free watcher to walk."""
    await session.sql.rows("add_sitemap", id=urls.digest(url), url=url, configured=False, due_at=session.now)


async def remove(session: Session, url: str) -> bool:
    return bool(await session.sql.rows("delete_sitemap", id=urls.digest(url)))


async def known(session: Session) -> list[Sitemap]:
    rows = await session.fetch(tuple[str, bool, float, int, str | None], "sitemaps")
    return [Sitemap(*row[:4], msgspec.json.decode(row[4] or "null")) for row in rows]


async def take_due(session: Session) -> str | None:
    return next(iter(await session.column(str, "take_due_sitemap", now=session.now, until=session.now + LEASE)), None)


async def renew_lease(session: Session, url: str) -> float | None:
    """Returns the store's time, or None if the sitemap was removed. It can't be removed until the transaction ends."""
    found = await session.column(int, "lease_sitemap", id=urls.digest(url), until=session.now + LEASE)
    return session.now if found else None


async def finish(
    session: Session, url: str, walk: object, *, failed: bool, retry_after: float, not_before: float = 0
) -> None:
    """`not_before` is when a server has asked to be called again."""
    for failures in await session.column(int, "lease_sitemap", id=urls.digest(url), until=session.now):
        wait = schedule.back_off(retry_after, failures, READ_EVERY) if failed else READ_EVERY
        await session.sql.rows(
            "finish_sitemap",
            id=urls.digest(url),
            due_at=max(session.now + wait, min(not_before, session.now + READ_EVERY)),
            failures=failures + 1 if failed else 0,
            last_walk=as_json(walk),
        )


async def list_urls(
    session: Session,
    url: str,
    entries: Sequence[tuple[Address, float | None]],
    router: Router,
    *,
    is_news: bool = False,
) -> int:
    """Returns how many of the pages were not tracked before."""
    if await disk_space.is_full(session):
        raise StoreFull("the store is full, so no sitemap is read")
    pages = await session.pages([address for address, _ in entries])
    for address, lastmod in entries:
        session.put(listing.listed(session.current(address.id), address, lastmod, router, session.now, is_news=is_news))
    await session.flush()
    ids = id_list({page.id for page in pages})
    await session.sql.rows("list_urls", sitemap_id=urls.digest(url), now=session.now, ids=ids)
    return len({page.id for page in pages if page.target is None})


async def unlist_lapsed(session: Session, url: str, before: float) -> int:
    """Unlists one batch of the URLs that this sitemap has not listed since `before`, and returns its size."""
    sitemap_id = urls.digest(url)
    ids = await session.column(str, "lapsed_listings", limit=BATCH, sitemap_id=sitemap_id, before=before)
    pages = await session.existing(ids)
    await session.sql.each(
        "delete_listing", [{"url_id": one, "sitemap_id": sitemap_id, "before": before} for one in ids]
    )
    elsewhere = set(await session.column(str, "still_listed", ids=id_list(ids)))
    for page in pages:
        if page.target and page.id not in elsewhere:
            session.put(page.with_target(listed=False, wanted_at=session.now))
    return len(ids)
