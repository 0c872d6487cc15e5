"""Random interleavings of all that can happen to a few products, on the real store."""

import random
from dataclasses import replace

import pytest
from support.rig import DOWN, HOUR

from truepage.core.standing import SERVABLE
from truepage.observe import probes
from truepage.store import passes
from truepage.watch import pass_steps

DEVICES = ("desktop", "mobile")


class Crash(Exception):
    pass


class History:
    def __init__(self, rig, seed):
        self.rig, self.chance = rig, random.Random(seed)
        self.renders, self.shares = [], []
        self.drawn_from = {}
        """What each render was drawn from, by product, device and read time."""
        self.condemned = set()
        self.last_seen = {n: (0, replace(product)) for n, product in rig.products.items()}
        self.earlier = {n: replace(product) for n, product in rig.products.items()}

    def some_product(self):
        return self.chance.choice(list(self.rig.products))

    async def change(self):
        n, name = self.some_product(), self.chance.choice(["price", "price", "title", "blurb", "stock"])
        value = self.chance.randrange(1, 4)
        self.earlier[n] = self.rig.products[n]
        self.rig.products[n] = replace(
            self.earlier[n], **{name: value if name in ("price", "stock") else f"Text {value}"}
        )

    async def revert(self):
        n = self.some_product()
        self.rig.products[n] = self.earlier[n]

    async def revalidate(self):
        await self.rig.revalidate(self.rig.products[self.some_product()].path)

    async def begin_render(self):
        """It reads the origin now, or only when it lands."""
        if begun := await self.rig.begin_render():
            job = begun[0]
            self.renders.append((job, self.rig.product_at(job.address) if self.chance.random() < 0.7 else None))

    async def land_render(self):
        if self.renders:
            job, product = self.renders.pop(self.chance.randrange(len(self.renders)))
            product = product or self.rig.product_at(job.address)
            self.drawn_from[product.id, job.lease.device, job.lease.at] = product
            await self.rig.land(job, DOWN if self.chance.random() < 0.2 else product.rendered())

    async def ask(self):
        await self.rig.start()
        if isinstance(share := await self.rig.write(pass_steps.take, self.rig.router, "node"), passes.Share):
            sightings = [self.rig.look(address) for address, _ in share.asks]
            self.shares.append((share, sightings, dict(self.rig.products)))

    async def store_answers(self):
        if self.shares:
            share, sightings, truth = self.shares.pop(self.chance.randrange(len(self.shares)))
            for address, _, seen in sightings:
                await self.condemn(address, truth[self.rig.product_at(address).id], seen.asked_at)
            await self.rig.store_share(share, sightings)

    async def condemn(self, address, product, asked_at):
        """Notes the copies, stored or under way, in which this sweep has seen a difference."""
        last_asked, last = self.last_seen[product.id]
        if asked_at < last_asked:
            return
        self.last_seen[product.id] = asked_at, product
        page = await self.rig.page(address.key)
        stored = [(device, copy.read_at) for device, copy in page.copies.items()]
        for device, read_at in stored:
            drawn = self.drawn_from.get((product.id, device, read_at))
            # After a trigger for this very value, a page that still differs is held, and serves.
            held = page.turn(device).disputes
            facts_differ = drawn and (drawn.price, drawn.title) != (product.price, product.title) and not held
            if read_at < asked_at and (facts_differ or (drawn and last.blurb != product.blurb != drawn.blurb)):
                self.condemned.add((product.id, device, read_at))
        for job, drawn in self.renders:
            if (
                job.address == address
                and drawn
                and job.lease.at < asked_at
                and last.blurb != product.blurb != drawn.blurb
            ):
                self.condemned.add((product.id, job.lease.device, job.lease.at))

    async def crash(self):
        """Work in hand is lost, and so is a transaction that had all but committed."""
        for _, sightings, _ in self.shares:

            async def dies(session, sightings=sightings):
                await probes.judge(session, self.rig.router, sightings, "sweep")
                await session.flush()
                raise Crash

            with pytest.raises(Crash):
                await self.rig.store.write(dies)
        self.renders, self.shares = [], []
        self.rig.wait(130)

    async def served(self):
        for n, product in self.rig.products.items():
            page = await self.rig.page(product.path)
            for device in DEVICES:
                if await self.rig.state(n, device) in SERVABLE:
                    yield n, device, page.copies[device].read_at

    async def step(self):
        steps = {self.change: 3, self.revert: 1, self.revalidate: 1, self.begin_render: 4, self.land_render: 4}
        steps |= {self.ask: 2, self.store_answers: 2, self.crash: 0.3}
        await self.chance.choices(list(steps), list(steps.values()))[0]()
        self.rig.tick()
        async for copy in self.served():
            assert copy not in self.condemned


@pytest.mark.parametrize("seed", range(6))
async def test_a_copy_seen_to_differ_is_never_served_and_renders_stop_with_the_changes(watched, seed):
    rig = await watched(2, devices=DEVICES)
    history = History(rig, seed)
    for n, product in rig.products.items():
        for device, copy in (await rig.page(product.path)).copies.items():
            history.drawn_from[n, device, copy.read_at] = product
    for _ in range(200):
        await history.step()
    assert history.condemned

    await history.crash()
    renders = []
    for wait in (0, 12 * HOUR, 0, 0, 0):
        rig.wait(wait)
        await rig.sweep()
        renders.append(await rig.render_all())
    assert (max(renders) <= 4, renders[-2:]) == (True, [0, 0])
    record = await rig.sweep()
    assert (record.unchanged, record.page_mismatch, record.held) == (2, 0, 0)
