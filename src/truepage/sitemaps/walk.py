"""One walk of a sitemap and its children into targets."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Collection, Iterator
from functools import partial
from itertools import islice

import msgspec
import structlog

from truepage.db.session import BATCH, Session
from truepage.db.store import Store
from truepage.metrics.declared import SITEMAP_FILES
from truepage.model import urls
from truepage.model.routes import Address, Router
from truepage.origin.client import OriginClient
from truepage.origin.downloads import DownloadError, download
from truepage.sitemaps import listing
from truepage.sitemaps import storage as sitemap_storage
from truepage.sitemaps.formats import Entry, SitemapError, SitemapReader

log = structlog.get_logger()

_MOST_FILES = 50_000
_DEEPEST = 5
_ERRORS_KEPT = 20
_FILE_SECONDS = 900
_FILES_AT_ONCE = 4
_TRIES = 3
_LONGEST_PAUSE = 120
"""A longer `Retry-After` ends the walk's requests to that host."""


class Walk(msgspec.Struct, rename="camel"):
    url: str
    began_at: float
    ended_at: float | None = None
    files: int = 0
    failed_files: int = 0
    empty_files: int = 0
    urls: int = 0
    new: int = 0
    skipped: int = 0
    unlisted: int = 0
    errors: list[str] = []
    skipped_example: str | None = None
    expected: int = 0
    """How many URLs it listed when it was last believed."""
    expected_empty_files: int = 0
    shrunk_at: float | None = None
    """Since when it has listed far fewer."""
    warning: str | None = None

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


class Walker:
    def __init__(
        self, store: Store, client: OriginClient, router: Router, walk: Walk, trusted: Collection[str]
    ) -> None:
        self._store = store
        self._client = client
        self._router = router
        self._walk = walk
        self._trusted = trusted
        self._seen = {walk.url}
        self._pending: asyncio.Queue[tuple[str, int]] = asyncio.Queue()
        self.closed_until: dict[str, float] = {}
        """When each host that sent a `Retry-After` may be asked again."""

    async def run(self) -> None:
        """A few files are read at a time, so that one which hangs doesn't hold up the rest."""
        self._pending.put_nowait((self._walk.url, 0))
        tasks = [asyncio.create_task(self._pending.join())]
        tasks += [asyncio.create_task(self._read_files()) for _ in range(_FILES_AT_ONCE)]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _read_files(self) -> None:
        walk = self._walk
        while True:
            url, depth = await self._pending.get()
            walk.files += 1
            try:
                await self._read_when_allowed(url, depth)
                SITEMAP_FILES.add("read")
            except (DownloadError, SitemapError) as error:
                SITEMAP_FILES.add("failed")
                walk.failed_files += 1
                if len(walk.errors) < _ERRORS_KEPT:
                    walk.errors.append(f"{url}: {error}")
                    log.warning("sitemap not read", sitemap=url, error=str(error))
            self._pending.task_done()

    async def _read_when_allowed(self, url: str, depth: int) -> None:
        host = "/".join(url.split("/")[:3])
        for tries_left in reversed(range(_TRIES)):
            if (pause := self.closed_until.get(host, 0) - self._store.now()) > _LONGEST_PAUSE:
                raise DownloadError(f"the server asked for a pause of {pause:.0f} s")
            await asyncio.sleep(pause)
            try:
                async with asyncio.timeout(_FILE_SECONDS):
                    return await self._read(url, depth)
            except TimeoutError:
                raise SitemapError(f"still arriving after the limit of {_FILE_SECONDS // 60} minutes") from None
            except DownloadError as error:
                if error.retry_after is not None:
                    self.closed_until[host] = self._store.now() + error.retry_after
                if error.retry_after is None or not tries_left:
                    raise
        return None

    async def _read(self, url: str, depth: int) -> None:
        async with download(self._client, self._router.settings, url, self._trusted.__contains__) as reply:
            entries = 0
            async for batch in entries_in(reply.content.iter_any()):
                entries += len(batch)
                await self._list([entry for entry in batch if entry.kind == "page"], url)
                for entry in (entry for entry in batch if entry.kind == "sitemap"):
                    self._follow(entry, url, depth)
        self._walk.empty_files += not entries

    def _follow(self, entry: Entry, parent: str, depth: int) -> None:
        if not ((child := urls.parse(entry.url, parent)) and child.origin in self._trusted):
            self._walk.skip(entry.url)
        elif str(child) not in self._seen:
            if depth >= _DEEPEST or len(self._seen) >= _MOST_FILES:
                raise SitemapError(f"past the limit of {_DEEPEST} nested indexes or {_MOST_FILES:,} files")
            self._seen.add(str(child))
            self._pending.put_nowait((str(child), depth + 1))

    async def _list(self, entries: list[Entry], base: str) -> None:
        walk, wanted = self._walk, []
        for entry in entries:
            if address := listing.address_of(entry.url, base, self._router):
                wanted.append((address, entry.lastmod))
            else:
                walk.skip(entry.url)
        if wanted:
            new = await self._store.write(partial(self._list_unless_removed, wanted))
            walk.new += new
            walk.urls += len(wanted)

    async def _list_unless_removed(self, wanted: list[tuple[Address, float | None]], session: Session) -> int:
        """Nothing would ever unlist the URLs of a sitemap that has gone."""
        if not await sitemap_storage.lock(session, self._walk.url):
            raise SitemapError("it was removed while it was being read")
        return await sitemap_storage.list_urls(session, self._walk.url, wanted, self._router)
