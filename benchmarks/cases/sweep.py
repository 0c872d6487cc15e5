"""Sweeping a catalogue in which nothing has changed, against a bare HTTP loop over the same URLs."""

import asyncio
import contextlib
import sys
import time
from collections.abc import AsyncIterator
from typing import Any

from benchmarks.harness import hardware, programs
from benchmarks.harness.failure import check
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.tools import bare_loop, nginx, service
from benchmarks.tools.service import Service
from benchmarks.workloads import stores
from benchmarks.workloads.catalogue import ENTITIES, MODEL, Catalogue, api_reply, probe_rule
from truepage.checking.rules.probe import CALLS_AT_ONCE

NEEDS = ("nginx", "taskset")

_UNLIMITED, _RESTING = 1e6, 10
_LOOK_EVERY = 0.2
_CHECKED = 50


class Sweep:
    """One pass, run in legs. Between them the rate is turned down, so that the baseline can have the machine."""

    def __init__(self, truepage: Service, catalogue: Catalogue, legs: int) -> None:
        self._service, self._catalogue = truepage, catalogue
        self._ends = (catalogue.count * leg // legs for leg in range(1, legs + 1))
        self._id = 0
        self.peak_megabytes = 0.0

    async def leg(self) -> float:
        """Products a second."""
        end = next(self._ends)
        self._id = self._id or (await self._service.call("POST", "change-probe", {}))["id"]
        began, start = time.perf_counter(), (await self._record())["visited"]
        self._service.reconfigure({"changeProbe": {"ratePerSecond": _UNLIMITED}})
        while (visited := (await self._record())["visited"]) < end:
            self.peak_megabytes = max(self.peak_megabytes, self._service.server.anonymous_megabytes())
            await asyncio.sleep(_LOOK_EVERY)
        rate = (visited - start) / (time.perf_counter() - began)
        self._service.reconfigure({"changeProbe": {"ratePerSecond": _RESTING}})
        return rate

    async def verify(self) -> None:
        while not (record := await self._record())["endedAt"]:
            await asyncio.sleep(_LOOK_EVERY)
        count = self._catalogue.count
        quiet = record["probed"] == record["unchanged"] == count and not (record["triggered"] or record["pageMismatch"])
        check(quiet, f"a sweep of {count} unchanged products gave {record}")
        for url in self._catalogue.urls(self._catalogue.sample(_CHECKED)):
            copy = (await self._service.call("GET", f"explain?url={url}"))["copies"]["desktop"]
            check((copy["confirmedAt"] or "") >= record["beganAt"], f"the sweep did not confirm {url}")

    async def _record(self) -> dict[str, Any]:
        record = await self._service.call("GET", f"change-probe/{self._id}")
        check(not record["stopped"], f"the sweep stopped: {record}")
        return record


@contextlib.asynccontextmanager
async def _sweep(run: Run, site: str, count: int, legs: int) -> AsyncIterator[Sweep]:
    catalogue = Catalogue(site, count, full_pages=False)
    probe = {"ratePerSecond": _RESTING, "canary": {"interval": None}, "rules": [probe_rule(site)]}
    settings = await stores.filled(run, catalogue, ENTITIES | {"changeProbe": probe})
    async with service.running(run, settings, hardware.two_cores().server, role="watch") as truepage:
        yield (sweep := Sweep(truepage, catalogue, legs))
        await sweep.verify()


async def measure(run: Run) -> list[Row]:
    count, cores = run.size(full=200_000, quick=10_000), hardware.two_cores()
    share = count // run.rounds
    firsts = iter(range(MODEL, MODEL + count, share))

    async def bare_leg() -> float:
        pinned = (programs.find("taskset"), "--cpu-list", cores.server, sys.executable, "-m", bare_loop.__name__)
        printed = await programs.output(*pinned, f"{site}/api/products/", next(firsts), share, CALLS_AT_ONCE)
        seconds, read = map(float, printed.split())
        check(read == share * len(api_reply(MODEL)), f"the bare loop read {read} bytes")
        return share / seconds

    async with nginx.answering(run, r"^/api/products/(\d+)$", api_reply("$1"), cores.load) as api:
        site = f"http://127.0.0.1:{api.port}"
        async with _sweep(run, site, count // 10, legs=1) as small:
            await small.leg()
        async with _sweep(run, site, count, run.rounds) as large:
            ours, theirs = await run.interleave(large.leg, bare_leg)
    return [
        Row("Sweep", "products a second", ours, "a bare aiohttp loop", theirs, Target("at least", 0.25)),
        Row(
            f"Sweep: anonymous memory at {count:,} products",
            "MB",
            [large.peak_megabytes],
            f"at {count // 10:,}",
            [small.peak_megabytes],
            Target("at most", 1.2),
        ),
    ]
