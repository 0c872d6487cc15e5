"""Hits on a SQLite store on disk whose rows the kernel has not cached, against the same store in memory."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.harness import hardware
from benchmarks.harness.crawler import crawl
from benchmarks.harness.failure import check
from benchmarks.harness.origin import Unasked
from benchmarks.harness.rows import Row
from benchmarks.harness.run import Run
from benchmarks.tools import service, wrk
from benchmarks.tools.service import Service
from benchmarks.workloads import stores
from benchmarks.workloads.catalogue import MODEL, Catalogue

_DISK = "/var/tmp"
"""Unlike the temporary folder, it is never in memory."""
_EVICT_EVERY = 0.25
_LEAST_COLD_KILOBYTES = 1
_LONE_HITS = 100
_MOST_URLS = 100_000
_PAUSE = 0.01


class Round(NamedTuple):
    lone_ms: float
    a_second: float
    p99_ms: float
    popular_ms: float
    kilobytes_read: float


_FIGURES = (
    ("a lone hit", "ms"),
    ("hits", "requests a second"),
    ("p99 latency", "ms"),
    ("a popular page meanwhile", "ms"),
)


@dataclass(frozen=True)
class _Subject:
    run: Run
    truepage: Service
    catalogue: Catalogue

    async def round(self, evict: Callable[[], None]) -> Round:
        await asyncio.to_thread(evict)
        lone = median([await self._hit_ms(number) for number in self.catalogue.sample(_LONE_HITS)])
        urls, seconds = self.catalogue.urls(self.catalogue.sample(_MOST_URLS)), self.run.size(full=5, quick=2)
        read, popular = self._bytes_read(), {}
        loading = asyncio.create_task(wrk.load(self.run, self.truepage.port, urls, seconds, hardware.two_cores().load))

        async def keep_evicting() -> None:
            while not loading.done():
                await asyncio.to_thread(evict)
                await asyncio.sleep(_EVICT_EVERY)

        async def keep_asking() -> None:
            while not loading.done():
                popular[time.monotonic()] = await self._hit_ms(MODEL)

        load, *_ = await asyncio.gather(loading, keep_asking(), keep_evicting())
        # wrk takes a while to start and to end, so only the middle of its run counts.
        middle = max(popular) - seconds / 2
        meanwhile = [ms for at, ms in popular.items() if abs(at - middle) < seconds / 3] or popular.values()
        kilobytes = (self._bytes_read() - read) / 1000 / load.requests
        return Round(lone, load.requests / seconds, load.p99_ms, median(meanwhile), kilobytes)

    async def _hit_ms(self, number: int) -> float:
        await asyncio.sleep(_PAUSE)
        began = time.perf_counter()
        answer = await crawl(self.run, self.truepage.port, url := self.catalogue.url(number))
        seconds = time.perf_counter() - began
        check(answer.text == self.catalogue.page(number), f"{url} was answered with the wrong body")
        return 1000 * seconds

    def _bytes_read(self) -> int:
        return sum(process.io_counters().read_bytes for process in self.truepage.server.processes())


async def compare(run: Run, site: Unasked, catalogue: Catalogue, settings: dict[str, Any]) -> list[Row]:
    """The baseline is the store where it is. In memory, unlike in the kernel's cache, nothing can evict its pages."""
    with stores.file_of(settings).open("rb") as original:
        # If the temporary folder is on a disk after all, the kernel's cache has to do.
        while original.read(1 << 24):
            pass
    with tempfile.TemporaryDirectory(prefix="truepage-bench-", dir=_DISK) as folder:
        run.say(f"copying the store to {_DISK}")
        with Path(await asyncio.to_thread(shutil.copy, stores.file_of(settings), folder)).open("rb") as file:
            # Only pages that have been written out can be evicted.
            await asyncio.to_thread(os.fsync, file.fileno())

            def evict() -> None:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

            core = hardware.two_cores().server
            async with (
                service.running(run, settings | {"store": folder}, core, "serve") as on_disk,
                service.running(run, settings, core, "serve") as in_memory,
            ):
                cold, cached = await run.interleave(
                    partial(_Subject(run, on_disk, catalogue).round, evict),
                    partial(_Subject(run, in_memory, catalogue).round, lambda: None),
                )
                served = await on_disk.counter("serves_total", by="detail")
                served += await in_memory.counter("serves_total", by="detail")
    check(set(served) == {"fresh"} and not site.requests, f"not every request was a hit: {dict(served)}")
    cold_read, cached_read = (median(one.kilobytes_read for one in rounds) for rounds in (cold, cached))
    run.say(f"a hit read {cold_read:,.1f} KB from the disk, and the baseline's {cached_read:,.1f} KB")
    check(cold_read >= _LEAST_COLD_KILOBYTES, f"the store in {_DISK} could not be evicted")
    check(cold_read > 10 * cached_read, "the baseline read from a disk too; set TMPDIR to a folder in memory")
    title = f"Scale on disk, {catalogue.count:,} targets not cached"
    return [
        Row(f"{title}: {name}", unit, [one[place] for one in cold], "in memory", [one[place] for one in cached])
        for place, (name, unit) in enumerate(_FIGURES)
    ]
