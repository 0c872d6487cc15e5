"""Who asks the origin when no crawler does: truepage's passes, or the baseline's endless sweep."""

import itertools

from benchmarks.day.world import NODE, World
from truepage.checking import passes, results, scheduler
from truepage.checking.passes import Later
from truepage.db.session import Session
from truepage.model.routes import Router

_LOOK_EVERY = 10
_BATCH = 25


async def run_passes(world: World) -> None:
    """The steps of `checking.passes`."""
    clock, next_look = world.clock, 0.0
    while True:
        if clock.now >= next_look:
            await world.write(scheduler.start_scheduled)
            next_look = clock.now + _LOOK_EVERY
        taken = await world.write(_take_and_judge, world)
        if isinstance(taken, passes.LeasedBatch):
            await clock.sleep(taken.spacing * len(taken.asks))
        elif isinstance(taken, Later):
            await clock.until(taken.at)
        elif taken is None:
            await clock.until(next_look)


async def _take_and_judge(
    session: Session, router: Router, world: World
) -> passes.LeasedBatch | Later | passes.Ended | None:
    if isinstance(taken := await passes.lease_batch(session, router, NODE), passes.LeasedBatch):
        answers = [world.shop.ask(router, address) for address, _ in taken.asks]
        await passes.store_batch(session, router, taken, answers)
    return taken


async def sweep_without_pause(world: World, products: int) -> None:
    """Spends the whole rate on going round the catalogue."""
    listed = itertools.cycle([world.address(product) for product in range(products)])
    while True:
        await world.clock.sleep(_BATCH / world.router.settings.change_probe.rate_per_second)
        answers = [world.shop.ask(world.router, address) for address in itertools.islice(listed, _BATCH)]
        await world.write(results.store_results, answers, "sweep")
