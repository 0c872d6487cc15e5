"""Nodes, browsers and the database are killed under load while the origin changes. Then everything is accounted for."""

import asyncio
import contextlib
import os
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable

import aiohttp

from benchmarks.harness import hardware, origin, programs
from benchmarks.harness.crawler import crawl
from benchmarks.harness.failure import check
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.tools import postgres
from benchmarks.workloads import changing_shop
from benchmarks.workloads.changing_shop import Version, shown
from benchmarks.workloads.unlucky_cluster import UnluckyCluster

NEEDS = (*postgres.NEEDS, programs.BROWSER)

_CRAWLERS = 4
_SECONDS_TO_DRAIN = 120
_NONE = Target("at most", 0, "figure")


class Ledger:
    """The load, with a note of all that the cluster has acknowledged."""

    def __init__(self, run: Run, cluster: UnluckyCluster, site: str, products: list[Version], seed: int) -> None:
        self._run, self._cluster, self._site, self._products = run, cluster, site, products
        self._changes, self._crawls = random.Random(f"changes {seed}"), random.Random(f"crawls {seed}")
        self.urls = [f"{site}/p/{number}" for number in range(len(products))]
        self.known = list(products)
        self.jobs: list[str] = []
        self.answers: Counter[str] = Counter()
        self.served_wrong: list[str] = []

    @property
    def changes(self) -> int:
        return sum(sum(known) - sum(Version()) for known in self.known)

    async def change_price(self) -> None:
        number = self._changes.randrange(len(self.urls))
        self._products[number] = self._products[number]._replace(price=self._products[number].price + 1)

    async def change_edition(self) -> None:
        number = self._changes.randrange(len(self.urls))
        edition = self._products[number].edition + 1
        self._products[number] = self._products[number]._replace(edition=edition)
        await self._cluster.admin("changed", {"urls": [self.urls[number]]})
        self.known[number] = self.known[number]._replace(edition=edition)

    async def file_job(self) -> None:
        url = f"{self._site}/job/{len(self.jobs)}"
        await self._cluster.admin("revalidate", {"urls": [url]})
        self.jobs.append(url)

    async def sweep(self) -> None:
        before, record = list(self._products), await self._cluster.admin("change-probe", {"kind": "sweep"})
        while not record["endedAt"]:
            await asyncio.sleep(0.3)
            record = await self._cluster.admin(f"change-probe/{record['id']}")
        if not (record["stopped"] or record["failed"]):
            self.known = [known._replace(price=was.price) for known, was in zip(self.known, before, strict=True)]

    async def crawl(self) -> None:
        number = self._crawls.randrange(len(self.urls) // 2)
        known, url = self.known[number], self.urls[number]
        with contextlib.suppress(aiohttp.ClientError):
            answer = await crawl(self._run, self._crawls.choice(self._cluster.nodes).port, url)
            self.answers[answer.detail] += 1
            if answer.detail != "origin" and not ((version := shown(answer.text)) and version.has(known)):
                self.served_wrong.append(f"{url} ({answer.status} {answer.detail}) showed {version} after {known}")

    async def drain(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_DRAIN
        while time.monotonic() < deadline:
            now = await self._cluster.admin("overview")
            busy = now["wrong"] or now["queue"]["due"] or now["queue"]["leased"]
            if not busy and now["copies"] >= len(self.urls) + len(self.jobs):
                return
            await asyncio.sleep(0.5)

    async def losses(self) -> tuple[list[str], list[str]]:
        """The jobs with no copy, and the products whose copy is missing or lacks a known change."""
        await self._cluster.admin("queue", {"paused": True})
        port, changes = self._cluster.nodes[0].port, []
        jobs = [url for url in self.jobs if (await crawl(self._run, port, url)).detail != "fresh"]
        for url, known in zip(self.urls, self.known, strict=True):
            if not ((version := shown((await crawl(self._run, port, url)).text)) and version.has(known)):
                changes.append(f"{url} shows {version} after {known}")
        return jobs, changes


async def measure(run: Run) -> list[Row]:
    size, seconds = run.size(full=(60, 120), quick=(12, 10))
    seed = int(os.environ.get("TRUEPAGE_FAULT_SEED", "1"))
    products, chance = [Version()] * size, random.Random(seed)
    async with (
        origin.serving(changing_shop.routes(products)) as site,
        postgres.running(hardware.two_cores().load) as db,
    ):
        settings = {
            "sites": [site],
            "store": db.url,
            "devices": ["desktop"],
            "render": {"concurrency": 2, "timeout": "8s", "lease": "10s", "retryAfter": "1s"},
            "changeProbe": {"ratePerSecond": 100, "rules": [changing_shop.rule(site)]},
        }
        async with UnluckyCluster(run, settings, db.server, chance) as cluster:
            await cluster.fill()
            ledger = Ledger(run, cluster, site, products, seed)
            await cluster.admin("revalidate", {"urls": ledger.urls})
            await ledger.drain()
            await ledger.sweep()
            faults = await _under_faults(run, cluster, ledger, chance, seconds)
            await ledger.drain()
            jobs, changes = await ledger.losses()
    run.say(f"seed {seed}: {dict(faults)}; answers: {dict(ledger.answers)}")
    check(
        not ledger.served_wrong, f"{len(ledger.served_wrong)} known-wrong copies were served: {ledger.served_wrong[:5]}"
    )
    check(not (jobs or changes), f"these were lost: {jobs + changes}")
    check(ledger.answers["fresh"] and ledger.changes and ledger.jobs, "the load did nothing")
    return [
        Row("Faults: lost", "jobs", [len(jobs)], "acknowledged", [len(ledger.jobs)], _NONE),
        Row("Faults: lost", "changes", [len(changes)], "detected", [ledger.changes], _NONE),
        Row("Faults: known wrong", "replies", [len(ledger.served_wrong)], "all", [ledger.answers.total()], _NONE),
    ]


async def _under_faults(
    run: Run, cluster: UnluckyCluster, ledger: Ledger, chance: random.Random, seconds: float
) -> Counter[str]:
    """Every kind of fault comes once before any comes again."""
    faults: Counter[str] = Counter()
    ends_at, over = time.monotonic() + seconds, asyncio.Event()

    async def repeat(pause: float, step: Callable[[], Awaitable[None]]) -> None:
        while not over.is_set():
            await step()
            await asyncio.sleep(pause)

    steps = [(0.7, ledger.change_price), (0.7, ledger.change_edition), (1, ledger.file_job), (1, ledger.sweep)]
    load = [asyncio.create_task(repeat(*step)) for step in (*steps, *[(0.02, ledger.crawl)] * _CRAWLERS)]
    try:
        while time.monotonic() < ends_at:
            for name in chance.sample(list(cluster.faults), len(cluster.faults)):
                await asyncio.sleep(chance.uniform(0.5, run.size(full=4, quick=1)))
                run.say(name)
                await cluster.faults[name]()
                faults[name] += 1
        over.set()
        await asyncio.gather(*load)
    finally:
        for task in load:
            task.cancel()
    return faults
