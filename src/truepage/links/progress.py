"""Says how far the crawl has come."""

from typing import NamedTuple

from truepage.db import totals
from truepage.db.session import Session
from truepage.links import reports, state
from truepage.links.problems import Problem
from truepage.model.routes import Router
from truepage.sitemaps import storage as sitemap_storage


class CrawlProgress(NamedTuple):
    finished: bool
    """Each robots.txt and sitemap has been tried, no render is due, and no link is left that the limits allow."""
    pages: int
    """How many links have been followed."""
    waiting: int
    """How many renders are due or under way."""
    problems: list[Problem]


async def of(session: Session, router: Router, since: float = 0) -> CrawlProgress:
    """For a store that has been crawled before, `since` is the store's time from before the node started."""
    # Work passes from each of these to the next, so in this order none slips by between two reads.
    named = (await state.read(session)).robots
    walks = {one.url: one.last_walk for one in await sitemap_storage.known(session)}
    counts, has_reports = await totals.counts(session), await reports.any_left(session)
    crawl, settings = await state.read(session), router.settings

    sitemaps = [*settings.sitemaps, *(url for robots in named.values() for url in robots.sitemaps)]
    is_read = all(site in named and named[site].tried_at >= since for site in settings.sites) and all(
        (walk := walks.get(url)) and walk["endedAt"] >= since for url in sitemaps
    )
    waiting = counts.due + counts.leased
    return CrawlProgress(
        is_read and not (waiting or has_reports) and crawl.is_idle, crawl.followed, waiting, crawl.problems
    )
