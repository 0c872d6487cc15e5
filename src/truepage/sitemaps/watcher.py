"""Follows the `sitemaps` setting, and walks each sitemap when it is due."""

import asyncio
import contextlib
import math
from functools import partial

import msgspec
import structlog

from truepage.background import BackgroundTasks
from truepage.db.database import StoreUnavailable
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.model.routes import CurrentRouter
from truepage.origin.client import OriginClient
from truepage.sitemaps import storage as sitemap_storage
from truepage.sitemaps.importer import Importer
from truepage.sitemaps.walk import Walk, accept_count, carry_over, scope_of

log = structlog.get_logger()

_AT_ONCE = 16
_POLL = 1.0


class Sitemaps:
    def __init__(self, store: Store, router: CurrentRouter, client: OriginClient) -> None:
        self._store = store
        self._router = router
        self._client = client
        self._configured: tuple[str, ...] | None = None

    async def tend(self) -> None:
        """Walks whatever is due, side by side, so that a sitemap which hangs holds up no other. Returns when idle."""
        walks = BackgroundTasks(_AT_ONCE, "reading a sitemap")
        try:
            while True:
                await self._follow_the_settings()
                while len(walks.running) < _AT_ONCE and (url := await self._store.write(sitemap_storage.take_due)):
                    # The lease, not the key, prevents a second walk. A walk that fails is taken again when it runs out.
                    walks.start(object(), partial(self.walk, url), sitemap=url)
                if not walks.running:
                    return
                await asyncio.wait(walks.running.values(), timeout=_POLL, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for walk in walks.running.values():
                walk.cancel()

    async def _follow_the_settings(self) -> None:
        configured = self._router().settings.sitemaps
        if configured != self._configured:
            # If this stops halfway, it must run again even if the settings go back to what they were.
            before, self._configured = self._configured or (), None
            for sitemap in await self._store.read(sitemap_storage.known):
                if sitemap.configured and sitemap.url not in configured:
                    await self.forget(sitemap.url)
            await self._store.write(partial(_add_configured, urls=[url for url in configured if url not in before]))
            self._configured = configured

    async def forget(self, url: str) -> bool:
        await self._unlist(url, math.inf)
        was_known = await self._store.write(lambda session: sitemap_storage.remove(session, url))
        await self._unlist(url, math.inf)  # A walk may have listed more until it was removed.
        if url in self._router().settings.sitemaps:  # The settings may have taken it up meanwhile.
            await self._store.write(partial(_add_configured, urls=[url]))
        return was_known

    async def walk(self, root: str) -> Walk:
        renewing = asyncio.create_task(self._keep_lease(root))
        try:
            walk, not_before = await self._read(root)
        finally:
            renewing.cancel()
        walk.ended_at, retry_after = self._store.now(), self._router().settings.render.retry_after
        failed = bool(walk.failed_files or walk.shrunk_at)
        finish = partial(sitemap_storage.finish, url=root, walk=walk, failed=failed, retry_after=retry_after)
        await self._store.write(partial(finish, not_before=not_before))
        if walk.files > walk.failed_files:
            log.info("sitemap read", sitemap=root, files=walk.files, urls=walk.urls, new=walk.new, skipped=walk.skipped)
        if walk.skipped and not walk.urls:
            log.warning("no URL of this sitemap is on a prerendered site", sitemap=root, example=walk.skipped_example)
        if walk.warning:
            log.warning("a sitemap has shrunk", sitemap=root, what=walk.warning)
        return walk

    async def _keep_lease(self, root: str) -> None:
        while True:
            await asyncio.sleep(sitemap_storage.LEASE / 4)
            with contextlib.suppress(StoreUnavailable):
                await self._store.write(partial(sitemap_storage.renew_lease, url=root))

    async def _read(self, root: str) -> tuple[Walk, float]:
        """Returns the walk, and the time when its hosts may next be asked."""
        router, known = self._router(), await self._store.read(sitemap_storage.known)
        leased_at = await self._store.write(partial(sitemap_storage.renew_lease, url=root))
        walk = Walk(root, leased_at or self._store.now(), read_under=scope_of(router))
        if last := next((sitemap for sitemap in known if sitemap.url == root and sitemap.last_walk), None):
            carry_over(walk, msgspec.convert(last.last_walk, Walk), last.failures)
        importer = Importer(self._store, self._client, router, walk, [sitemap.url for sitemap in known])
        await importer.run()
        # A file that could not be read may still list what the others don't.
        if not walk.failed_files and accept_count(walk, router.settings.render.retry_after):
            walk.unlisted = await self._unlist(root, walk.began_at)
        return walk, max(importer.closed_until.values(), default=0)

    async def _unlist(self, url: str, before: float) -> int:
        total = 0
        while lapsed := await self._store.write(lambda session: sitemap_storage.unlist_lapsed(session, url, before)):
            total += lapsed
        return total


async def _add_configured(session: Session, urls: list[str]) -> None:
    for url in urls:
        await sitemap_storage.add(session, url, configured=True)
