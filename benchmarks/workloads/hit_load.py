"""truepage with a full store, and a checked round of hits on it or on a cache in front of it."""

import asyncio
import contextlib
import random
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from aiohttp import web

from benchmarks.harness import hardware, origin, programs
from benchmarks.harness.crawler import crawl
from benchmarks.harness.failure import check
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server
from benchmarks.tools import service, wrk
from benchmarks.tools.service import Service
from benchmarks.workloads import copies

NEEDS = (*wrk.NEEDS, programs.BROWSER)

_SAMPLE = 50
_REPLY_BYTES = range(27_000, 34_000)
_ACCOUNTING_SECONDS = 3
"""Crawl counts are written in batches, and the last batch is part of what the hits cost."""


class Round(NamedTuple):
    requests: int
    per_cpu_second: float
    p99_ms: float


@dataclass(frozen=True)
class HitLoad:
    run: Run
    service: Service
    urls: list[str]
    server_core: int
    load_core: int
    origin_requests: list[str]

    async def on_truepage(self) -> Round:
        before = await self.service.counter("serves_total", by="detail")
        measured = await self._round(self.service.server, self.service.port)
        served = await self.service.counter("serves_total", by="detail") - before
        all_fresh = set(served) == {"fresh"} and served["fresh"] >= measured.requests
        check(all_fresh, f"wrk made {measured.requests} requests, and truepage counted {dict(served)}")
        await self._verify(self.service.port, random.sample(self.urls, _SAMPLE))
        await self._let_counts_arrive()
        return measured

    async def on_cache(self, cache: Server, port: int) -> Round:
        before = await self.service.counter("serves_total", by="detail")
        measured = await self._round(cache, port)
        missed = await self.service.counter("serves_total", by="detail") - before
        check(not missed, f"{cache.name} missed its cache {missed.total()} times")
        await self._verify(port, random.sample(self.urls, _SAMPLE))
        return measured

    async def warm(self, port: int) -> None:
        """Asks for every URL once, and checks every answer."""
        await self._verify(port, self.urls)
        await wrk.load(self.run, port, self.urls, 1, self.load_core)
        await self._let_counts_arrive()

    async def _round(self, server: Server, port: int) -> Round:
        began = server.cpu_seconds()
        load = await wrk.load(self.run, port, self.urls, self.run.size(full=10, quick=2), self.load_core)
        await self._let_counts_arrive()
        spent, reply_bytes = server.cpu_seconds() - began, load.bytes // load.requests
        check(reply_bytes in _REPLY_BYTES, f"{server.name}'s replies averaged {reply_bytes} bytes, not about 30 KB")
        check(not self.origin_requests, f"the origin was asked for {self.origin_requests[:3]}")
        return Round(load.requests, load.requests / spent, load.p99_ms)

    async def _verify(self, port: int, urls: Iterable[str]) -> None:
        for url in urls:
            answer = await crawl(self.run, port, url)
            found = answer.status, answer.detail, answer.gzipped
            check(found == (200, "fresh", True), f"{url} was no fresh, gzipped hit: {answer.status} {answer.headers}")
            check(answer.text == copies.product_page(url), f"{url} was answered with the wrong body")

    async def _let_counts_arrive(self) -> None:
        await asyncio.sleep(_ACCOUNTING_SECONDS)


@contextlib.asynccontextmanager
async def prepared(run: Run, store: str, count: int | None = None) -> AsyncIterator[HitLoad]:
    """`store` is a folder or a PostgreSQL URL, and must be empty."""
    (server_core, load_core), origin_requests = hardware.two_cores(), []

    async def note(request: web.Request) -> web.Response:
        origin_requests.append(request.path)
        return web.Response(status=500)

    async with origin.serving([web.route("*", "/{path:.*}", note)]) as site:
        settings = {"sites": [site], "store": store, "devices": ["desktop"]}
        urls = copies.product_urls(site, count or run.size(full=10_000, quick=300))
        run.say(f"storing {len(urls):,} copies")
        await copies.fill(settings, urls)
        async with service.running(run, settings, server_core) as truepage:
            yield HitLoad(run, truepage, urls, server_core, load_core, origin_requests)
