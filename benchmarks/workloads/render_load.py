"""Crawlers that ask for pages never seen before, and check that each was drawn."""

import asyncio
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.harness.crawler import crawl
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server

AT_ONCE = 4
SETTINGS = {
    "devices": ["desktop"],
    # These two limits protect an origin. At their defaults they, and not the renderer, would be measured.
    "render": {"maxPerSecond": 10_000, "concurrency": AT_ONCE},
    "discovery": {"maxPerHour": 10_000_000},
}


class App(NamedTuple):
    """A site with a page for every number."""

    site: str
    folder: str
    is_drawn: Callable[[int, str], bool]

    def url(self, number: int) -> str:
        return f"{self.site}/{self.folder}/{number}"


@dataclass(frozen=True)
class RenderLoad:
    run: Run
    app: App
    server: Server
    port: int
    detail: str
    """What its `Cache-Status` says of a page rendered for the request."""
    unseen: Iterator[int] = field(default_factory=itertools.count)

    async def for_seconds(self, seconds: float) -> tuple[int, float]:
        """The pages rendered, and how many a second."""
        end = time.perf_counter() + seconds
        return await self._saturate(lambda: time.perf_counter() < end)

    async def for_pages(self, pages: int) -> None:
        begun = itertools.count()
        await self._saturate(lambda: next(begun) < pages)

    async def miss(self) -> float:
        """Its seconds."""
        number, began = next(self.unseen), time.perf_counter()
        answer = await crawl(self.run, self.port, url := self.app.url(number))
        seconds = time.perf_counter() - began
        if (answer.status, answer.detail) != (200, self.detail):
            raise self.server.failure(f"did not render {url}: {answer.status} {answer.detail}")
        if not self.app.is_drawn(number, answer.text):
            raise self.server.failure(f"answered {url} with a wrong or unfinished page")
        return seconds

    async def _saturate(self, goes_on: Callable[[], bool]) -> tuple[int, float]:
        began = time.perf_counter()

        async def keep_asking() -> tuple[int, float]:
            pages = 0
            while goes_on():
                await self.miss()
                pages += 1
            # By each crawler's own clock, or the wait for the last page would count against the slower renderer.
            return pages, pages / (time.perf_counter() - began)

        crawlers = [asyncio.create_task(keep_asking()) for _ in range(AT_ONCE)]
        try:
            counts, rates = zip(*await asyncio.gather(*crawlers), strict=True)
        finally:
            for crawler in crawlers:
                crawler.cancel()
        return sum(counts), sum(rates)
