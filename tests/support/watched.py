"""A rig whose origin is a dictionary of products, with the real sweep's transactions run in the test's own order."""

import json

from support.rig import Rig
from support.shop import Product, rule
from truepage.checking import pass_leasing, pass_results, passes, results
from truepage.checking.rules.observation import Observation, ProbeResult
from truepage.checking.rules.probe import call_for, values_in_reply
from truepage.config.reading import merged
from truepage.entities import registry
from truepage.entities import storage as entity_storage
from truepage.entities.registry import CanonicalReport
from truepage.metrics.declared import ADOPTIONS, ENTITY_CANONICALS, SERVED_WRONG_SECONDS, WRONG_SERVES
from truepage.model.structs import replace
from truepage.rendering.preparing import prepare
from truepage.rendering.results import store_render


class Watched(Rig):
    def __init__(self, store, clock, size=1):
        super().__init__(store, clock)
        self.products = {n: Product(n, f"Kettle {n}") for n in range(1, size + 1)}
        self.failing = set()
        self.served_wrong = []
        self.configure()

    def configure(self, rules=None, probe=None, **settings):
        """The render check is off, since a test says when the origin is asked."""
        change_probe = merged({"ratePerSecond": 1e6, "renderCheck": False, "rules": rules or [rule()]}, probe or {})
        super().configure(changeProbe=change_probe, **settings)

    async def write(self, work, *arguments, **options):
        result = await super().write(work, *arguments, **options)
        found = zip(self.counted(SERVED_WRONG_SECONDS.observe), self.counted(WRONG_SERVES.add), strict=False)
        self.served_wrong += [(by, field, seconds, serves) for (seconds, by, field), (*_, serves) in found]
        return result

    def tick(self):
        self.wait(1)

    def product_at(self, address):
        return self.products[int(address.path.split("/")[2])]

    def look(self, address):
        """What the origin says now."""
        self.tick()
        owner, product = self.router.rule_for(address), self.product_at(address)
        seen = Observation(self.clock.now, self.clock.now, call_for(owner, address).signature)
        if product.id in self.failing:
            seen = replace(seen, error="it answered 500", struggling=True)
        else:
            seen = replace(seen, values=values_in_reply(owner, json.dumps(product.reply()).encode()))
        self.tick()
        return ProbeResult(address, owner, seen)

    async def judge(self, answer, asker="check", **options):
        [(_, decision)] = await self.write(results.store_results, self.router, [answer], asker, **options)
        return decision

    async def check(self, product=1, **options):
        return await self.judge(self.look(self.address(self.products[product].path)), **options)

    async def stock(self, ask_first=False):
        await self.list(*(product.path for product in self.products.values()))
        for product in self.products if ask_first else ():
            await self.check(product)
        await self.render_all()

    async def begin_render(self):
        """The job, with the page as it is now."""
        self.tick()
        job = await self.claim()
        return job and (job, self.product_at(job.address).rendered())

    async def land_checked(self, job, snapshot):
        prepared = prepare(snapshot, job, self.router)
        landed = await self.write(store_render, self.router, job, prepared, self.look(job.address))
        return landed.outcome

    async def render_all(self):
        count = 0
        while begun := await self.begin_render():
            await self.land(*begun)
            count += 1
        return count

    async def rerender(self, product=1):
        await self.revalidate(self.products[product].path)
        await self.render_all()

    async def start(self, kind="sweep", dry_run=False):
        self.tick()
        return await self.write(passes.start, self.router, kind, "operator", dry_run=dry_run)

    async def take(self, node="node"):
        while isinstance(taken := await self.write(pass_leasing.lease_batch, self.router, node), pass_leasing.Later):
            self.clock.now = max(self.clock.now, taken.at)
        return taken

    async def store_share(self, share, answers=None):
        answers = [self.look(address) for address, _ in share.asks] if answers is None else answers
        return await self.write(pass_results.store_batch, self.router, share, answers)

    async def finish(self):
        """Runs the first running pass to its end."""
        while isinstance(taken := await self.take(), pass_leasing.LeasedBatch):
            if taken := await self.store_share(taken):
                break
        record = taken.run.record
        assert record.probed == record.seeded + record.rebaselined + record.unchanged + record.changed + record.failed
        return taken.run

    async def sweep(self, dry_run=False):
        await self.start(dry_run=dry_run)
        return (await self.finish()).record

    async def state(self, product=1, device="desktop"):
        return await self.standing(self.products[product].path, device)

    async def report(self, observed, canonical, observer="render", asked_at=None, **options):
        """Returns the registry's outcome, and the adoption's if there was one."""
        self.tick()
        reports = [CanonicalReport(self.address(observed), canonical, observer, asked_at or self.clock.now)]
        await self.write(registry.report, self.router, reports, **options)
        return " ".join(outcome for outcome, _ in self.counted(ENTITY_CANONICALS.add) + self.counted(ADOPTIONS.add))

    async def entity_serve(self, path, device="desktop"):
        return await entity_storage.evaluate(
            self.store.look_up, self.router, self.address(path), device, self.clock.now
        )
