"""Hands a render's links to the follower. That takes one row, and none if the page has lately had the same links."""

from collections.abc import Sequence

import msgspec

from truepage.db.json_values import as_json, id_list
from truepage.db.session import BATCH, Session
from truepage.links import state
from truepage.model import urls
from truepage.model.job import LinksRead, RenderLease
from truepage.model.page import Page
from truepage.model.routes import Router
from truepage.model.structs import Frozen

LINKS = "links"
"""This topic is notified when the follower has something to do."""
_AT_ONCE = 10


class LinkReport(Frozen, frozen=True):
    source: str
    """The key of the page that has the links. It is empty for the home pages, which need no link."""
    links: Sequence[str]
    is_news: bool = False
    """The page is new, or its links have been read before. So a link that nobody knows leads to a new page."""


async def note_render(session: Session, router: Router, before: Page, lease: RenderLease, links: Sequence[str]) -> None:
    """Call this once the render's page has been put. A URL that only crawlers know leads nowhere."""
    page = session.current(before.id)
    if not (before.target and page.target and (page.target.listed or page.target.linked)):
        return
    digest, recently = urls.digest(" ".join(sorted(links)))[:16], session.now - state.render_gap(router) / 2
    earlier = [job.links for job in page.target.jobs.values() if job.links]
    if any(read.digest == digest and read.at > recently for read in earlier):
        return
    is_news = before.target.is_new or page.job(lease.device).links is not None
    session.put(page.with_job(lease.device, links=LinksRead(digest, session.now)))
    for start in range(0, len(links) or 1, BATCH):
        report = as_json(LinkReport(page.key, links[start : start + BATCH], is_news))
        await session.sql.rows("add_link_report", id=f"{page.id} {lease.at} {start:09}", at=session.now, report=report)
    session.notify(LINKS)


async def take(session: Session) -> list[LinkReport]:
    rows = await session.fetch(tuple[str, str], "oldest_link_reports", limit=_AT_ONCE)
    if rows:
        await session.sql.rows("delete_link_reports", ids=id_list(name for name, _ in rows))
    return [msgspec.json.decode(report, type=LinkReport) for _, report in rows]


async def any_left(session: Session) -> bool:
    return bool(await session.sql.rows("has_link_report"))
