"""Follows links in the background, a batch in each transaction."""

import asyncio
import math
from collections import ChainMap
from functools import partial

import structlog

from truepage.db import disk_space, totals
from truepage.db.session import BATCH, Session
from truepage.db.store import Store
from truepage.links import admission, extraction, reports, state
from truepage.links.frontier import Frontier, Link
from truepage.links.problems import Problem
from truepage.links.reports import LINKS, LinkReport
from truepage.links.robots_txt import RobotsTxt
from truepage.links.state import Crawl
from truepage.model import urls
from truepage.model.page import Page
from truepage.model.routes import CurrentRouter, Router

log = structlog.get_logger()

_POLL, _PAUSE = 1.0, 0.05
_MOST_REMEMBERED, _REMEMBERED_FOR = 100_000, 3600
_MOST_READ_AGAIN = 5000
_BEGUN = "crawl begun"


class Follower:
    def __init__(self, store: Store, router: CurrentRouter) -> None:
        self._store = store
        self._router = router
        self._is_on: bool | None = None
        self._rules: dict[str, tuple[str, RobotsTxt]] = {}
        """Each site's robots.txt, after its digest."""
        self._seen: dict[str, bool] = {}
        self._seen_under: tuple[Router, str] | None = None
        self._seen_since = 0.0
        self._logged = 0

    async def run(self) -> None:
        """Takes a step, and returns when the next is due."""
        with self._store.subscribe(LINKS) as signal:
            if await self.step() or not await self._store.read(reports.any_left):
                await signal.sleep(_POLL)
                # Renders that end together are then read together.
                await asyncio.sleep(_PAUSE)

    async def step(self) -> bool:
        """Returns whether the crawl is idle."""
        router = self._router()
        if (is_on := router.settings.discovery.follow_links) != self._is_on:
            self._is_on = None  # A switch that stops halfway leaves it neither on nor off.
            await (self._begin() if is_on else self._end(router))
            self._is_on = is_on
        if not is_on:
            return True
        robots = await self._follow_robots(router)
        is_old = self._store.now() - self._seen_since > min(_REMEMBERED_FOR, state.render_gap(router) / 4)
        if afresh := is_old or len(self._seen) > _MOST_REMEMBERED or self._seen_under != (router, robots):
            self._seen.clear()
        is_idle, seen = await self._store.write(partial(self._advance, router=router, from_home=afresh))
        self._seen |= seen
        if afresh:
            self._seen_under, self._seen_since = (router, robots), self._store.now()
        return is_idle

    async def _advance(self, session: Session, router: Router, *, from_home: bool) -> tuple[bool, dict[str, bool]]:
        """Returns whether the crawl is idle, and the links that were recorded."""
        seen, homes = ChainMap[str, bool]({}, self._seen), [f"{site}/" for site in router.settings.sites]
        async with state.locked(session) as crawl:
            frontier = self._frontier(session, router, crawl)
            await session.sql.rows("settle_links", now=session.now)
            for report in [LinkReport("", homes)] * from_home + await reports.take(session):
                await frontier.record(report, seen)
                for home in homes if not report.source else {report.source} & set(homes):
                    await _check_home(frontier, home)
            is_busy = await reports.any_left(session) or await frontier.prune() > 0
            if not (is_busy or await disk_space.is_full(session)):
                is_busy = await admission.admit(frontier)
            if not (is_busy or crawl.is_idle or crawl.followed == self._logged):
                session.after_commit(self._log_end, crawl.followed)
            has_new_rules = self._digests() != {site: one.digest for site, one in crawl.robots.items() if one.digest}
            crawl.is_idle = not (is_busy or has_new_rules)
            return crawl.is_idle, dict(seen.maps[0])

    def _log_end(self, followed: int) -> None:
        self._logged = followed
        log.info("links followed", pages=followed)

    def _digests(self) -> dict[str, str]:
        return {site: digest for site, (digest, _) in self._rules.items()}

    def _frontier(self, session: Session, router: Router, crawl: Crawl) -> Frontier:
        return Frontier(session, router, crawl, {site: rules for site, (_, rules) in self._rules.items()})

    async def _follow_robots(self, router: Router) -> str:
        """Takes up each robots.txt that has changed. Returns a digest of them all."""
        crawl, rules = await self._store.read(state.read), {}
        for site, robots in crawl.robots.items():
            if robots.digest and self._digests().get(site) == robots.digest:
                rules[site] = self._rules[site]
            elif robots.digest:
                text = await self._store.read(partial(Session.meta, name=state.ROBOTS_TXT.format(site=site)))
                rules[site] = robots.digest, await asyncio.to_thread(RobotsTxt, text or "")
        self._rules = rules
        digest = urls.digest(repr(sorted(self._digests().items())))
        if not self._seen_under or self._seen_under[1] != digest:
            after: str | None = ""
            while after is not None:
                after = await self._store.write(partial(self._apply_robots, router=router, after=after))
        return digest

    async def _apply_robots(self, session: Session, router: Router, after: str) -> str | None:
        async with state.locked(session) as crawl:
            return await self._frontier(session, router, crawl).apply_robots(after)

    async def _begin(self) -> None:
        """On a small site, listed pages that are stored already are rendered again for their links."""
        self._seen_under = None
        if await self._store.read(partial(Session.meta, name=_BEGUN)):
            return
        if (await self._store.read(totals.counts)).targets <= _MOST_READ_AGAIN:
            await self._store.rewrite_targets(_read_again_if_listed)
        await self._store.write(partial(Session.set_meta, name=_BEGUN, value="yes"))

    async def _end(self, router: Router) -> None:
        async def forget_some(session: Session) -> None:
            async with state.locked(session) as crawl:
                links = await session.fetch(Link, "lapsed_links", before=math.inf, limit=BATCH)
                await self._frontier(session, router, crawl).move(links, None)
                crawl.problems, crawl.is_idle = [], False
            if not (links or await reports.take(session)):
                await session.set_meta(_BEGUN, "")

        while await self._store.read(partial(Session.meta, name=_BEGUN)):
            await self._store.write(forget_some)


def _read_again_if_listed(page: Page, now: float) -> Page:
    return admission.read_again(page, now) if page.target and page.target.listed else page


async def _check_home(frontier: Frontier, home: str) -> None:
    """Says so if no link can be found at all, because the crawl can't begin."""
    session, router, site = frontier.session, frontier.router, home.removesuffix("/")
    if not (address := extraction.page_at(home, router)):
        why, fix = "is on a route that is not rendered", "Render it, or list the site's pages in a sitemap."
    elif frontier.is_disallowed(home):
        why, fix = "is disallowed by robots.txt", "Allow it there, at least for `User-agent: truepage`."
    elif elsewhere := _redirect_off_the_sites(await session.page(address), router):
        why, fix = f"redirects to {elsewhere}, which is not in `sites`", "Name that site, with its scheme and any www."
    else:
        frontier.crawl.solve("home", site=site)
        return
    frontier.crawl.report(session, Problem(site, "home", f"Links are followed from {home}, but it {why}.", fix))


def _redirect_off_the_sites(page: Page, router: Router) -> str | None:
    for job in page.target.jobs.values() if page.target else ():
        moved_to = job.skip.destination if job.skip and job.skip.reason == "redirect" else None
        if (url := urls.parse(moved_to or "")) and url.origin not in router.settings.sites:
            return url.origin
    return None
