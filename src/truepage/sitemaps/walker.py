"""Downloads a sitemap and the files that it names, and yields the pages that they list."""

import asyncio
import math
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from truepage.db.session import BATCH
from truepage.model import urls
from truepage.model.routes import Address, Router
from truepage.origin.client import OriginClient
from truepage.origin.downloads import download
from truepage.sitemaps import listing
from truepage.sitemaps.formats.entry import Entry, SitemapError
from truepage.sitemaps.formats.reader import SitemapReader


@dataclass
class Walker:
    """One pass over a sitemap's files. The caller takes each file from `pending`, so it decides how many are read."""

    client: OriginClient
    router: Router
    sitemaps: Sequence[str]
    """The first is walked. Files are fetched only from the origins of these, and from `sites`."""
    max_depth: float = math.inf
    max_files: float = math.inf
    prefer: str = ""
    """Files whose URL contains this come first."""

    def __post_init__(self) -> None:
        self._trusted = {*self.router.settings.sites, *(url.origin for url in map(urls.parse, self.sitemaps) if url)}
        self._depths = {self.sitemaps[0]: 0}
        self.pending: asyncio.PriorityQueue[tuple[bool, int, str]] = asyncio.PriorityQueue()
        self.pending.put_nowait((False, 0, self.sitemaps[0]))
        self.empty_files = self.skipped_files = self.skipped = 0
        self.skipped_example: str | None = None

    async def pages_in(self, file: str) -> AsyncGenerator[list[tuple[Address, float | None]], None]:
        """Yields batches of a file's pages with their `lastmod`, and adds the files that it names to `pending`."""
        is_empty = True
        async with download(self.client, self.router.settings, file, self._trusted.__contains__) as reply:
            async for batch in entries_in(reply.content.iter_any()):
                is_empty, pages = False, []
                for entry in (entry for entry in batch if entry.kind == "page"):
                    if address := listing.address_of(entry.url, file, self.router):
                        pages.append((address, entry.lastmod))
                    else:
                        self._skip(entry)
                if pages:
                    yield pages
                for entry in (entry for entry in batch if entry.kind == "sitemap"):
                    self._follow(entry, file)
        self.empty_files += is_empty

    def _follow(self, entry: Entry, parent: str) -> None:
        if not ((child := urls.parse(entry.url, parent)) and child.origin in self._trusted):
            self._skip(entry)
        elif (file := str(child)) not in self._depths:
            if self._depths[parent] >= self.max_depth or len(self._depths) >= self.max_files:
                raise SitemapError(f"past the limit of {self.max_depth} nested indexes or {self.max_files:,} files")
            self._depths[file] = self._depths[parent] + 1
            self.pending.put_nowait((self.prefer not in file, len(self._depths), file))

    def _skip(self, entry: Entry) -> None:
        self.skipped += 1
        self.skipped_files += entry.kind == "sitemap"
        self.skipped_example = self.skipped_example or entry.url[:200]


async def entries_in(chunks: AsyncIterable[bytes]) -> AsyncIterator[list[Entry]]:
    """Yields one file's entries in batches. If the file is broken, the entries before the fault come first."""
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
