"""Random histories whose oracle is the truth: what a crawler gets is compared with a render of the page.

The real worker, passes and serve check run on the real store. Only the browser and the network are replaced.
"""

import gzip

from support.random_history import RandomHistory
from support.rig import HOUR, MINUTE, SITE
from support.shop import FIELDS, WRONG_FIELD, rule
from support.troubled_shop import DEPLOYS, SCREEN, SCREENS, TroubledShop
from truepage.checking import pass_leasing, pass_results, passes
from truepage.checking.rules.observation import ProbeResult
from truepage.checking.rules.probe import call_for
from truepage.checking.serve_check import Claim, claim_check, store_check
from truepage.db import nodes
from truepage.invalidation import commands, scopes
from truepage.model.freshness import RENDERED, SERVABLE
from truepage.rendering.worker import Worker
from truepage.retention.collector import Collector

DEVICES = ("desktop", "mobile")
SIZE = 12
EDITS = [
    {},
    {"dryRun": True},
    {"enabled": False},
    {"rules": [rule(request={"urlTemplate": f"{SITE}/v2/$1"})]},
    {"rules": [rule(fields=FIELDS[:2])]},
    {"rules": [rule(fields=[WRONG_FIELD, *FIELDS])]},
]


class TrueHistory(RandomHistory):
    def __init__(self, store, clock, seed, troubles):
        super().__init__(store, clock, seed)
        self.troubles = troubles
        self.shop = TroubledShop(SIZE, self)
        self.worker = Worker(store, lambda: self.router, self.shop, self.shop, "node", lambda: 1)
        self.collector = Collector(store, lambda: self.router)
        self.earlier = dict(self.shop.products)
        self.paths = [product.path for product in self.earlier.values()]
        self.trouble_since = None
        self.may_show_a_screen = False

    async def begin(self):
        await self.edit({})
        await self.list(*self.paths)
        await self.work()
        await self.sweep()

    async def run(self, steps):
        usual = {self.change: 4, self.change_back: 2, self.render_some: 5, self.rerender: 2, self.sweep: 1}
        usual |= {self.crawl_some: 3, self.minutes_pass: 1, self.recover: 1}
        await self.play(steps, usual, self.troubles)

    async def come_to_rest(self):
        """The origin is still and healthy. A sweep runs, and the queue is worked off with its retries."""
        await self.recover()
        await self.edit({})
        await self.sweep()
        for wait in (0, MINUTE, 10 * MINUTE, 10 * MINUTE, HOUR, 3 * HOUR):
            self.wait(wait)
            await self.work()

    async def wrong_pages(self):
        spellings = [f"/p/{n}/another-slug" for n in (1, 2, 3)]
        return [
            (path, device, got)
            for path in (*self.paths, *spellings, "/", "/no/such/page")
            for device in DEVICES
            if (got := await self.crawl(path, device, checked=False)) != self.shop.truth(path)
        ]

    # What the service does.

    async def edit(self, probe):
        """The interval is long, so that no timer hides a wrong page."""
        route = {"label": self.chance.choice(["product", "products"]), "pathPattern": "^/p/", "interval": "6d"}
        usual = {"ratePerSecond": 1e6, "rules": [rule()], "mappingGuard": {"minWitnessed": 8}}
        self.configure(devices=DEVICES, ingress={"routes": [route]}, changeProbe=usual | probe)
        await self.collector.refit()

    async def look(self, address):
        owner = self.router.rule_for(address)
        call = call_for(owner, address)
        return ProbeResult(address, owner, await self.shop.ask(self.router, address, owner, call))

    async def sweep(self, dry_run=False):
        if not self.router.rules:
            return
        dry_run |= self.router.settings.change_probe.dry_run
        self.wait(0.01)
        await self.write(passes.start, self.router, "sweep", "operator", dry_run=dry_run)
        while not isinstance(taken := await self.write(pass_leasing.lease_batch, self.router, "node"), passes.Ended):
            if isinstance(taken, pass_leasing.Later):
                self.wait(max(0, taken.at - self.store.now()) + 0.001)
            else:
                results = [await self.look(address) for address, _ in taken.asks]
                await self.write(pass_results.store_batch, self.router, taken, results)

    async def crawl(self, path, device, checked=True):
        """The status and HTML that a crawler gets, or None for the origin's own reply."""
        address = self.address(path)
        checked = checked and self.router.rule_for(address)
        if checked and isinstance(claim := await self.write(claim_check, self.router, address, device, None), Claim):
            await self.write(store_check, self.router, await self.look(address), doubt=claim.doubt)
        if await self.standing(path, device) not in SERVABLE and not await self.crawler_waits(path, device):
            await self.work(1)
        if (standing := await self.standing(path, device)) not in SERVABLE:
            return None
        hit = await self.store.hit(address, device)
        copy, body = hit.copy, hit.gzipped
        text = body and gzip.decompress(body).decode()
        if standing in RENDERED and path in self.paths and not self.may_show_a_screen:
            assert SCREEN not in text, f"an error screen replaced {path}"
        return copy.status, text

    async def rerender(self):
        await self.revalidate(self.paths[self.some_product() - 1])
        await self.work(2)

    async def crawl_some(self):
        n = self.some_product()
        path = self.chance.choice([self.paths[n - 1], f"/p/{n}/another-slug", "/no/such/page"])
        await self.crawl(path, self.chance.choice(DEVICES))

    async def minutes_pass(self):
        self.wait(self.chance.choice([1, 4, 15]) * MINUTE)
        # A screen that lasts past a second look is the site's own answer.
        self.may_show_a_screen |= bool(self.trouble_since and self.store.now() - self.trouble_since > 8 * MINUTE)

    async def dry_sweep(self):
        await self.sweep(dry_run=True)

    async def edit_settings(self):
        await self.edit(self.chance.choice(EDITS))

    async def clock_steps_back(self):
        self.wait(-self.chance.choice([2, 10 * MINUTE, 5 * HOUR]))
        await self.write(nodes.heartbeat, "node", ["render"], 4)

    async def invalidate(self):
        await self.write(scopes.add, self.router, "all", "", verifiable=self.chance.random() < 0.7)

    # What the shop does.

    def some_product(self):
        """The first few most of all, so that things happen to the same page."""
        return self.chance.randint(1, self.chance.choice([3, SIZE]))

    async def interrupt(self):
        """While a render is under way, the shop changes or a sweep runs."""
        if (luck := self.chance.random()) < 0.03:
            await self.change()
        elif luck < 0.04:
            await self.sweep()

    async def change(self):
        n, name = self.some_product(), self.chance.choice(["price", "title", "blurb", "stock"])
        value = self.chance.randrange(1, 1000)
        self.earlier[n] = self.shop.products[n]
        self.shop.change(n, **{name: value if name in ("price", "stock") else f"Text {value}"})

    async def change_back(self):
        n = self.some_product()
        self.shop.products[n] = self.earlier[n]

    async def recover(self):
        self.shop.heal()
        self.trouble_since = None

    async def sale_behind_a_lagging_cache(self):
        self.shop.cached = self.shop.cached or dict(self.shop.products)
        for n, product in self.shop.products.items():
            self.shop.change(n, price=product.price + 1)
        for step in (self.sweep, self.work, self.sweep):
            await step()
        self.shop.cached = None

    async def error_screen(self):
        self.trouble_since = self.trouble_since or self.store.now()
        self.shop.screens[n := self.some_product()] = self.chance.choice(list(SCREENS))
        await self.revalidate(self.paths[n - 1])

    async def bad_deploy(self):
        self.trouble_since = self.trouble_since or self.store.now()
        self.shop.deploy = self.chance.choice(list(DEPLOYS))
        await commands.revalidate_scope(self.store, "all")

    async def failing_api(self):
        self.shop.api_status = self.chance.choice([404, 500])

    async def deletion(self):
        """A few of the products go, or come back."""
        self.shop.deleted ^= {self.chance.choice([2, 5, 6])}
