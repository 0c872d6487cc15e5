"""Leases the jobs that are due, renders them and stores the results."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import partial

import structlog

from truepage.audit.facts import GOOGLEBOT_READS
from truepage.background import report_fault
from truepage.checking.inputs.checker import InputChecker
from truepage.checking.inputs.due_check import unless_confirmed
from truepage.checking.inputs.review import review
from truepage.checking.render_check import RenderCheck
from truepage.checking.rules.observation import ProbeResult
from truepage.checking.rules.probe import Prober
from truepage.db.database import StoreUnavailable
from truepage.db.session import WORK
from truepage.db.store import Store
from truepage.metrics.declared import RENDER_SECONDS, RENDERS
from truepage.model.events import Rendered
from truepage.model.routes import CurrentRouter, Router
from truepage.model.schedule import Lane, LeasedJob
from truepage.model.structs import replace
from truepage.rendering import queue
from truepage.rendering.earlier_copy import changes_since
from truepage.rendering.fair_shares import FairShares
from truepage.rendering.not_found.learner import NotFoundScreens
from truepage.rendering.preparing import Prepared, prepare
from truepage.rendering.results import store_render
from truepage.rendering.snapshot import NoSnapshot, Renderer

log = structlog.get_logger()
_POLL = 1.0


class Worker:
    def __init__(
        self,
        store: Store,
        router: CurrentRouter,
        renderer: Renderer,
        prober: Prober,
        node: str,
        slots: Callable[[], int],
        checker: InputChecker | None = None,
    ) -> None:
        self._checker = checker
        self._store = store
        self._router = router
        self._renderer = renderer
        self._render_check = RenderCheck(store, prober)
        self._not_found = NotFoundScreens(store, renderer)
        self._node = node
        self._slots = slots
        self._running: dict[asyncio.Task[None], LeasedJob] = {}
        self._last_lane: Lane | None = None
        self._shares = FairShares()

    async def run(self) -> None:
        with self._store.subscribe(WORK) as signal:
            while True:
                job = await self._claim() if len(self._running) < self._slots() else queue.Idle(None)
                if isinstance(job, queue.Idle):
                    await signal.sleep(_POLL if job.until is None else min(_POLL, job.until - self._store.now()))
                    continue
                task = asyncio.create_task(self.render(self._router(), job))
                self._running[task], self._last_lane = job, job.lane
                self._shares.began(job.address.site, began_at := self._store.now())
                task.add_done_callback(partial(self._ended, began_at))
                task.add_done_callback(lambda _: signal.set())

    async def drain(self, grace: float) -> None:
        """Call this once `run` is cancelled. Renders under way may finish, and the others' leases are returned."""
        if self._running:
            await asyncio.wait(self._running, timeout=grace)
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._not_found.stop()
        await self._store.write(lambda session: queue.return_leases(session, self._node))

    def _ended(self, began_at: float, task: asyncio.Task[None]) -> None:
        self._shares.ended(self._running.pop(task).address.site, began_at, self._store.now())

    async def _claim(self) -> LeasedJob | queue.Idle:
        router, slots, now = self._router(), self._slots(), self._store.now()
        unknown = sum(job.lane is Lane.WAITING_UNKNOWN for job in self._running.values())
        # A lone renderer can't be halved, so it takes turns.
        has_share = self._last_lane is Lane.WAITING_UNKNOWN if slots == 1 else 2 * (unknown + 1) > slots
        sites, slow = self._shares.in_turn(router.settings.sites, slots, now), self._shares.slow(now)
        claim = partial(
            queue.claim,
            router=router,
            node=self._node,
            sites=sites,
            unknown_has_its_share=has_share,
            slow=slow,
            last_took=dict(self._shares.last_took),
        )
        try:
            return await self._store.write(claim)
        except StoreUnavailable:
            return queue.Idle(None)

    async def render(self, router: Router, job: LeasedJob) -> None:
        address, began, check = job.address, time.monotonic(), None
        try:
            if not (needed := await self._if_still_needed(router, job)):
                return
            job = await self._render_check.before(router, job := needed)
            began, max_cache_age = time.monotonic(), self._store.now() - job.scripts_outdated_at
            snapshot = await self._renderer.render(router, address, job.lease.device, max_cache_age=max_cache_age)
            seconds = time.monotonic() - began
            prepared = await asyncio.to_thread(prepare, snapshot, job, router)
            text_changes = await changes_since(self._store, job, prepared.copy, prepared.reading)
            prepared = replace(prepared, text_changes=text_changes)
            prepared = replace(prepared, may_not_exist=not await self._can_tell_if_missing(router, job, prepared))
            check = await self._render_check.after(router, job, prepared.copy)
            prepared = await self._reviewed(router, job, prepared)
        except Exception as error:
            # Stored as a failure, the page backs off. Left to its lease, it would come straight back.
            report_fault("reading a render", error, url=address.key)
            seconds, prepared = time.monotonic() - began, Prepared(NoSnapshot("crash", type(error).__name__))
        if stored := await self._store_render(router, job, prepared, check):
            RENDERS.add(stored.outcome, address.route.label)
            RENDER_SECONDS.observe(seconds, stored.outcome, address.route.label)
            logger = log.bind(url=address.key, device=stored.device, outcome=stored.outcome, ms=round(seconds * 1000))
            if stored.error:
                logger.warning("render failed", error=stored.error)
            elif prepared.length > GOOGLEBOT_READS:
                logger.warning("rendered, but Googlebot reads only the first 2 MB", bytes=prepared.length)
            else:
                logger.info("rendered")

    async def _if_still_needed(self, router: Router, job: LeasedJob) -> LeasedJob | None:
        with contextlib.suppress(StoreUnavailable):
            return await unless_confirmed(self._store, self._checker, router, job) if self._checker else job
        return job

    async def _reviewed(self, router: Router, job: LeasedJob, prepared: Prepared) -> Prepared:
        """If the store can't be read just now, the copy gets no inputs, and stays on its timer."""
        if prepared.capture:
            with contextlib.suppress(StoreUnavailable):
                read = partial(review, router=router, job=job, capture=prepared.capture)
                return replace(prepared, review=await self._store.read(read))
        return prepared

    async def _can_tell_if_missing(self, router: Router, job: LeasedJob, prepared: Prepared) -> bool:
        """A page with a 200 and no product may be the site's not-found screen, so that must be known first."""
        reading = prepared.reading
        if not (reading and prepared.copy and prepared.copy.status == 200) or reading.record.product:
            return True
        with contextlib.suppress(StoreUnavailable):
            return await self._not_found.ready_for(router, job, reading)
        return False

    async def _store_render(
        self, router: Router, job: LeasedJob, prepared: Prepared, check: ProbeResult | None
    ) -> Rendered | None:
        while True:
            try:
                return await self._store.write(lambda session: store_render(session, router, job, prepared, check))
            except StoreUnavailable as error:
                if job.lease.has_lapsed(self._store.now()):
                    log.warning("render not stored", url=job.address.key, error=str(error))
                    return None
            except Exception as error:
                report_fault("storing a render", error, url=job.address.key)
                if isinstance(prepared.snapshot, NoSnapshot):
                    return None
                # Stored as a failure, the page backs off, and a waiting crawler is answered.
                cause = f"The render could not be stored ({type(error).__name__})."
                return await self._store_render(router, job, Prepared(NoSnapshot("crash", cause)), None)
            await asyncio.sleep(_POLL)
