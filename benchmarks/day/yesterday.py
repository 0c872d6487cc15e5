"""The store at midnight: every product is listed, has a baseline, and has a right copy of an age up to its interval."""

from benchmarks.day.clock import DAY, MIDNIGHT
from benchmarks.day.policies import DEVICE
from benchmarks.day.shop import SITE
from benchmarks.day.world import NODE, World
from benchmarks.harness.failure import check
from truepage.core import schedule
from truepage.core.routes import Router
from truepage.observe import probes, renders
from truepage.store import queue, sitemaps
from truepage.store.session import Session
from truepage.watch import pass_steps

_BATCHES = 1000


async def fill(world: World, products: int) -> None:
    # The first sweep is due a day after this, at noon, which has nothing to do with the repricing.
    world.clock.now = MIDNIGHT - DAY / 2
    await world.write(pass_steps.start_scheduled)
    interval = world.address(0).route.interval
    for batch in range(_BATCHES):
        world.clock.now = MIDNIGHT - interval * (1 - batch / _BATCHES)
        await world.write(_render, world, range(batch, products, _BATCHES))
    for batch in range(_BATCHES if world.router.rules else 0):
        world.clock.now = MIDNIGHT - DAY / 2 * (1 - batch / _BATCHES)
        addresses = map(world.address, range(batch * products // _BATCHES, (batch + 1) * products // _BATCHES))
        await world.write(probes.judge, [world.shop.ask(world.router, address) for address in addresses], "sweep")
    counts = await world.store.read(queue.counts)
    check(counts.copies == products and not counts.wrong, f"filling {products} products gave {counts}")
    world.clock.now, world.shop.calls = MIDNIGHT, 0


async def _render(session: Session, router: Router, world: World, products: range) -> None:
    addresses = [world.address(product) for product in products]
    await sitemaps.list_urls(session, f"{SITE}/sitemap.xml", [(address, None) for address in addresses], router)
    for address in addresses:
        page = schedule.lease(session.current(address.id), DEVICE, NODE, session.now, router.settings.render.lease)
        session.put(page)
        job = queue.Job(address, page.target.lease, schedule.Lane.LISTED)
        await renders.land(session, router, job, world.renderer.render(job))
