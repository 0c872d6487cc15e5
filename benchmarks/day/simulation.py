"""One policy's day, from filling its store to its figures."""

import asyncio
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.day import watchers, yesterday
from benchmarks.day.clock import DAY, MIDNIGHT, Clock
from benchmarks.day.crawlers import Crawlers
from benchmarks.day.database import Uncommitted
from benchmarks.day.fleet import Fleet
from benchmarks.day.policies import Policy
from benchmarks.day.renderer import Renderer
from benchmarks.day.shop import Shop
from benchmarks.day.workload import Workload
from benchmarks.day.world import World
from benchmarks.harness.failure import check
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.model.freshness import SERVABLE

_REQUESTS_A_RENDER = 2
"""The document, and the API call that its script makes."""


@dataclass(frozen=True)
class Outcome:
    policy: str
    requests: int
    wrong_serves: int
    from_a_copy: int
    shells: int
    renders: int
    changes: int
    probe_calls: int

    @property
    def renders_a_change(self) -> float:
        return self.renders / self.changes

    @property
    def origin_requests(self) -> int:
        return self.probe_calls + self.shells + _REQUESTS_A_RENDER * self.renders


def simulate(policy: Policy, workload: Workload, scratch: Path) -> Outcome:
    async def in_a_store(folder: str) -> Outcome:
        async with Store.open(folder) as store:
            return await store.write(lambda session: _day(session, policy, workload))

    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        return asyncio.run(in_a_store(folder))


async def _day(session: Session, policy: Policy, workload: Workload) -> Outcome:
    await session.sql.script("PRAGMA cache_size = -1000000")
    clock, changes, crawls = Clock(), workload.changes(), workload.crawls()
    shop, router = Shop(clock), policy.router(workload)
    store = Store(Uncommitted(session.sql, clock))
    # The simulated clock has no event loop to gather look-ups on.
    store.look_up = store.lookups.read = session.look_up
    world = World(clock, shop, Renderer(shop, router), store, router)
    await yesterday.fill(world, workload.products)
    fleet, crawlers = Fleet(world, DAY / workload.products), Crawlers(world)
    for actor in (world.shop.trade(changes), crawlers.keep_books(), crawlers.run(crawls), fleet.run()):
        clock.start(actor)
    if policy.sweeps_without_pause:
        clock.start(watchers.sweep_without_pause(world, workload.products))
    elif world.router.rules:
        clock.start(watchers.run_passes(world))
    clock.run(MIDNIGHT + DAY)

    replies, calls = crawlers.replies, world.shop.calls
    check(replies.total() == len(crawls), f"{policy.name} answered {replies.total()} of {len(crawls)} requests")
    check(fleet.renders <= workload.products, f"{policy.name} made {fleet.renders} renders, more than the fleet can")
    check(calls <= 1.01 * workload.probe_rate * DAY, f"{policy.name} made {calls} calls, more than its rate allows")
    from_a_copy = sum(replies[detail] for detail in (*SERVABLE, "entity"))
    shells = len(crawls) - from_a_copy - replies["render"]
    wrong = crawlers.wrong.total()
    return Outcome(policy.name, len(crawls), wrong, from_a_copy, shells, fleet.renders, len(changes), calls)
