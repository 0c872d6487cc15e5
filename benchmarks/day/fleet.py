"""One renderer, which takes the steps of `render.worker` at the fleet's pace."""

from benchmarks.day.world import NODE, World
from truepage.core.routes import Router
from truepage.core.schedule import Lane
from truepage.observe import render_check, renders
from truepage.observe.probes import Sighting
from truepage.store import probe_rate, queue
from truepage.store.session import Session

_RENDER_SECONDS = 1.5
_POLL = 1.0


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
            prepared = world.renderer.render(job)
            await world.clock.sleep(_RENDER_SECONDS)
            await world.write(self._land, job, prepared)
            self.renders += 1
            await world.clock.until(free_at)

    async def _land(self, session: Session, router: Router, job: queue.Job, prepared: renders.Prepared) -> None:
        check: Sighting | None = None
        if router.rules and router.settings.change_probe.render_check:
            page = await session.page(job.address)
            evidence = await render_check.against_baseline(session, router, job.address, page, prepared.copy)
            if evidence and evidence.disagreeing and not await probe_rate.take_for_check(session, router):
                check = self._world.shop.ask(router, job.address)
        await renders.land(session, router, job, prepared, check)
