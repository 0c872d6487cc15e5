"""Everyday operations on a store of 2 million targets, against the same on one of 20,000."""

import contextlib
import shutil
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any, NamedTuple

from benchmarks.harness import hardware
from benchmarks.harness.failure import check
from benchmarks.harness.origin import Unasked
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server
from benchmarks.tools import postgres, service
from benchmarks.tools.service import Service
from benchmarks.workloads import cold_store, hit_load, menu_change, stores
from benchmarks.workloads.catalogue import ENTITIES, MENU_PATH, Catalogue
from benchmarks.workloads.hit_load import HitLoad
from truepage.admin.app import PREFIX
from truepage.config.reading import merged
from truepage.config.settings import Settings
from truepage.db.store import Store
from truepage.model import schedule
from truepage.model.routes import Router
from truepage.rendering import queue

NEEDS = (*hit_load.NEEDS, *postgres.NEEDS)
PARTS = ("sqlite", "disk", "postgres")

_ROUTE = ENTITIES["ingress"]["routes"][0] | menu_change.SETTINGS["ingress"]["routes"][0]
_SETTINGS = merged(menu_change.SETTINGS, merged(ENTITIES, {"ingress": {"routes": [_ROUTE]}, "bodyCache": 0}))
_SECONDS_A_PART = 300
_LOAD_SECONDS = 2
_CLAIMS, _CALLS = 200, 30
_NODE = "benchmark"
_VIEWS = {"": "Stored copy", "traffic": "bot-1", "probe": MENU_PATH, "queue": "Coming due"}


class Filled(NamedTuple):
    catalogue: Catalogue
    settings: dict[str, Any]
    database: Server | None = None


@dataclass(frozen=True)
class Subject:
    """A filled store, with truepage serving from it."""

    run: Run
    origin: Unasked
    catalogue: Catalogue
    settings: dict[str, Any]
    database: Server | None
    service: Service

    def load(self, detail: str) -> HitLoad:
        return HitLoad(self.run, self.service, self.catalogue, self.origin, detail, _LOAD_SECONDS, self.database)


class Operation(NamedTuple):
    name: str
    unit: str
    cost: Callable[[Subject], Awaitable[float]]
    target: Target = Target("at most", 1.5)


async def _serve(detail: str, subject: Subject) -> float:
    return (await subject.load(detail).on_truepage()).cpu_microseconds


async def _claim(subject: Subject) -> float:
    router = Router(Settings.model_validate(subject.settings | {"render": {"maxPerSecond": 1e6}}))
    times, claimed = [], set()
    # An interval from now every target is due, so the queue is as long as it can be.
    async with Store.open(subject.settings["store"], lambda: time.time() + router.settings.page.interval) as store:
        for _ in range(_CLAIMS):
            began = time.perf_counter()
            job = await store.write(partial(queue.claim, router=router, node=_NODE))
            times.append(time.perf_counter() - began)
            check(isinstance(job, schedule.LeasedJob), "a claim found nothing due")
            claimed.add(job.address.id)
        await store.write(partial(queue.return_leases, node=_NODE))
    check(len(claimed) == _CLAIMS, "a target was leased twice")
    return 1000 * median(times)


async def _time_of(subject: Subject, path: str, shows: str, calls: int) -> float:
    times = []
    for _ in range(calls):
        began = time.perf_counter()
        reply = await subject.service.admin("GET", path)
        times.append(time.perf_counter() - began)
        check(shows in reply, f"{path} lacks {shows}: {reply[:300]}")
    return 1000 * median(times)


async def _overview(subject: Subject) -> float:
    return await _time_of(subject, f"{PREFIX}/overview", f'"targets":{subject.catalogue.count},', _CALLS)


