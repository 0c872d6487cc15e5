"""The store at midnight: every product is listed, has a baseline, and has a right copy of an age up to its interval."""

from benchmarks.day.clock import DAY, MIDNIGHT
from benchmarks.day.policies import DEVICE
from benchmarks.day.shop import SITE
from benchmarks.day.world import NODE, World
from benchmarks.harness.failure import check
from truepage.checking import results, scheduler
from truepage.db import totals
from truepage.db.session import Session
from truepage.model import schedule
from truepage.model.routes import Router
from truepage.rendering.results import store_render
from truepage.sitemaps import storage as sitemap_storage

_BATCHES = 1000


async def fill(world: World, products: int) -> None:
    interval = world.address(0).route.interval
    # The first sweep is due a day after this, at noon, which has nothing to do with the repricing.
    steps = [(MIDNIGHT - DAY / 2, scheduler.start_scheduled, ())]
    for batch in range(_BATCHES):
        steps.append((MIDNIGHT - interval * (1 - batch / _BATCHES), _render, (world, range(batch, products, _BATCHES))))
    for batch in range(_BATCHES if world.router.rules else 0):
        swept = range(batch * products // _BATCHES, (batch + 1) * products // _BATCHES)
        steps.append((MIDNIGHT - DAY / 2 * (1 - batch / _BATCHES), _sweep, (world, swept)))
    steps.sort(key=lambda step: step[0])
    world.clock.now = steps[0][0]
    addresses = [(world.address(product), None) for product in range(products)]
    await world.store.write(
        lambda session: sitemap_storage.list_urls(session, f"{SITE}/sitemap.xml", addresses, world.router)
    )
    for world.clock.now, work, arguments in steps:
        await world.write(work, *arguments)
    counts = await world.store.read(totals.counts)
    check(counts.copies == products and not counts.wrong, f"filling {products} products gave {counts}")
    world.clock.now, world.shop.calls = MIDNIGHT, 0


async def _sweep(session: Session, router: Router, world: World, products: range) -> None:
    await results.store_results(
        session, router, [world.shop.ask(router, world.address(one)) for one in products], "sweep"
    )


async def _render(session: Session, router: Router, world: World, products: range) -> None:
    for address in map(world.address, products):
        page = schedule.lease(await session.page(address), DEVICE, NODE, session.now, router.settings.render.lease)
        session.put(page)
        job = schedule.LeasedJob(address, page.target.lease, schedule.Lane.LISTED, has_baseline=True)
        await store_render(session, router, job, world.renderer.render(job))
