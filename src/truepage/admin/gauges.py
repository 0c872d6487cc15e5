"""Reads the present values of the gauges, for Prometheus and for the console."""

import asyncio
from functools import partial

from truepage.checking import passes, scheduler, timetable
from truepage.checking.rules import guard
from truepage.db import disk_space, nodes, totals
from truepage.db.database import StoreUnavailable
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.metrics import declared, failing_jobs
from truepage.metrics.instruments import Gauge
from truepage.model.routes import Router
from truepage.rendering import queue
from truepage.rendering.incidents.storage import under_way

GaugeValues = dict[Gauge, float]
_STORE_PATIENCE = 2.0


async def update(store: Store, router: Router) -> None:
    """Sets the gauges for a scrape. While the store is down, those that come from it keep their last values."""
    try:
        async with asyncio.timeout(_STORE_PATIENCE):
            readings = await store.read(partial(read, router=router))
        readings[declared.STORE_UP] = not store.refused_writes
    except (StoreUnavailable, TimeoutError):
        readings = {declared.STORE_UP: 0}
    # The node may have changed during the read, and an old value that was written back would stay for good.
    for gauge, value in (readings | _of_this_node()).items():
        gauge.set(value)


async def read(session: Session, router: Router) -> GaugeValues:
    counts, now, probe = await totals.counts(session), session.now, router.settings.change_probe
    [(oldest_due, oldest_wrong)] = await session.fetch(tuple[float | None, float | None], "oldest_waits")
    sweep = await passes.latest(session, "sweep", dry_run=probe.dry_run)
    running = sweep if sweep and sweep.ended_at is None else None
    sweep_due = (
        timetable.next_sweep(probe.sweep, running.began_at)
        if running
        else await scheduler.next_due(session, router, "sweep")
    )
    fields = [field for of_rule in (await guard.report(session, router)).values() for field in of_rule.values()]
    return {
        declared.TARGETS: counts.targets,
        declared.COPIES: counts.copies,
        declared.WRONG_COPIES: counts.wrong,
        declared.QUEUE_DUE: counts.due,
        declared.OLDEST_DUE: max(0, now - (oldest_due or now)),
        declared.OLDEST_WRONG: max(0, now - (oldest_wrong or now)),
        declared.QUEUE_PAUSED: await queue.paused(session),
        declared.RENDERERS: sum(node.slots for node in await nodes.live_nodes(session)),
        declared.SWEEP_PROGRESS: running.visited / max(running.expected, running.visited, 1) if running else 1,
        declared.SWEEP_OVERDUE: max(0, now - sweep_due) if sweep_due and router.checks else 0,
        declared.DISARMED_FIELDS: sum(not field["armed"] for field in fields),
        declared.INCIDENTS: len(await under_way(session, router)),
        declared.STORE_FULL: await disk_space.is_full(session),
        declared.STORE_UP: 1,
        **_of_this_node(),
    }


def _of_this_node() -> GaugeValues:
    return {
        declared.FAILING_JOBS: len(failing_jobs.listed()),
        declared.RELOAD_FAILED: declared.RELOAD_FAILED.values.get((), 0),
    }