async def _slowest_view(subject: Subject) -> float:
    """Of the console's views, each at the median of a few calls."""
    catalogue, times = subject.catalogue, {}
    url, count = catalogue.url(catalogue.sample(1)[0]), f"{catalogue.count:,}"
    views = {f"/{name}?range=30d": shows for name, shows in _VIEWS.items()} | {
        "/pages": count,
        f"/pages?prefix={url}": url,
        "/pages?state=failing&scope=all": f"withdraw {count} copies",
        "/pages?prefix=/": "2,000" if catalogue.count > 2000 else count,
        "/pages?state=outdated": "Pages",
        "/pages?state=unchecked": "Pages",
        "/pages?again=all": count,
        f"/url?url={url}": "A stored copy",
        "/stored?group=withheld": "ithheld",
        "/requests?range=30d": catalogue.site,
        "/requests?range=30d&route=none": "0 requests",
        "/events?range=30d": catalogue.site,
        "/events?range=30d&kind=moved": "There are none",
        "/audit": count,
        "/audit?check=missing-description": catalogue.site,
        "/crawlers": "Googlebot",
        "/crawlers?who=googlebot": catalogue.site,
    }
    explained = await subject.service.call("GET", f"explain?url={url}")
    views |= {f"/endpoint?id={one['endpoint']}": count for one in explained["copies"]["desktop"]["inputs"]}
    for path, shows in views.items():
        times[path] = await _time_of(subject, path, shows, calls=5)
    slowest = max(times, key=times.__getitem__)
    subject.run.say(f"the slowest view of {count} pages is {slowest}")
    return times[slowest]


OPERATIONS = (
    Operation("hit", "µs of CPU", partial(_serve, "fresh")),
    Operation("entity serve", "µs of CPU", partial(_serve, "entity")),
    Operation("claim", "ms", _claim),
    Operation("overview", "ms", _overview),
    Operation("slowest console view", "ms", _slowest_view, Target("under", 300, of="figure")),
)


async def measure(run: Run) -> list[Row]:
    counts, rows = run.size(full=(2_000_000, 20_000), quick=(50_000, 5000)), []
    parts = [run.part] if run.part else PARTS
    run.allow(_SECONDS_A_PART * len(parts))
    async with menu_change.site() as site:
        catalogues = [Catalogue(site.site, count, full_pages=False) for count in counts]
        if parts != ["postgres"]:
            rows += await _on_sqlite(run, site, catalogues, parts)
        if "postgres" in parts:
            rows += await _on_postgres(run, site, catalogues)
    return rows


async def _on_sqlite(run: Run, site: Unasked, catalogues: list[Catalogue], parts: Sequence[str]) -> list[Row]:
    rows, large = [], await stores.filled(run, catalogues[0], _SETTINGS, in_use="sqlite" in parts)
    if "sqlite" in parts:
        small = await stores.filled(run, catalogues[1], _SETTINGS, in_use=True)
        rows += await _compare(run, site, [Filled(catalogues[0], large), Filled(catalogues[1], small)])
    if "disk" in parts:
        rows += await cold_store.compare(run, site, catalogues[0], large)
    # The temporary folder may be in memory, which the next part needs.
    shutil.rmtree(large["store"], ignore_errors=True)
    return rows


async def _on_postgres(run: Run, site: Unasked, catalogues: list[Catalogue]) -> list[Row]:
    """The shared input's change comes last, on the same stores, since filling them is most of the time."""
    async with contextlib.AsyncExitStack() as stack:
        filled = []
        for catalogue in catalogues:
            cluster = await stack.enter_async_context(postgres.cluster())
            settings = await stores.filled(run, catalogue, _SETTINGS, cluster, in_use=True)
            database = await stack.enter_async_context(cluster.running(hardware.two_cores().server))
            filled.append(Filled(catalogue, settings, database.server))
        where = f" on {database.server.name.partition('.')[0]}"
        rows = await _compare(run, site, filled, where)
        run.say("a shared input")
        outcomes = [await menu_change.outcome(run, site, one.catalogue, one.settings) for one in filled]
    return rows + menu_change.rows([catalogue.count for catalogue in catalogues], *outcomes, where)


async def _compare(run: Run, site: Unasked, filled: list[Filled], where: str = "") -> list[Row]:
    counts, subjects, rows = [one.catalogue.count for one in filled], [], []
    async with contextlib.AsyncExitStack() as stack:
        for one in filled:
            serving = service.running(run, one.settings, hardware.two_cores().server, role="serve")
            subjects.append(Subject(run, site, *one, await stack.enter_async_context(serving)))
            await subjects[-1].load("fresh").warm(checked=100)
        for name, unit, cost, target in OPERATIONS:
            run.say(f"{name}{where}")
            large, small = await run.interleave(*(partial(cost, subject) for subject in subjects))
            title = f"Scale{where}: {name} at {counts[0]:,} targets"
            rows.append(Row(title, unit, large, f"at {counts[1]:,}", small, target))
    return rows
