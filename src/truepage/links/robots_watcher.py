"""Fetches each site's robots.txt at start and then hourly, and has the sitemaps that it names read."""

import asyncio
from functools import partial

import aiohttp

from truepage.db.session import Session
from truepage.db.store import Store
from truepage.links import robots_txt, state
from truepage.links.problems import Problem
from truepage.links.reports import LINKS
from truepage.links.robots_txt import RobotsTxt
from truepage.links.state import Robots
from truepage.model import schedule, urls
from truepage.model.routes import CurrentRouter, Router
from truepage.model.structs import replace
from truepage.origin.client import OriginClient, Unreachable, in_words
from truepage.origin.redirects import BadRedirect, follow_redirects
from truepage.sitemaps import storage as sitemap_storage
from truepage.sitemaps.watcher import Sitemaps

_READ_EVERY, _FIRST_RETRY = 3600, 2
_MOST_SITEMAPS = 500
_TIMEOUT = aiohttp.ClientTimeout(total=20)


class _Unavailable(Exception):
    pass


class RobotsWatcher:
    def __init__(self, store: Store, router: CurrentRouter, client: OriginClient, sitemaps: Sitemaps) -> None:
        self._store = store
        self._router = router
        self._client = client
        self._sitemaps = sitemaps
        self._sites: tuple[str, ...] | None = None
        self._due_at: dict[str, float] = {}
        self._failures: dict[str, int] = {}
        self._has_read: set[str] = set()

    async def tend(self) -> None:
        router = self._router()
        sites = router.settings.sites if router.settings.discovery.follow_links else ()
        if sites != self._sites:
            for site in (await self._store.read(state.read)).robots.keys() - set(sites):
                await self._forget_sitemaps(router, site, keep=[])
                await self._store.write(partial(_forget_site, site=site))
            self._sites, self._due_at, self._has_read = sites, {}, set()
        due = [site for site in sites if self._due_at.get(site, 0) <= self._store.now()]
        await asyncio.gather(*(self._read(router, site) for site in due))

    async def _read(self, router: Router, site: str) -> None:
        every = min(_READ_EVERY, router.settings.page.interval)
        try:
            text = robots_txt.text_of(await self._fetch(router, site))
        except _Unavailable as error:
            await self._store.write(partial(_note_failure, site=site, why=str(error)))
            failures = self._failures[site] = self._failures.get(site, -1) + 1
            longest = min(every, router.settings.render.retry_after)
            self._due_at[site] = self._store.now() + schedule.back_off(_FIRST_RETRY, failures, longest)
            return
        named = (await asyncio.to_thread(RobotsTxt, text)).sitemaps[:_MOST_SITEMAPS]
        sitemaps = [url for written in named if (url := urls.parse(written, f"{site}/"))]
        trusted = {*router.settings.sites, *(url.origin for url in map(urls.parse, router.settings.sitemaps) if url)}
        ours = [str(url) for url in sitemaps if url.origin in trusted]
        foreign = next((str(url) for url in sitemaps if url.origin not in trusted), None)
        # A robots.txt may be missing for a moment during a deploy, so a sitemap goes only when two readings lack it.
        last = (await self._store.read(state.read)).robots.get(site, Robots())
        await self._forget_sitemaps(router, site, keep=[*ours, *last.sitemaps])
        note = partial(_note_reading, router=router, site=site, text=text, sitemaps=ours, foreign=foreign)
        await self._store.write(partial(note, is_first=site not in self._has_read))
        self._has_read.add(site)
        self._failures.pop(site, None)
        self._due_at[site] = self._store.now() + every

    async def _fetch(self, router: Router, site: str) -> bytes:
        """Returns nothing if there is no such file, which allows every page."""
        origin = site

        async def ask(url: urls.Url) -> aiohttp.ClientResponse:
            nonlocal origin
            origin = url.origin
            # A redirect may lead to any host, so it is followed only where a page could go.
            return await self._client.request(router.settings, url, timeout=_TIMEOUT, guarded=True)

        try:
            _, reply = await follow_redirects(f"{site}/robots.txt", ask)
            async with reply:
                if reply.status == 429 or reply.status >= 500:
                    raise _Unavailable(f"the server answered {reply.status}")
                body = bytearray()
                while len(body) <= robots_txt.MOST_BYTES and (chunk := await reply.content.readany()):
                    body += chunk
                return bytes(body) if reply.status // 100 == 2 else b""
        except BadRedirect:
            return b""
        except Unreachable as error:
            elsewhere = f"it redirects to {origin}, and " if origin != site else ""
            raise _Unavailable(elsewhere + in_words(error)) from None

    async def _forget_sitemaps(self, router: Router, site: str, keep: list[str]) -> None:
        robots = (await self._store.read(state.read)).robots
        elsewhere = {url for other, one in robots.items() if other != site for url in one.sitemaps}
        for url in robots.get(site, Robots()).added:
            if url not in (*keep, *elsewhere, *router.settings.sitemaps):
                await self._sitemaps.forget(url)


async def _note_reading(
    session: Session, router: Router, site: str, text: str, sitemaps: list[str], foreign: str | None, *, is_first: bool
) -> None:
    async with state.locked(session) as crawl:
        last, digest = crawl.robots.get(site, Robots()), urls.digest(text)
        known = {sitemap.url for sitemap in await sitemap_storage.known(session)}
        ours = {url for robots in crawl.robots.values() for url in robots.added}
        unconfigured = [url for url in sitemaps if url not in router.settings.sitemaps]
        for url in unconfigured:
            if is_first or url not in known:
                await sitemap_storage.add_due(session, url)
        added = {url for url in unconfigured if url in ours or url not in known} | (known & {*last.added})
        crawl.robots[site] = Robots(session.now, digest, tuple(sitemaps), tuple(sorted(added)))
        if digest != last.digest:
            await session.set_meta(state.ROBOTS_TXT.format(site=site), text)
            crawl.is_idle = False
            session.notify(LINKS)
        crawl.solve("robots", *(() if foreign else ("sitemap",)), site=site)
        if foreign:
            message = f"{site}/robots.txt names the sitemap {foreign[:200]}, which is outside `sites` and is not read."
            crawl.report(session, Problem(site, "sitemap", message, "If you trust it, add it to `sitemaps`."))


async def _note_failure(session: Session, site: str, why: str) -> None:
    async with state.locked(session) as crawl:
        last = crawl.robots[site] = replace(crawl.robots.get(site, Robots()), tried_at=session.now)
        meanwhile = "Its last rules still hold." if last.digest else "No link to that site is followed until it can."
        message = f"{site}/robots.txt can't be read: {why}. {meanwhile}"
        crawl.report(session, Problem(site, "robots", message, "Have it answer 200 or 404. It is asked for again."))


async def _forget_site(session: Session, site: str) -> None:
    async with state.locked(session) as crawl:
        crawl.robots.pop(site, None)
        crawl.problems = [problem for problem in crawl.problems if problem.site != site]
