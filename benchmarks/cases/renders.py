"""Rendering a React product page for a waiting crawler, against npm's `prerender`."""

import asyncio
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from benchmarks.harness import programs
from benchmarks.harness.crawler import crawl
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server
from benchmarks.tools import prerender, service
from benchmarks.workloads import react_shop

NEEDS = (*prerender.NEEDS, *react_shop.NEEDS)

_AT_ONCE = 4
_REST_SECONDS = 0.5
"""Time for a renderer to tidy up after its last page."""
_SETTINGS = {
    "devices": ["desktop"],
    # These two limits protect an origin. At their defaults they, and not the renderer, would be measured.
    "render": {"maxPerSecond": 10_000, "concurrency": _AT_ONCE},
    "discovery": {"maxPerHour": 10_000_000},
}


class Round(NamedTuple):
    pages_a_second: float
    cpu_ms_a_page: float
    lone_miss_ms: float


@dataclass(frozen=True)
class Contender:
    run: Run
    site: str
    server: Server
    port: int
    detail: str
    """What its `Cache-Status` says of a page rendered for the request."""
    unseen: Iterator[int] = field(default_factory=itertools.count)

    async def round(self) -> Round:
        began = self.server.cpu_seconds()
        pages, rate = await self.saturate(self.run.size(full=10, quick=3))
        await asyncio.sleep(_REST_SECONDS)
        spent = self.server.cpu_seconds() - began
        lone = [await self._lone_miss() for _ in range(self.run.size(full=5, quick=2))]
        return Round(rate, 1000 * spent / pages, 1000 * median(lone))

    async def saturate(self, seconds: float) -> tuple[int, float]:
        """The pages rendered, and how many a second."""
        began = time.perf_counter()

        async def keep_asking() -> tuple[int, float]:
            pages = 0
            while (elapsed := time.perf_counter() - began) < seconds:
                await self._miss()
                pages += 1
            # By each crawler's own clock, or the wait for the last page would count against the slower renderer.
            return pages, pages / elapsed

        crawlers = [asyncio.create_task(keep_asking()) for _ in range(_AT_ONCE)]
        try:
            counts, rates = zip(*await asyncio.gather(*crawlers), strict=True)
        finally:
            for crawler in crawlers:
                crawler.cancel()
        return sum(counts), sum(rates)

    async def _lone_miss(self) -> float:
        seconds = await self._miss()
        await asyncio.sleep(_REST_SECONDS)
        return seconds

    async def _miss(self) -> float:
        number, began = next(self.unseen), time.perf_counter()
        answer = await crawl(self.run, self.port, f"{self.site}/product/{number}")
        seconds = time.perf_counter() - began
        if (answer.status, answer.detail) != (200, self.detail):
            raise self.server.failure(f"did not render product {number}: {answer.status} {answer.detail}")
        if not react_shop.is_drawn(number, answer.text):
            raise self.server.failure(f"answered for product {number} with a wrong or unfinished page")
        return seconds


async def measure(run: Run) -> list[Row]:
    async with (
        react_shop.serving(run) as site,
        service.running(run, {"sites": [site], **_SETTINGS}) as truepage,
        prerender.running(run) as baseline,
    ):
        contenders = [
            Contender(run, site, truepage.server, truepage.port, detail="render"),
            Contender(run, site, baseline.server, baseline.port, detail=""),
        ]
        run.say("warming both browsers")
        for contender in contenders:
            await contender.saturate(run.size(full=5, quick=1))
        ours, theirs = await run.interleave(*(contender.round for contender in contenders))

    def row(name: str, unit: str, figure: str, target: Target | None = None) -> Row:
        figures, baseline_figures = ([getattr(measured, figure) for measured in side] for side in (ours, theirs))
        return Row(name, unit, figures, baseline.server.name, baseline_figures, target)

    browser = await programs.version(programs.BROWSER)
    return [
        row(
            f"Renders on Chromium {browser.partition('.')[0]}",
            "pages a second",
            "pages_a_second",
            Target("at least", 5),
        ),
        row("Renders: CPU", "ms a page", "cpu_ms_a_page"),
        row("Renders: a lone miss", "ms", "lone_miss_ms", Target("under", 0.5)),
    ]
