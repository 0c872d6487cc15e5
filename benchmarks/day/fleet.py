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
            await world.write(self._land, job, prepared)
            self.renders += 1
            await world.clock.until(free_at)

    async def _ask_first(self, session: Session, router: Router, job: queue.Job) -> queue.Job:
        if not _is_checked(router) or await probe_rate.take_for_check(session, router, _ENDPOINT):
            return job
        return (await render_check.judge_before(session, router, job, self._world.shop.ask(router, job.address)))[0]

    async def _land(self, session: Session, router: Router, job: queue.Job, prepared: renders.Prepared) -> None:
        check: Sighting | None = None
        why = _is_checked(router) and await render_check.reason_to_ask(session, router, job, prepared.copy)
        if (why == "disagrees" and not await probe_rate.take_for_check(session, router, _ENDPOINT)) or (
            why == "uncompared" and await probe_rate.take_spare(session, router, _ENDPOINT)
        ):
            check = self._world.shop.ask(router, job.address)
        await renders.land(session, router, job, prepared, check)


def _is_checked(router: Router) -> bool:
    return bool(router.rules) and router.settings.change_probe.render_check
