"""Leases due targets, renders them and lands the results."""

import asyncio
import contextlib
import time
from collections.abc import Callable

import structlog

from truepage.core.rendered import NoSnapshot, Renderer
from truepage.core.routes import CurrentRouter, Router
from truepage.core.schedule import Lane
from truepage.metrics.declared import COLLECTED, RENDER_SECONDS, RENDERS
from truepage.observe import render_check, renders
from truepage.observe.probes import Sighting
from truepage.origin.probing import Prober
from truepage.store import probe_rate, queue
from truepage.store.database import StoreUnavailable
from truepage.store.queue import Job
from truepage.store.session import WORK, Session
from truepage.store.store import Store

log = structlog.get_logger()

_POLL = 1.0
_RATE_PATIENCE = 2.0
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
        self._prober = prober
        self._node = node
        self._slots = slots
        self._running: dict[asyncio.Task[None], Job] = {}
        self._last_lane: Lane | None = None

    async def run(self) -> None:
        with self._store.alarm(WORK) as alarm:
            while True:
                claimed = await self._claim() if len(self._running) < self._slots() else queue.Idle(None)
                if isinstance(claimed, queue.Idle):
                    await alarm.sleep(_POLL if claimed.until is None else min(_POLL, claimed.until - self._store.now()))
                    continue
                task = asyncio.create_task(self._render(self._router(), claimed))
                self._running[task], self._last_lane = claimed, claimed.lane
                task.add_done_callback(self._running.pop)
                task.add_done_callback(lambda _: alarm.set())

    async def drain(self, grace: float) -> None:
        """Once `run` is cancelled: lets renders under way finish, and returns the leases of those that don't."""
        if self._running:
            await asyncio.wait(self._running, timeout=grace)
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._store.write(lambda session: queue.return_leases(session, self._node))

    async def _claim(self) -> Job | queue.Idle:
        router, slots = self._router(), self._slots()
        unknown = sum(job.lane is Lane.WAITING_UNKNOWN for job in self._running.values())
        # A lone renderer can't be halved, so it takes turns.
        has_share = self._last_lane is Lane.WAITING_UNKNOWN if slots == 1 else 2 * (unknown + 1) > slots
        try:
            return await self._store.write(
                lambda session: queue.claim(session, router, self._node, unknown_has_its_share=has_share)
            )
        except StoreUnavailable:
            return queue.Idle(None)

    async def _render(self, router: Router, job: Job) -> None:
        address, began, check = job.address, time.monotonic(), None
        try:
            snapshot = await self._renderer.render(router, address, job.lease.device)
            seconds = time.monotonic() - began
            prepared = await asyncio.to_thread(renders.prepare, snapshot, job, router)
            check = await self._second_opinion(router, job, prepared)
        except Exception as error:
            # As a failure it backs off; left to its lease, it would come straight back.
            log.exception("render crashed", url=address.key)
            seconds, prepared = time.monotonic() - began, renders.Prepared(NoSnapshot("crash", type(error).__name__))
        if landed := await self._land(router, job, prepared, check):
            landed.judged.publish()
            landed.registered.publish()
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

    async def _second_opinion(self, router: Router, job: Job, prepared: renders.Prepared) -> Sighting | None:
        """Asks the origin about a render that disagrees with the baseline, if the rate soon allows a call."""
        address, rule = job.address, router.rule_for(job.address)
        if not (rule and router.settings.change_probe.render_check and prepared.copy and prepared.copy.status == 200):
            return None

        async def disagrees(session: Session) -> bool:
            page = await session.page(address)
            evidence = await render_check.against_baseline(session, router, address, page, prepared.copy)
            return bool(evidence and evidence.disagreeing)

        with contextlib.suppress(StoreUnavailable):
            if not await self._store.read(disagrees):
                return None
            gives_up = self._store.now() + _RATE_PATIENCE
            while opens_at := await self._store.write(lambda session: probe_rate.take_for_check(session, router)):
                if opens_at > gives_up:
                    return None
                await asyncio.sleep(opens_at - self._store.now())
            return Sighting(
                address, rule, await self._prober.ask(router, address, rule, rule.call(address.key, address.path))
            )
        return None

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
            await asyncio.sleep(_POLL)
