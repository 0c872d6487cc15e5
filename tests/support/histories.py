"""Random interleavings of all that can happen to a few products, on the real store."""

import random
from dataclasses import replace

import pytest

from support.rig import DOWN, HOUR
from truepage.checking import pass_leasing, results
from truepage.metrics.declared import ENTITY_CANONICALS
from truepage.model.freshness import RENDERED

DEVICES = ("desktop", "mobile")


class Crash(Exception):
    pass


class History:
    def __init__(self, rig, seed):
        self.rig, self.chance = rig, random.Random(seed)
        self.renders, self.shares = [], []
        self.first = dict(rig.products)
        self.earlier = dict(rig.products)
        self.addresses = {rig.address(product.path).id: rig.address(product.path) for product in self.first.values()}
        self.drawn_from = {}
        """What each render was drawn from, by its URL's id, its device and its read time."""
        self.condemned = set()
        self.last_seen = {url_id: (0, rig.product_at(address)) for url_id, address in self.addresses.items()}

    def steps(self):
        origin = {self.change: 3, self.revert: 1, self.revalidate: 1, self.crash: 0.3}
        return origin | {self.begin_render: 4, self.land_render: 4, self.ask: 2, self.store_answers: 2}

    def drawn(self, job, product):
        """Now and then a render catches a price that no sweep sees."""
        return replace(product, price=99) if self.chance.random() < 0.15 else product

    def hear(self, product, asked_at):
        """The service has been told this product's canonical."""

    async def run(self, steps):
        for _ in range(steps):
            await self.chance.choices(list(self.steps()), list(self.steps().values()))[0]()
            self.rig.tick()
            await self.check_what_is_served()

    async def check_what_is_served(self):
        for url_id, address in self.addresses.items():
            for device, copy in (await self.rig.page(address.key)).copies.items():
                if (url_id, device, copy.read_at) in self.condemned:
                    assert await self.rig.standing(address.key, device) not in RENDERED

    async def come_to_rest(self):
        """The origin stops changing. Returns the renders that each later sweep leads to."""
        await self.crash()
        renders = []
        for wait in (0, 12 * HOUR, 0, 0, 0):
            self.rig.wait(wait)
            await self.rig.sweep()
            renders.append(await self.rig.render_all())
        return renders

    def some_product(self):
        return self.chance.choice(list(self.rig.products))

    async def change(self):
        n, name = self.some_product(), self.chance.choice(["price", "price", "title", "blurb", "blurb", "stock"])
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
            product = self.drawn(job, product or self.rig.product_at(job.address))
            self.addresses[job.address.id] = job.address
            self.drawn_from[job.address.id, job.lease.device, job.lease.at] = product
            outcome = await self.rig.land(job, DOWN if self.chance.random() < 0.2 else product.rendered())
            # A crawled URL that names itself may be an echo of the request, which the registry doesn't believe.
            is_an_echo = ("echo", "render") in self.rig.counted(ENTITY_CANONICALS.add)
            if outcome in ("stored", "canonical-mismatch") and not is_an_echo:
                self.hear(product, job.lease.at)

    async def ask(self):
        await self.rig.start()
        if isinstance(
            share := await self.rig.write(pass_leasing.lease_batch, self.rig.router, "node"), pass_leasing.LeasedBatch
        ):
            all_probed = [self.rig.look(address) for address, _ in share.asks]
            self.shares.append((share, all_probed, dict(self.rig.products)))

    async def store_answers(self):
        if self.shares:
            share, all_probed, truth = self.shares.pop(self.chance.randrange(len(self.shares)))
            for address, _, seen in all_probed:
                await self.condemn(address, truth[self.rig.product_at(address).id], seen.asked_at)
            before = {address.id: await self.rig.page(address.key) for address, _, _ in all_probed}
            await self.rig.store_share(share, all_probed)
            for address, _, seen in all_probed:
                self.check_restraint(before[address.id], await self.rig.page(address.key), seen.asked_at)
                if "url:canonical" not in (await self.rig.page(address.key)).target.held:
                    self.hear(truth[self.rig.product_at(address).id], seen.asked_at)

    def check_restraint(self, before, after, asked_at):
        """A late answer undoes nothing, and only a change marks a copy again."""
        if before.baseline and asked_at < before.baseline.read_at:
            assert after.baseline == before.baseline
        unchanged = before.baseline and before.baseline.values == after.baseline.values
        for device, copy in before.copies.items():
            if asked_at < copy.read_at or (unchanged and copy.trust.wrong_at):
                assert after.copies[device].trust.wrong_at == copy.trust.wrong_at

    async def condemn(self, address, product, asked_at):
        """Notes the copies, stored or under way, in which this sweep has seen a difference."""
        last_asked, last = self.last_seen.get(address.id, (0, product))
        if asked_at < last_asked:
            return
        self.last_seen[address.id] = asked_at, product
        page = await self.rig.page(address.key)

        def missed_a_change(drawn):
            return last.blurb != product.blurb != drawn.blurb

        for device, copy in page.copies.items():
            drawn = self.drawn_from.get((address.id, device, copy.read_at), self.first[product.id])
            # After a trigger for this very value, a page that still differs is held, and serves.
            differs = (drawn.price, drawn.title) != (product.price, product.title) and not page.job(device).disputes
            if copy.read_at < asked_at and (differs or missed_a_change(drawn)):
                self.condemned.add((address.id, device, copy.read_at))
        for job, drawn in self.renders:
            if job.address == address and drawn and job.lease.at < asked_at and missed_a_change(drawn):
                self.condemned.add((address.id, job.lease.device, job.lease.at))

    async def crash(self):
        """Work in hand is lost, and so is a transaction that had all but committed."""
        for _, all_probed, _ in self.shares:

            async def dies(session, all_probed=all_probed):
                await results.store_results(session, self.rig.router, all_probed, "sweep")
                await session.flush()
                raise Crash

            with pytest.raises(Crash):
                await self.rig.store.write(dies)
        self.renders, self.shares = [], []
        self.rig.wait(130)
