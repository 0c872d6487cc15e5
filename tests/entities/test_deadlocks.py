"""A move locks a product's other pages late, so it can deadlock on PostgreSQL. The retry must leave no trace."""

import asyncio
from collections import Counter

import asyncpg
import pytest
from support.rig import SITE, Clock
from support.shop import armed
from support.watched import Watched

from truepage.checking import pass_results, passes
from truepage.db import rate_limits, totals
from truepage.db.queries import queries
from truepage.db.store import Store
from truepage.entities import storage
from truepage.invalidation import webhook
from truepage.metrics import instruments
from truepage.rendering.preparing import prepare
from truepage.rendering.results import store_render

OLD, OTHER, NEW = "/p/1/kettle", "/p/1/also-listed", "/p/1/urn"
LOCKS_LATE = {"sweep": "pages_of", "render": "entities", "webhook": "pages_of"}
"""In this function, each writer asks for a lock that the other one holds."""
UNTIL_ANOTHER_WAITS_FOR_US = """
DO $$ BEGIN
    WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))) LOOP
    END LOOP;
END $$
"""


async def moving_product(store, clock):
    """Returns a rig and its writers. The sweep locks the old URL first, and the others lock a second URL first."""
    rig = Watched(store, clock)
    rig.configure(**armed())
    await rig.list(OTHER)
    await rig.stock(ask_first=True)
    for path in (OLD, OTHER):
        await rig.served(path, times=3)
    await rig.revalidate(OTHER)
    rig.products[1].slug = "urn"
    job, snapshot = await rig.begin_render()
    prepared = prepare(snapshot, job, rig.router)
    await rig.start()
    batch = await rig.take()
    answers = [rig.look(rig.address(OLD))]
    return rig, {
        "sweep": lambda session: pass_results.store_batch(session, rig.router, batch, answers),
        "render": lambda session: store_render(session, rig.router, job, prepared),
        "webhook": lambda session: webhook.changed(session, rig.router, [rig.address(OTHER)]),
    }


async def outcome(rig, writing):
    """Returns what is stored once the writing is done, and what it has counted."""

    def counted():
        return Counter({(one.name, *at): n for one in instruments.DECLARED.values() for at, n in one.values.items()})

    async def stored(session):
        addresses = [rig.address(path) for path in (OLD, OTHER, NEW)]
        events = await session.sql.rows("all_events")
        return {
            "pages": await session.pages(addresses),
            "entity": (await storage.entities(session, [addresses[0].entity]))[addresses[0].entity],
            "adoptions": await rate_limits.budget_spent(session, "adopt"),
            "sweep": (await passes.latest(session, "sweep", dry_run=False)).record,
            "totals": await totals.counts(session),
            "events": sorted(events),
        }

    before = counted()
    await writing
    return await rig.store.read(stored) | {"metrics": {name: round(n, 3) for name, n in (counted() - before).items()}}


async def in_turn(store, *works):
    for work in works:
        await store.write(work)


async def in_a_deadlock(store, monkeypatch, writers, survivor, victim):
    """Each stops before its late lock until both are there. The victim asks last, and alone looks for a deadlock."""
    both_there, has_committed, roles, deadlocks = asyncio.Barrier(2), asyncio.Event(), {}, []

    def stopping(name, function):
        async def stop_first(session, *arguments, **options):
            if LOCKS_LATE.get(roles.get(session)) == name:
                await both_there.wait()
                if roles.pop(session) == victim:
                    await session.sql.script(f"{UNTIL_ANOTHER_WAITS_FOR_US}; SET LOCAL deadlock_timeout = '1ms'")
                else:
                    await session.sql.script("SET LOCAL deadlock_timeout = '1h'; SET LOCAL lock_timeout = 0")
            return await function(session, *arguments, **options)

        return stop_first

    async def write(role):
        async def work(session):
            if deadlocks:
                await has_committed.wait()
            else:
                roles[session] = role
            try:
                await writers[role](session)
            except asyncpg.DeadlockDetectedError:
                deadlocks.append(role)
                raise

        await store.write(work)
        has_committed.set()

    for name in set(LOCKS_LATE.values()):
        monkeypatch.setattr(storage, name, stopping(name, getattr(storage, name)))
    await asyncio.wait_for(asyncio.gather(write(survivor), write(victim)), 60)
    assert deadlocks == [victim]


@pytest.mark.parametrize(
    ("survivor", "victim"), [("sweep", "render"), ("render", "sweep"), ("sweep", "webhook"), ("webhook", "sweep")]
)
async def test_a_deadlock_over_a_move_ends_as_if_the_two_had_taken_turns(
    postgres, tmp_path, monkeypatch, survivor, victim
):
    for dialect in ("sqlite", "postgres"):
        monkeypatch.setitem(queries(dialect), "all_events", "SELECT url_id, at, kind, detail FROM events")
    async with Store.open(str(tmp_path), clock := Clock()) as store:
        rig, writers = await moving_product(store, clock)
        expected = await outcome(rig, in_turn(store, writers[survivor], writers[victim]))
    async with Store.open(postgres.new_database(), clock := Clock()) as store:
        rig, writers = await moving_product(store, clock)
        found = await outcome(rig, in_a_deadlock(store, monkeypatch, writers, survivor, victim))
        # The render shows the new URL, so its copy is good if it is stored before the sweep's finding.
        assert await rig.standing(OTHER) == ("fresh" if survivor == "render" else "wrong")
        assert await rig.standing(OLD) == "wrong"
        assert {OLD, NEW} <= set(await rig.drain())
    assert found == expected
    assert (found["entity"].canonical, found["adoptions"], found["sweep"].changed) == (SITE + NEW, 1, 1)
    assert sum(n for (name, *_), n in found["metrics"].items() if name == "wrong_serves_total") == 6
