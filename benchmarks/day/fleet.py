"""One renderer, which takes the steps of `rendering.worker` at the fleet's pace."""

from benchmarks.day.world import NODE, World
from truepage.checking import render_check
from truepage.checking.rules.observation import ProbeResult
from truepage.db.rate_limits import CallRate
from truepage.db.session import Session
from truepage.model import schedule
from truepage.model.routes import Router
from truepage.model.schedule import Lane
from truepage.rendering import queue, results

_RENDER_SECONDS = 1.5
_POLL = 1.0
_ENDPOINT = "pdp"


class Fleet:
    def __init__(self, world: World, spacing: float) -> None:
        self._world = world
        self._spacing = spacing
        self.renders = 0

    async def run(self) -> None:
        world, last_lane = self._world, None
        while True:
            job = await world.write(queue.claim, NODE, unknown_has_its_share=last_lane is Lane.WAITING_UNKNOWN)
            if isinstance(job, queue.Idle):
                await world.clock.sleep(_POLL)
                continue
            free_at, last_lane = world.clock.now + self._spacing, job.lane
            job = await world.write(self._ask_first, job)
            prepared = world.renderer.render(job)
            await world.clock.sleep(_RENDER_SECONDS)
            await world.write(self._store, job, prepared)
            self.renders += 1
            await world.clock.until(free_at)

    async def _ask_first(self, session: Session, router: Router, job: schedule.LeasedJob) -> schedule.LeasedJob:
        if not _is_checked(router) or await CallRate(session, router, _ENDPOINT).take_for_check():
            return job
        return await render_check.store_before(session, router, job, self._world.shop.ask(router, job.address))

    async def _store(
        self, session: Session, router: Router, job: schedule.LeasedJob, prepared: results.Prepared
    ) -> None:
        check: ProbeResult | None = None
        why = _is_checked(router) and await render_check.reason_to_ask(session, router, job, prepared.copy)
        if (why == "disagrees" and not await CallRate(session, router, _ENDPOINT).take_for_check()) or (
            why == "uncompared" and await CallRate(session, router, _ENDPOINT).take_spare()
        ):
            check = self._world.shop.ask(router, job.address)
        await results.store_render(session, router, job, prepared, check)


def _is_checked(router: Router) -> bool:
    return bool(router.rules) and router.settings.change_probe.render_check
