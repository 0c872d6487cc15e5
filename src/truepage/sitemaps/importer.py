"""Stores the pages that one walk of a sitemap finds."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from functools import partial

import structlog

from truepage.db.session import Session
from truepage.db.store import Store
from truepage.metrics.declared import SITEMAP_FILES
from truepage.model.routes import Address, Router
from truepage.origin.client import OriginClient
from truepage.origin.downloads import DownloadError
from truepage.sitemaps import storage as sitemap_storage
from truepage.sitemaps.formats.entry import SitemapError
from truepage.sitemaps.walk import Walk
from truepage.sitemaps.walker import Walker

log = structlog.get_logger()

_MOST_FILES = 50_000
_DEEPEST = 5
_ERRORS_KEPT = 20
_FILE_SECONDS = 900
_FILES_AT_ONCE = 4
_TRIES = 3
_LONGEST_PAUSE = 120
"""A longer `Retry-After` ends the walk's requests to that host."""


class Importer:
    def __init__(self, store: Store, client: OriginClient, router: Router, walk: Walk, known: Sequence[str]) -> None:
        self._store = store
        self._walk = walk
        self._walker = Walker(client, router, [walk.url, *known], _DEEPEST, _MOST_FILES)
        self.closed_until: dict[str, float] = {}
        """When each host that sent a `Retry-After` may be asked again."""

    async def run(self) -> None:
        """Reads a few files at a time, so that one which hangs doesn't hold up the rest."""
        walk, walker = self._walk, self._walker
        tasks = [asyncio.create_task(walker.pending.join())]
        tasks += [asyncio.create_task(self._read_files()) for _ in range(_FILES_AT_ONCE)]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        walk.empty_files, walk.skipped, walk.skipped_example = (
            walker.empty_files,
            walker.skipped,
            walker.skipped_example,
        )

    async def _read_files(self) -> None:
        walk = self._walk
        while True:
            *_, url = await self._walker.pending.get()
            walk.files += 1
            try:
                await self._read_when_allowed(url)
                SITEMAP_FILES.add("read")
            except (DownloadError, SitemapError) as error:
                SITEMAP_FILES.add("failed")
                walk.failed_files += 1
                if len(walk.errors) < _ERRORS_KEPT:
                    walk.errors.append(f"{url}: {error}")
                    log.warning("sitemap not read", sitemap=url, error=str(error))
            self._walker.pending.task_done()

    async def _read_when_allowed(self, url: str) -> None:
        host = "/".join(url.split("/")[:3])
        for tries_left in reversed(range(_TRIES)):
            if (pause := self.closed_until.get(host, 0) - self._store.now()) > _LONGEST_PAUSE:
                raise DownloadError(f"the server asked for a pause of {pause:.0f} s")
            await asyncio.sleep(pause)
            try:
                async with asyncio.timeout(_FILE_SECONDS), aclosing(self._walker.pages_in(url)) as batches:
                    async for pages in batches:
                        new = await self._store.write(partial(self._list_unless_removed, pages))
                        self._walk.new += new
                        self._walk.urls += len(pages)
                return
            except TimeoutError:
                raise SitemapError(f"still arriving after the limit of {_FILE_SECONDS // 60} minutes") from None
            except DownloadError as error:
                if error.retry_after is not None:
                    self.closed_until[host] = self._store.now() + error.retry_after
                if error.retry_after is None or not tries_left:
                    raise

    async def _list_unless_removed(self, pages: list[tuple[Address, float | None]], session: Session) -> int:
        """Nothing would ever unlist the URLs of a sitemap that has gone."""
        if not await sitemap_storage.renew_lease(session, self._walk.url):
            raise SitemapError("it was removed while it was being read")
        walk, router = self._walk, self._walker.router
        return await sitemap_storage.list_urls(session, walk.url, pages, router, is_news=walk.was_read_before)
