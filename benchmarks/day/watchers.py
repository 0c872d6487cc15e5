"""Who asks the origin when no crawler does: truepage's passes, or the baseline's endless sweep."""

import itertools

from benchmarks.day.world import NODE, World
from truepage.core.routes import Router
from truepage.observe import probes
from truepage.store.passes import Later, Share
from truepage.store.session import Session
from truepage.watch import pass_steps

_LOOK_EVERY = 10
_BATCH = 25


async def run_passes(world: World) -> None:
    """The steps of `watch.passes`."""
    clock, next_look = world.clock, 0.0
    while True:
        if clock.now >= next_look:
            await world.write(pass_steps.start_scheduled)
            next_look = clock.now + _LOOK_EVERY
        taken = await world.write(_take_and_judge, world)
        if isinstance(taken, Share):
            await clock.sleep(taken.spacing * len(taken.asks))
        elif isinstance(taken, Later):
            await clock.until(taken.at)
        elif taken is None:
            await clock.until(next_look)


async def _take_and_judge(session: Session, router: Router, world: World) -> Share | Later | pass_steps.Ended | None:
    if isinstance(taken := await pass_steps.take(session, router, NODE), Share):
        sightings = [world.shop.ask(router, address) for address, _ in taken.asks]
        await pass_steps.store_share(session, router, taken, sightings)
    return taken


async def sweep_without_pause(world: World, products: int) -> None:
    """Spends the whole rate on going round the catalogue."""
    listed = itertools.cycle([world.address(product) for product in range(products)])
    while True:
        await world.clock.sleep(_BATCH / world.router.settings.change_probe.rate_per_second)
        sightings = [world.shop.ask(world.router, address) for address in itertools.islice(listed, _BATCH)]
        await world.write(probes.judge, sightings, "sweep")
