"""Walking a sitemap and its children into targets."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from itertools import islice

import msgspec
import structlog

from truepage.core import listing, urls
from truepage.core.routes import CurrentRouter, Router
from truepage.core.sitemap import Entry, SitemapError, SitemapReader
from truepage.metrics.declared import SITEMAP_FILES
from truepage.origin.client import OriginClient
from truepage.origin.downloads import DownloadError, download
from truepage.store import sitemaps
from truepage.store.session import BATCH, Session
from truepage.store.store import Store

log = structlog.get_logger()

_MOST_FILES = 50_000
_DEEPEST = 5
_ERRORS_KEPT = 20
_FILE_SECONDS = 900


class Walk(msgspec.Struct, rename="camel"):
    url: str
    began_at: float
    ended_at: float | None = None
    files: int = 0
    failed_files: int = 0
    urls: int = 0
    new: int = 0
    skipped: int = 0
    unlisted: int = 0
    errors: list[str] = []
    skipped_example: str | None = None

    def skip(self, entry: str) -> None:
        self.skipped += 1
        self.skipped_example = self.skipped_example or entry[:200]


async def entries_in(chunks: AsyncIterable[bytes]) -> AsyncIterator[list[Entry]]:
    """Batches of a sitemap's entries. Those before a fault come before its error."""
    reader = SitemapReader()
    async for chunk in chunks:
        async for batch in _batches(reader.feed(chunk)):
            yield batch
    async for batch in _batches(reader.close()):
        yield batch


async def _batches(entries: Iterator[Entry]) -> AsyncIterator[list[Entry]]:
    while True:
        batch: list[Entry] = []
        try:
            await asyncio.to_thread(batch.extend, islice(entries, BATCH))
        except SitemapError:
            yield batch
            raise
        if not batch:
            return
        yield batch


class Sitemaps:
    def __init__(self, store: Store, router: CurrentRouter, client: OriginClient) -> None:
        self._store = store
        self._router = router
        self._client = client
        self._configured: tuple[str, ...] | None = None

    async def tend(self) -> None:
        """Follows the `sitemaps` setting, and walks whatever is due."""
        configured = self._router().settings.sitemaps
        if configured != self._configured:
            for sitemap in await self._store.read(sitemaps.known):
                if sitemap.configured and sitemap.url not in configured:
                    await self.forget(sitemap.url)
            await self._store.write(lambda session: self._add_new(session, configured))
            self._configured = configured
        while url := await self._store.write(sitemaps.take_due):
            await self.walk(url)

    async def _add_new(self, session: Session, configured: tuple[str, ...]) -> None:
        for url in configured:
            if url not in (self._configured or ()):
                await sitemaps.add(session, url, configured=True)

    async def forget(self, url: str) -> bool:
        await self._unlist(url, math.inf)
        return await self._store.write(lambda session: sitemaps.remove(session, url))

    async def walk(self, root: str) -> Walk:
        router = self._router()
        walk = Walk(root, await self._store.write(lambda session: sitemaps.hold(session, root)))
        known = [root, *(sitemap.url for sitemap in await self._store.read(sitemaps.known))]
        trusted = {*router.settings.sites, *(url.origin for url in map(urls.parse, known) if url)}
        pending, seen = deque([(root, 0)]), {root}
        while pending:
            url, depth = pending.popleft()
            walk.files += 1
            try:
                async for child in self._read(walk, url, router, trusted):
                    if child not in seen:
                        if depth >= _DEEPEST or len(seen) >= _MOST_FILES:
                            raise SitemapError(f"past the limit of {_DEEPEST} nested indexes or {_MOST_FILES:,} files")
                        seen.add(child)
                        pending.append((child, depth + 1))
                SITEMAP_FILES.add("read")
            except (DownloadError, SitemapError) as error:
                SITEMAP_FILES.add("failed")
                walk.failed_files += 1
                if len(walk.errors) < _ERRORS_KEPT:
                    walk.errors.append(f"{url}: {error}")
                    log.warning("sitemap not read", sitemap=url, error=str(error))
        # A file that could not be read may still list what the others don't.
        if not walk.failed_files:
            walk.unlisted = await self._unlist(root, walk.began_at)
        walk.ended_at, retry_after = self._store.now(), router.settings.render.retry_after
        await self._store.write(
            lambda session: sitemaps.finish(
                session, root, walk, failed=bool(walk.failed_files), retry_after=retry_after
            )
        )
        if walk.files > walk.failed_files:
            log.info("sitemap read", sitemap=root, files=walk.files, urls=walk.urls, new=walk.new, skipped=walk.skipped)
        if walk.skipped and not walk.urls:
            log.warning("no URL of this sitemap is on a prerendered site", sitemap=root, example=walk.skipped_example)
        return walk

    async def _read(self, walk: Walk, url: str, router: Router, trusted: set[str]) -> AsyncIterator[str]:
        """Lists one file's pages, and yields its children."""
        gives_up = self._store.now() + _FILE_SECONDS

        async def chunks(body: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
            async for chunk in body:
                if self._store.now() > gives_up:
                    raise SitemapError(f"still arriving after the limit of {_FILE_SECONDS // 60} minutes")
                yield chunk

        await self._store.write(lambda session: sitemaps.hold(session, walk.url))
        async with download(self._client, router.settings, url, trusted.__contains__) as reply:
            async for batch in entries_in(chunks(reply.content.iter_any())):
                await self._list(walk, [entry for entry in batch if entry.kind == "page"], url, router)
                for entry in (entry for entry in batch if entry.kind == "sitemap"):
                    if (child := urls.parse(entry.url, url)) and child.origin in trusted:
                        yield str(child)
                    else:
                        walk.skip(entry.url)

    async def _list(self, walk: Walk, entries: list[Entry], base: str, router: Router) -> None:
        wanted = []
        for entry in entries:
            if address := listing.address_of(entry.url, base, router):
                wanted.append((address, entry.lastmod))
            else:
                walk.skip(entry.url)

        async def store_batch(session: Session) -> int:
            await sitemaps.hold(session, walk.url)
            return await sitemaps.list_urls(session, walk.url, wanted, router)

        if wanted:
            walk.new += await self._store.write(store_batch)
            walk.urls += len(wanted)

    async def _unlist(self, url: str, before: float) -> int:
        total = 0
        while lapsed := await self._store.write(lambda session: sitemaps.unlist_lapsed(session, url, before)):
            total += lapsed
        return total
