"""Gathers what a run has found from its store, and drops what no longer belongs to the site."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from functools import partial

from truepage.db.session import BATCH, Session
from truepage.db.store import Store
from truepage.errors import UserError
from truepage.extract.content import Content
from truepage.extract.reader import parse, read_tree
from truepage.links import progress, state
from truepage.links.extraction import links_in, page_at
from truepage.links.problems import Problem
from truepage.model.page import Page
from truepage.model.routes import Address, Router
from truepage.rendering.incidents import storage as incidents
from truepage.retention import cleanup
from truepage.whole_site import pages, rounds
from truepage.whole_site.addresses import Addresses
from truepage.whole_site.pages import SitePage
from truepage.whole_site.renders import ROOT_PATHS, Renders, SavedRender

_MANY_PAGES = 5
"""A site of one page may show it at any address, and have a few links that lead nowhere else."""


@dataclass(frozen=True)
class WholeSite:
    pages: list[SitePage]
    invented: SitePage | None
    """What an address that doesn't exist gave."""
    unfollowed: list[str]
    """The links that no page is stored for: they lead to files, or robots.txt or a limit kept them out."""
    problems: list[Problem]
    rendered: set[str]
    """The keys of the pages that this run rendered."""
    incident: str | None = None
    """How many pages have broken together, in words, if they have."""
    robots_txt: str | None = None
    """It is empty if the site has none, and None if it could not be read."""

    def without_the_refused(self) -> "WholeSite":
        """An audit still reads the pages that were refused their data, but they must not be published."""
        not_found = _render_of(self.invented.render) if self.invented else None
        return replace(self, pages=[pages.unless_refused(page, not_found) for page in self.pages])

    def notice_in_place_of_pages(self) -> str | None:
        """Returns the words of a short screen that every address shows, if it reads like a notice or has many."""
        if not self.invented or any(page.outcome == "failed" for page in (*self.pages, self.invented)):
            return None
        notice, _ = _look_of(self.invented)
        if not notice.drew_little:
            return None
        looks = set()
        for content, title_and_pictures in map(_look_of, self.pages):
            if content.screen != notice.screen:
                return None
            looks.add(title_and_pictures)
        # The pages of a gallery may have the same few words, but each has its own title or picture.
        is_everywhere = len(self.pages) >= _MANY_PAGES and len(looks) == 1
        return " ".join(notice.own_prose) if notice.reads_like_a_notice or is_everywhere else None


@dataclass
class Gatherer:
    store: Store
    router: Router
    addresses: Addresses
    renders: Renders
    began: float

    async def gather(self) -> WholeSite:
        stored = await self.store.read(self._judged)
        invented = stored.pop(self.addresses.invented, None)
        # Believed, this would leave no page reachable.
        if not (home := stored.get(self.addresses.home)) or home.outcome == "http-gone":
            raise UserError(f"the home page, {self.addresses.path}, is not found or is not rendered")
        reached = pages.reachable(stored, self.addresses.home, self._links_of)
        failed = [page for page in stored.values() if page.outcome == "failed" and page.address.key in reached]
        # The links of a page that failed are unknown, so any stored page may still be among them.
        found = [page for key, page in sorted(stored.items()) if key in reached or failed]
        await self._tidy({page.address.id: page for page in (*found, invented) if page})

        unfollowed = sorted(reached - stored.keys())
        crawl = await self.store.read(partial(progress.of, router=self.router))
        problems = [one for one in crawl.problems if not one.is_limit or one.example in unfollowed]
        site, summary = self.addresses.site, None
        incident = (await self.store.read(partial(incidents.under_way, router=self.router))).get(site)
        if incident and failed:
            found, summary = [pages.during_an_incident(page) for page in found], incident.summary(site)
        elif incident:
            # The pages that broke are no longer linked or listed, so the site has simply dropped them.
            await self.store.write(partial(incidents.accept, site=site))
        robots_txt = await self.store.read(partial(Session.meta, name=state.ROBOTS_TXT.format(site=site)))
        return WholeSite(found, invented, unfollowed, problems, self.renders.rendered, summary, robots_txt)

    async def _judged(self, session: Session) -> dict[str, SitePage]:
        found, site_wide = {}, []
        invented = page_at(self.addresses.invented, self.router)
        if invented and (not_found := _render_of(partial(self.renders.last, invented.id))):
            site_wide = [error.id for error in not_found.load_errors]
        async for page in all_pages(session):
            if (address := self.router.stored_at(page.key)) and self._is_ours(address):
                render, device = partial(self.renders.last, page.id), self.router.settings.devices[0]
                spoilt = bool(page.job(device).error) and await incidents.has_spoilt(session, page.id, device)
                found[page.key] = pages.judged(page, address, render, self.began, site_wide, is_in_an_incident=spoilt)
        return found

    def _is_ours(self, address: Address) -> bool:
        return self.addresses.path == "/" or address.path not in ROOT_PATHS

    def _links_of(self, page: SitePage) -> list[str]:
        render = page.render()
        robots = [value for name, value in render.headers if name == "x-robots-tag"]
        links = links_in(parse(render.html or ""), page.address, self.router, robots)
        destination = page_at(page.destination, self.router) if page.destination else None
        return [*links, destination.key] if destination else links

    async def _tidy(self, kept: dict[str, SitePage]) -> None:
        def tidied(page: Page, now: float) -> Page:
            if not (found := kept.get(page.id)):
                return Page(page.id, page.key)
            device, interval = self.router.settings.devices[0], found.address.route.interval
            return rounds.believed(page, device, interval) if found.outcome == "page" else page

        await self.store.rewrite_targets(tidied)
        self.renders.keep_only(kept)
        while await self.store.write(partial(cleanup.drop_history, most_events=0)):
            pass


def _look_of(page: SitePage) -> tuple[Content, tuple[str, ...]]:
    """Returns the page's content, and its title and pictures."""
    html = page.render().html or ""
    tree = parse(html)
    # These come first, since reading the tree takes it apart.
    title_and_pictures = tuple(node.attributes.get("src") or node.text() for node in tree.css("title, img"))
    return Content(read_tree(tree, len(html), page.address.key, (), None), page.address, ()), title_and_pictures


def _render_of(read: Callable[[], SavedRender]) -> SavedRender | None:
    """A render that failed may have left no file."""
    try:
        return read()
    except FileNotFoundError:
        return None


async def all_pages(session: Session) -> AsyncIterator[Page]:
    after = ""
    while batch := await session.selected("target_ids_after", after=after, limit=BATCH):
        for page in batch:
            yield page
        after = max(page.id for page in batch)
