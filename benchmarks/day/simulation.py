"""One policy's day, from filling its store to its figures."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.day import clock
from benchmarks.day.crawlers import Crawlers
from benchmarks.day.network import Asker, Browser, Prober
from benchmarks.day.policies import CALLS_A_SECOND, Policy
from benchmarks.day.shop import SITE, Shop
from benchmarks.day.workload import Workload
from benchmarks.harness.failure import check
from truepage.checking import scheduler
from truepage.checking.inputs.checker import InputChecker
from truepage.checking.inputs.deploy_check import DeployWatcher
from truepage.checking.inputs.watcher import InputWatcher
from truepage.checking.pass_runner import PassRunner
from truepage.checking.serve_check_runner import ServeChecks
from truepage.db import nodes, totals
from truepage.db.store import Store
from truepage.metrics import failing_jobs
from truepage.model.routes import Router
from truepage.rendering.worker import Worker
from truepage.sitemaps import storage as sitemap_storage

_NODE = "simulated"
_RENDERERS = 2
_SPARE = 1.05
"""Pages come due a twentieth early on average, which the fleet must allow for."""
_LISTED_AT_ONCE = 5
_HOSTS = 2


@dataclass(frozen=True)
class Outcome:
    policy: str
    requests: int
    wrong_serves: int
    unnoticed: int
    old_builds: int
    shells: int
    renders: int
    changes: int
    origin_requests: int
    calls: int

    @property
    def renders_a_change(self) -> float:
        return self.renders / self.changes


def simulate(policy: Policy, workload: Workload, folder: Path) -> Outcome:
    random.seed(workload.seed)  # The service's audits draw from this.
    with asyncio.Runner(loop_factory=clock.SimulatedLoop) as runner:
        return runner.run(_two_days(policy, workload, folder))


async def _two_days(policy: Policy, workload: Workload, folder: Path) -> Outcome:
    shop, router, midnight = Shop(workload), policy.router(workload), clock.now() + workload.length
    browser = Browser(shop, _RENDERERS * workload.length / (_SPARE * workload.renders_for_a_timer))
    asker, prober, crawls = Asker(shop), Prober(shop), workload.crawls()
    async with Store.open(str(folder), clock.now) as store:
        checker = InputChecker(store, asker)
        # A serving process has a checker of its own.
        checks = ServeChecks(store, lambda: router, prober, InputChecker(store, asker))
        crawlers = Crawlers(shop, store, router, checks)
        heartbeat = partial(nodes.heartbeat, name=_NODE, roles=["serve", "render", "watch"], slots=_RENDERERS)
        jobs = [
            _repeat(partial(store.write, heartbeat), nodes.HEARTBEAT_EVERY),
            Worker(store, lambda: router, browser, prober, _NODE, lambda: _RENDERERS, checker).run(),
            PassRunner(store, lambda: router, prober, _NODE, checker).run(),
            _schedule_passes(store, router, noon=midnight - workload.length / 2),
            _repeat(DeployWatcher(store, lambda: router, checker.refresher).ask_due, 1),
            InputWatcher(store, lambda: router).spread(),
            crawlers.access.run(),
            checks.run(),
        ]
        running = [asyncio.create_task(job) for job in jobs]
        await _list_yesterday(store, router, shop, workload)
        counts = await store.read(totals.counts)
        check(counts.copies >= 0.95 * 2 * workload.pages and not counts.wrong, f"the day before left {counts}")
        browser.renders = browser.requests = asker.calls = prober.calls = 0
        await asyncio.gather(shop.trade(midnight), crawlers.run(crawls, midnight))
        check(not (ended := [job for job in running if job.done()]), f"a job of the service has ended: {ended}")
        check(not failing_jobs.listed(), f"a job of the service has failed: {failing_jobs.listed()}")
        for job in running:
            job.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    given, calls = crawlers.given, asker.calls + prober.calls
    check(given.total() == len(crawls), f"{policy.name} answered {given.total()} of {len(crawls)} requests")
    check(calls <= 1.01 * _HOSTS * CALLS_A_SECOND * workload.length, f"{policy.name} made {calls} calls, past its rate")
    return Outcome(
        policy=policy.name,
        requests=len(crawls),
        wrong_serves=given["wrong"],
        unnoticed=crawlers.unnoticed,
        old_builds=given["old-build"],
        shells=given["shell"],
        renders=browser.renders,
        changes=shop.visible_changes,
        origin_requests=calls + browser.requests + given["shell"],
        calls=calls,
    )


async def _list_yesterday(store: Store, router: Router, shop: Shop, workload: Workload) -> None:
    """The sitemap grows evenly through the day before, so that at midnight the copies have every age up to a day."""
    began, pages = clock.now(), random.sample(range(workload.pages), workload.pages)
    for first in range(0, len(pages), _LISTED_AT_ONCE):
        listed = [(router.locate(SITE + shop.path(page)), None) for page in pages[first : first + _LISTED_AT_ONCE]]
        await store.write(
            lambda session, listed=listed: sitemap_storage.list_urls(session, f"{SITE}/sitemap.xml", listed, router)
        )
        await asyncio.sleep(began + workload.length * (first + len(listed)) / len(pages) - clock.now())


async def _schedule_passes(store: Store, router: Router, noon: float) -> None:
    """The daily sweep is due at noon, which has nothing to do with the repricing."""
    await store.sleep_until(noon if router.checks else math.inf)
    await _repeat(partial(store.write, partial(scheduler.start_scheduled, router=router)), 1)


async def _repeat(job: Callable[[], Awaitable[object]], pause: float) -> None:
    while True:
        await job()
        await asyncio.sleep(pause)
