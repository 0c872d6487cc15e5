"""A checked round of requests at full speed for a catalogue's stored pages."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.harness import hardware
from benchmarks.harness.crawler import crawl
from benchmarks.harness.failure import check
from benchmarks.harness.origin import Unasked
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server
from benchmarks.tools import wrk
from benchmarks.tools.service import Service
from benchmarks.workloads.catalogue import Catalogue

NEEDS = wrk.NEEDS

_SAMPLE = 50
_MOST_URLS = 100_000
_FULL_REPLY_BYTES = range(27_000, 34_000)
_ACCOUNTING_SECONDS = 3
"""Crawl counts are written in batches, and the last batch is part of what the hits cost."""


class Round(NamedTuple):
    requests: int
    cpu_seconds: float
    p99_ms: float

    @property
    def per_cpu_second(self) -> float:
        return self.requests / self.cpu_seconds

    @property
    def cpu_microseconds(self) -> float:
        return 1e6 / self.per_cpu_second


def usual_catalogue(run: Run, origin: Unasked) -> Catalogue:
    return Catalogue(origin.site, run.size(full=10_000, quick=300), full_pages=True)


@dataclass(frozen=True)
class HitLoad:
    run: Run
    service: Service
    catalogue: Catalogue
    origin: Unasked
    detail: str = "fresh"
    """With `entity`, every request is for a spelling that has no copy of its own."""
    seconds: int = 8
    database: Server | None = None
    """Its CPU is charged to truepage."""

    async def on_truepage(self) -> Round:
        before = await self.service.counter("serves_total", by="detail")
        measured = await self._round([self.service.server, *filter(None, [self.database])], self.service.port)
        served = await self.service.counter("serves_total", by="detail") - before
        as_meant = set(served) == {self.detail} and served[self.detail] >= measured.requests
        check(as_meant, f"wrk made {measured.requests} requests, and truepage counted {dict(served)}")
        return measured

    async def on_cache(self, cache: Server, port: int) -> Round:
        before = await self.service.counter("serves_total", by="detail")
        measured = await self._round([cache], port)
        missed = await self.service.counter("serves_total", by="detail") - before
        check(not missed, f"{cache.name} missed its cache {missed.total()} times")
        return measured

    async def warm(self, port: int | None = None, checked: int = _MOST_URLS) -> None:
        """Asks for so many URLs once, checking every answer, and then at full speed for a second."""
        await self._verify(port or self.service.port, self.catalogue.sample(checked))
        await self._load(port or self.service.port, 1)

    async def _round(self, servers: Sequence[Server], port: int) -> Round:
        began = sum(server.cpu_seconds() for server in servers)
        load = await self._load(port, self.run.size(full=self.seconds, quick=2))
        spent, reply_bytes = sum(server.cpu_seconds() for server in servers) - began, load.bytes // load.requests
        as_meant = not self.catalogue.full_pages or reply_bytes in _FULL_REPLY_BYTES
        check(as_meant, f"{servers[0].name}'s replies averaged {reply_bytes} bytes, not about 30 KB")
        check(not self.origin.requests, f"the origin was asked for {self.origin.requests[:3]}")
        return Round(load.requests, spent, load.p99_ms)

    async def _load(self, port: int, seconds: int) -> wrk.Load:
        urls = self.catalogue.urls(self.catalogue.sample(_MOST_URLS), canonical=self.detail == "fresh")
        load = await wrk.load(self.run, port, urls, seconds, hardware.two_cores().load)
        await self._verify(port, self.catalogue.sample(_SAMPLE))
        await asyncio.sleep(_ACCOUNTING_SECONDS)
        return load

    async def _verify(self, port: int, numbers: Iterable[int]) -> None:
        for number in numbers:
            url = self.catalogue.url(number, canonical=self.detail == "fresh")
            answer = await crawl(self.run, port, url)
            found = answer.status, answer.detail, answer.gzipped
            check(found == (200, self.detail, True), f"{url} was no gzipped `{self.detail}`: {found} {answer.headers}")
            check(answer.text == self.catalogue.page(number), f"{url} was answered with the wrong body")
