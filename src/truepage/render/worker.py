"""Leases due targets, renders them and lands the results."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import structlog

from truepage.core.fair_shares import FairShares
from truepage.core.rendered import NoSnapshot, Renderer
from truepage.core.routes import CurrentRouter, Router
from truepage.core.schedule import Lane
from truepage.metrics import failing_jobs
from truepage.metrics.declared import COLLECTED, RENDER_SECONDS, RENDERS
from truepage.observe import renders
from truepage.observe.probes import Sighting
from truepage.origin.probing import Prober
from truepage.render.not_found import NotFoundScreens
from truepage.render.rule_calls import RuleCalls
from truepage.store import queue
from truepage.store.database import StoreUnavailable
from truepage.store.queue import Job
from truepage.store.session import WORK
from truepage.store.store import Store

log = structlog.get_logger()

_POLL = 1.0
_GOOGLEBOT_READS = 2_000_000


class Worker:
    def __init__(
        self,
        store: Store,
        router: CurrentRouter,
        renderer: Renderer,
        prober: Prober,
        node: str,
        slots: Callable[[], int],
    ) -> None:
        self._store = store
        self._router = router
        self._renderer = renderer
        self._rule_calls = RuleCalls(store, prober)
        self._not_found = NotFoundScreens(store, renderer)
        self._node = node
        self._slots = slots
        self._running: dict[asyncio.Task[None], Job] = {}
        self._last_lane: Lane | None = None
        self._shares = FairShares()

    async def run(self) -> None:
        with self._store.alarm(WORK) as alarm:
            while True:
                claimed = await self._claim() if len(self._running) < self._slots() else queue.Idle(None)
                if isinstance(claimed, queue.Idle):
                    await alarm.sleep(_POLL if claimed.until is None else min(_POLL, claimed.until - self._store.now()))
                    continue
                task = asyncio.create_task(self.render(self._router(), claimed))
                self._running[task], self._last_lane = claimed, claimed.lane
                self._shares.began(claimed.address.site, began_at := time.monotonic())
                task.add_done_callback(partial(self._ended, began_at))
                task.add_done_callback(lambda _: alarm.set())

    async def drain(self, grace: float) -> None:
        """Once `run` is cancelled: lets renders under way finish, and returns the leases of those that don't."""
        if self._running:
            await asyncio.wait(self._running, timeout=grace)
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._not_found.stop()
        await self._store.write(lambda session: queue.return_leases(session, self._node))

    def _ended(self, began_at: float, task: asyncio.Task[None]) -> None:
        self._shares.ended(self._running.pop(task).address.site, began_at, time.monotonic())

    async def _claim(self) -> Job | queue.Idle:
        router, slots = self._router(), self._slots()
        unknown = sum(job.lane is Lane.WAITING_UNKNOWN for job in self._running.values())
        # A lone renderer can't be halved, so it takes turns.
        has_share = self._last_lane is Lane.WAITING_UNKNOWN if slots == 1 else 2 * (unknown + 1) > slots
        now = time.monotonic()
        sites, slow = self._shares.in_turn(router.settings.sites, slots, now), self._shares.slow(now)
        try:
            return await self._store.write(
                lambda session: queue.claim(
                    session, router, self._node, sites, unknown_has_its_share=has_share, slow=slow
                )
            )
        except StoreUnavailable:
            return queue.Idle(None)

    async def render(self, router: Router, job: Job) -> None:
        """Renders a job that has been claimed, and stores the result."""
        address, began, check = job.address, time.monotonic(), None
        try:
            job = await self._rule_calls.before(router, job)
            began, max_cache_age = time.monotonic(), self._store.now() - job.scripts_outdated_at
            snapshot = await self._renderer.render(router, address, job.lease.device, max_cache_age=max_cache_age)
            seconds = time.monotonic() - began
            prepared = await self._compared(
                router, job, await asyncio.to_thread(renders.prepare, snapshot, job, router)
            )
            check = await self._rule_calls.after(router, job, prepared)
        except Exception as error:
            # As a failure it backs off; left to its lease, it would come straight back.
            log.exception("render crashed", url=address.key)
            failing_jobs.failed("reading a render", error)
            seconds, prepared = time.monotonic() - began, renders.Prepared(NoSnapshot("crash", type(error).__name__))
        if landed := await self._land(router, job, prepared, check):
            landed.judged.publish()
            landed.registered.publish()
            if landed.health:
                landed.health.publish()
            RENDERS.add(landed.outcome, address.route.label)
            RENDER_SECONDS.observe(seconds, landed.outcome, address.route.label)
            if landed.evicted:
                COLLECTED.add("evicted", amount=landed.evicted)
            report = log.bind(
                url=address.key, device=job.lease.device, outcome=landed.outcome, ms=round(seconds * 1000)
            )
            if landed.error:
                report.warning("render failed", error=landed.error)
            elif prepared.length > _GOOGLEBOT_READS:
                report.warning("rendered, but Googlebot reads only the first 2 MB", bytes=prepared.length)
            else:
                report.info("rendered")

    async def _compared(self, router: Router, job: Job, prepared: renders.Prepared) -> renders.Prepared:
        """Sees to it that the site's not-found screen is known when the render lands."""
        if not (prepared.reading and prepared.copy and prepared.copy.status == 200):
            return prepared
        with contextlib.suppress(StoreUnavailable):
            if await self._not_found.ready_for(router, job, prepared.reading):
                return prepared
        return replace(prepared, may_not_exist=True)

    async def _land(
        self, router: Router, job: Job, prepared: renders.Prepared, check: Sighting | None
    ) -> renders.Landed | None:
        while True:
            try:
                return await self._store.write(lambda session: renders.land(session, router, job, prepared, check))
            except StoreUnavailable as error:
                if self._store.now() > job.lease.until:
                    log.warning("render not stored", url=job.address.key, error=str(error))
                    return None
            except Exception as error:
                log.exception("render not stored", url=job.address.key)
                failing_jobs.failed("storing a render", error)
                if isinstance(prepared.snapshot, NoSnapshot):
                    return None
                # As a failure it backs off, and a waiting crawler is answered.
                cause = f"The render could not be stored ({type(error).__name__})."
                return await self._land(router, job, renders.Prepared(NoSnapshot("crash", cause)), None)
            await asyncio.sleep(_POLL)
