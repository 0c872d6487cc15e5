"""Nodes, browsers and the database are killed while the site changes and fails. Then everything is accounted for."""

import asyncio
import contextlib
import itertools
import os
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from benchmarks.harness import origin, programs
from benchmarks.harness.failure import check
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.tools import postgres
from benchmarks.workloads import changing_shop
from benchmarks.workloads.changing_shop import Shop, Version
from benchmarks.workloads.ledger import Ledger
from benchmarks.workloads.unlucky_cluster import UnluckyCluster

NEEDS = (*postgres.NEEDS, programs.BROWSER)

_CRAWLERS = 4
_SECONDS_ALLOWED_A_KILL = 15
_NONE = Target("at most", 0, "figure")


def _settings(site: str, store: str) -> dict[str, object]:
    return {
        "sites": [site],
        "store": store,
        "devices": ["desktop"],
        "page": {"briefFor": "1s"},
        "render": {"concurrency": 2, "timeout": "8s", "lease": "10s", "retryAfter": "1s"},
        "changeProbe": {
            "ratePerSecond": 200,
            "rules": [changing_shop.rule(site)],
            # Or each sweep would take longer than the last.
            "inputs": {"exclude": ["/job/"]},
        },
    }


async def measure(run: Run) -> list[Row]:
    size, kills = run.size(full=40, quick=16), run.kills or run.size(full=80, quick=8)
    seed = int(os.environ.get("TRUEPAGE_FAULT_SEED", "1"))
    shop, chance = Shop([Version()] * size), random.Random(seed)
    run.allow(_SECONDS_ALLOWED_A_KILL * kills)
    async with (
        origin.serving(shop.routes()) as site,
        postgres.running(None) as database,
        UnluckyCluster(run, _settings(site, database.url), database.server, chance).running() as cluster,
    ):
        ledger = Ledger(run, cluster, site, shop, seed)
        await cluster.admin("revalidate", {"urls": ledger.urls})
        await ledger.drain()
        await ledger.sweep()
        await _Ordeal(run, cluster, ledger, shop, chance).go_through(kills)
        await ledger.drain()
        changes = await ledger.lost_changes(ledger.known)
        # One more sweep must find every change that was still unknown.
        check(await ledger.sweep(), "a sweep failed after the faults had ended")
        await ledger.drain()
        changes += await ledger.lost_changes(shop.products)
        await cluster.admin("queue", {"paused": True})
        jobs = await ledger.lost_jobs()
    run.say(
        f"seed {seed}; sweeps {dict(ledger.sweeps)}; {len(ledger.incidents)} incidents; answers {dict(ledger.answers)}"
    )
    wrong = ledger.served_wrong
    check(not wrong, f"{len(wrong)} known-wrong copies were served: {wrong[:5]}")
    check(not (jobs or changes), f"these were lost: {jobs + changes}")
    check(ledger.answers["fresh"] and ledger.changes and shop.refusals, "the load did nothing")
    title = f"Faults, {kills:,} kills"
    return [
        Row(f"{title}: lost", "jobs", [len(jobs)], "acknowledged", [len(ledger.jobs)], _NONE),
        Row(f"{title}: lost", "changes", [len(changes)], "made", [ledger.changes], _NONE),
        Row(f"{title}: known wrong", "replies", [len(wrong)], "all", [ledger.answers.total()], _NONE),
    ]


class _Ordeal:
    """Changes and bad times keep step with the kills and not with the clock, so that a slow machine isn't swamped."""

    def __init__(self, run: Run, cluster: UnluckyCluster, ledger: Ledger, shop: Shop, chance: random.Random) -> None:
        self._run, self._cluster, self._ledger, self._shop, self._chance = run, cluster, ledger, shop, chance
        self._bad_times = itertools.cycle(changing_shop.BAD_TIMES)
        self._is_over = asyncio.Event()

    async def go_through(self, kills: int) -> None:
        ledger = self._ledger
        steps = [(1, ledger.sweep), (1, ledger.note_incidents), *[(0.1, ledger.crawl)] * _CRAWLERS]
        load = [asyncio.create_task(self._repeat(*step)) for step in steps]
        try:
            await self._kill(kills)
            await self._cluster.serving()
            self._is_over.set()
            await asyncio.gather(*load)
        finally:
            for task in load:
                task.cancel()

    async def _kill(self, kills: int) -> None:
        """Every kind of kill comes once before any comes again."""
        kinds, done, began = list(self._cluster.kills), Counter(), time.monotonic()
        order = itertools.chain.from_iterable(self._chance.sample(kinds, len(kinds)) for _ in itertools.count())
        act = self._run.size(full=20, quick=4)
        for number, kind in enumerate(itertools.islice(order, kills)):
            if number % act == 0:
                self._ledger.change_menu()
            elif number % act == act // 2:
                await self._begin_a_bad_time()
            elif number % (2 * act) == act - 1:
                await self._cluster.freeze_database(self._moment)
            await self._cluster.kills[kind](self._moment)
            done[kind] += 1
            if done.total() % (2 * act) == 0 or done.total() == kills:
                pace, wrong = (time.monotonic() - began) / done.total(), len(self._ledger.served_wrong)
                self._run.say(f"{done.total()} kills, {pace:.2f} s each: {dict(done)}; {wrong} known-wrong replies")
        self._shop.bad_until = 0

    async def _moment(self) -> None:
        """Returns when the cluster has done a new job, and so has recovered, and is in the middle of a render."""
        self._ledger.change_price()
        url = await self._ledger.file_job()
        while not (await self._cluster.admin(f"explain?url={url}"))["copies"].get("desktop"):
            await asyncio.sleep(0.1)
        self._shop.rendering.clear()
        await asyncio.gather(self._ledger.change_edition(), self._ledger.file_job())
        # In a bad time, no render may get as far as its data.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._shop.rendering.wait(), 1)
        # So that kills also fall while a render is being stored.
        await asyncio.sleep(self._chance.uniform(0, 0.2))

    async def _begin_a_bad_time(self) -> None:
        self._shop.begin(next(self._bad_times))
        await self._cluster.admin("revalidate", {"urls": self._ledger.urls[-12:]})

    async def _repeat(self, pause: float, step: Callable[[], Awaitable[object]]) -> None:
        while not self._is_over.is_set():
            await step()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._is_over.wait(), pause)
