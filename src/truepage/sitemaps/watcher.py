"""Following the `sitemaps` setting, and walking each sitemap when it is due."""

import asyncio
import contextlib
import math
from functools import partial

import msgspec
import structlog

from truepage.db.database import StoreUnavailable
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.metrics import failing_jobs
from truepage.model import urls
from truepage.model.routes import CurrentRouter
from truepage.origin.client import OriginClient
from truepage.sitemaps import storage as sitemap_storage
from truepage.sitemaps.walk import Walk, Walker

log = structlog.get_logger()

_AT_ONCE = 16
_POLL = 1.0
_SUSPICIOUS_LOSS = 20


class Sitemaps:
    def __init__(self, store: Store, router: CurrentRouter, client: OriginClient) -> None:
        self._store = store
        self._router = router
        self._client = client
        self._configured: tuple[str, ...] | None = None

    async def tend(self) -> None:
        """Walks whatever is due, side by side, so that a sitemap which hangs holds up no other. Returns when idle."""
        walks: set[asyncio.Task[None]] = set()
        try:
            while True:
                await self._follow_the_settings()
                while len(walks) < _AT_ONCE and (url := await self._store.write(sitemap_storage.take_due)):
                    walks.add(asyncio.create_task(self._walk_in_the_background(url)))
                if not walks:
                    return
                _, walks = await asyncio.wait(walks, timeout=_POLL, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for walk in walks:
                walk.cancel()

    async def _follow_the_settings(self) -> None:
        configured = self._router().settings.sitemaps
        if configured != self._configured:
            for sitemap in await self._store.read(sitemap_storage.known):
                if sitemap.configured and sitemap.url not in configured:
                    await self.forget(sitemap.url)
            await self._store.write(lambda session: self._add_new(session, configured))
            self._configured = configured

    async def _walk_in_the_background(self, url: str) -> None:
        """A walk that fails is taken again when its hold runs out."""
        try:
            with contextlib.suppress(StoreUnavailable):
                await self.walk(url)
        except Exception as error:
            failing_jobs.failed("reading a sitemap", error)
            log.exception("a sitemap's walk failed", sitemap=url)

    async def _add_new(self, session: Session, configured: tuple[str, ...]) -> None:
        for url in configured:
            if url not in (self._configured or ()):
                await sitemap_storage.add(session, url, configured=True)

    async def forget(self, url: str) -> bool:
        await self._unlist(url, math.inf)
        was_known = await self._store.write(lambda session: sitemap_storage.remove(session, url))
        await self._unlist(url, math.inf)  # A walk may have listed more until it was removed.
        return was_known

    async def walk(self, root: str) -> Walk:
        holding = asyncio.create_task(self._keep_holding(root))
        try:
            walk, not_before = await self._read(root)
        finally:
            holding.cancel()
        walk.ended_at, retry_after = self._store.now(), self._router().settings.render.retry_after
        failed = bool(walk.failed_files or walk.shrunk_at)
        await self._store.write(
            lambda session: sitemap_storage.finish(
                session, root, walk, failed=failed, retry_after=retry_after, not_before=not_before
            )
        )
        if walk.files > walk.failed_files:
            log.info("sitemap read", sitemap=root, files=walk.files, urls=walk.urls, new=walk.new, skipped=walk.skipped)
        if walk.skipped and not walk.urls:
            log.warning("no URL of this sitemap is on a prerendered site", sitemap=root, example=walk.skipped_example)
        if walk.warning:
            log.warning("a sitemap has shrunk", sitemap=root, what=walk.warning)
        return walk

    async def _keep_holding(self, root: str) -> None:
        while True:
            await asyncio.sleep(sitemap_storage.HOLD / 4)
            with contextlib.suppress(StoreUnavailable):
                await self._store.write(partial(sitemap_storage.hold, url=root))

    async def _read(self, root: str) -> tuple[Walk, float]:
        """Returns when its hosts may next be asked, too."""
        router, known = self._router(), await self._store.read(sitemap_storage.known)
        walk = Walk(root, await self._store.write(partial(sitemap_storage.hold, url=root)))
        if last := next((sitemap.last_walk for sitemap in known if sitemap.url == root), None):
            before = msgspec.convert(last, Walk)
            walk.expected, walk.shrunk_at = before.expected or before.urls, before.shrunk_at
            walk.expected_empty_files = before.expected_empty_files
        hosts = (url.origin for url in map(urls.parse, [root, *(sitemap.url for sitemap in known)]) if url)
        walker = Walker(self._store, self._client, router, walk, {*router.settings.sites, *hosts})
        await walker.run()
        # A file that could not be read may still list what the others don't.
        if not walk.failed_files and _is_believed(walk, router.settings.render.retry_after):
            walk.unlisted = await self._unlist(root, walk.began_at)
        return walk, max(walker.closed_until.values(), default=0)

    async def _unlist(self, url: str, before: float) -> int:
        total = 0
        while lapsed := await self._store.write(lambda session: sitemap_storage.unlist_lapsed(session, url, before)):
            total += lapsed
        return total


def _is_believed(walk: Walk, wait: float) -> bool:
    """A sitemap that is being generated may be empty or short, so a large loss needs a second walk after `wait`."""
    lost = walk.expected - walk.urls
    emptied = lost > 0 and walk.empty_files > walk.expected_empty_files
    if emptied or (lost > walk.urls and (lost >= _SUSPICIOUS_LOSS or not walk.urls)):
        walk.shrunk_at = walk.shrunk_at or walk.began_at
        walk.warning = f"it lists {walk.urls:,} URLs, where it listed {walk.expected:,}; "
        if walk.began_at < walk.shrunk_at + wait:
            walk.warning += "the rest stay listed until a later walk finds the same"
            return False
        walk.warning += "the rest are no longer listed"
    walk.expected, walk.expected_empty_files, walk.shrunk_at = walk.urls, walk.empty_files, None
    return True
