"""The probe's random histories, with new slugs, late reports, and spellings that name each other."""

from dataclasses import replace

import pytest
from isal import igzip
from support.histories import DEVICES, History
from support.rig import HOUR, SITE
from support.shop import armed

from truepage.entities import storage as entity_storage
from truepage.model import urls

SLUGS = ("kettle", "urn", "pot")


class Renames(History):
    def __init__(self, rig, seed):
        super().__init__(rig, seed)
        self.taps = []
        self.heard = {n: (0, SITE + product.path) for n, product in rig.products.items()}
        self.entity_serves = 0
        self.registered_at = {}

    def steps(self):
        return super().steps() | {self.rename: 1, self.visit: 1, self.tap: 1, self.report_tap: 1, self.hours_pass: 0.2}

    def drawn(self, job, product):
        """Product 2 is broken: each of its spellings names the next."""
        slug = job.address.path.split("/")[3]
        if product.id == 2 and self.chance.random() < 0.5 and slug in SLUGS:
            return replace(product, slug=SLUGS[SLUGS.index(slug) - 1])
        return product

    def check_restraint(self, before, after, asked_at):
        """A move also marks copies, on a sibling's word."""

    def hear(self, product, asked_at):
        self.heard[product.id] = max(self.heard[product.id], (asked_at, SITE + product.path))

    async def rename(self):
        n = self.some_product()
        self.rig.products[n] = replace(self.rig.products[n], slug=self.chance.choice(SLUGS))

    async def visit(self):
        await self.rig.crawler_waits(f"/p/{self.some_product()}/{self.chance.choice(SLUGS)}")

    async def tap(self):
        self.taps.append((self.rig.products[self.some_product()], self.rig.clock.now))

    async def report_tap(self):
        if self.taps:
            product, asked_at = self.taps.pop(self.chance.randrange(len(self.taps)))
            await self.rig.report(f"/p/{product.id}/junk", product.path, "origin", asked_at)
            self.hear(product, asked_at)

    async def hours_pass(self):
        await self.crash()
        self.rig.wait(7 * HOUR)

    async def check_what_is_served(self):
        await super().check_what_is_served()
        for n, product in self.rig.products.items():
            [entry] = (await self.rig.write(entity_storage.entities, [self.rig.address(product.path).entity])).values()
            assert entry.last_read_at >= self.registered_at.get(n, 0)
            self.registered_at[n] = entry.last_read_at
            for device in DEVICES:
                outcome, sibling = await self.rig.entity_serve(f"/p/{n}/invented", device)
                if outcome == "served":
                    self.entity_serves += 1
                    assert f'href="/p/{n}/' in igzip.decompress(await self.rig.store.body(sibling.copy.body)).decode()
                    assert sibling.copy.claims.canonical == urls.document_id(sibling.key)
                    assert (sibling.id, device, sibling.copy.read_at) not in self.condemned
                    heard_at, current = self.heard[n]
                    assert current == sibling.key or heard_at < max(
                        sibling.copy.read_at, sibling.copy.check.canonical_at
                    )


@pytest.mark.parametrize("seed", range(6))
async def test_no_spelling_gets_another_product_or_an_old_canonical_and_renders_stay_bounded(watched, seed):
    rig = await watched(2, devices=DEVICES, **armed())
    history = Renames(rig, seed)
    await history.run(200)
    assert history.entity_serves
    renders = await history.come_to_rest()
    assert (sum(renders) <= 3 * len(SLUGS) * len(DEVICES) * 2, renders[-2:]) == (True, [0, 0]), renders
    outcome, sibling = await rig.entity_serve("/p/1/invented")
    assert (outcome, sibling.key) == ("served", SITE + rig.products[1].path)
