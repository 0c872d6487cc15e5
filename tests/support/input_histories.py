"""Random histories of a shop with no rule. The real worker, passes, serve check and watcher run on the real store."""

import gzip
import random

from support.api_shop import LOW_STOCK, ApiShop, without_counters
from support.random_history import RandomHistory
from support.rig import HOUR, MINUTE
from truepage.checking import pass_leasing, pass_results, pass_runner, passes
from truepage.checking.inputs import checker, due_check, review
from truepage.checking.inputs.checker import InputChecker
from truepage.checking.inputs.deploy_check import DeployWatcher
from truepage.checking.inputs.watcher import InputWatcher
from truepage.checking.serve_check import Claim, check_by_inputs, claim_check
from truepage.model.freshness import SERVABLE
from truepage.rendering.worker import Worker

DEVICES = ("desktop", "mobile")


class InputHistory(RandomHistory):
    def __init__(self, store, clock, seed, size=6):
        super().__init__(store, clock, seed)
        # Audits draw from this.
        random.seed(seed)
        self.shop = ApiShop(size, self)
        self.checker = InputChecker(store, self.shop)
        self.worker = Worker(store, lambda: self.router, self.shop, self.shop, "node", lambda: 1, self.checker)
        self.watcher = InputWatcher(store, lambda: self.router)
        self.deploys = DeployWatcher(store, lambda: self.router, self.checker.refresher)
        store.sleep_until = self._sleep_until

    async def _sleep_until(self, at):
        self.wait(max(0, at - self.store.now()) + 0.001)

    async def begin(self, interval="6d", **probe):
        """The interval is long, so that no timer hides a wrong page."""
        self.configure(devices=DEVICES, page={"interval": interval}, changeProbe={"ratePerSecond": 1e6} | probe)
        await self.list(*self.shop.paths)
        await self.work()

    async def run(self, steps, troubles):
        usual = {self.edit: 3, self.drift: 3, self.render_some: 4, self.sweep: 2, self.watch: 2}
        usual |= {self.crawl_some: 3, self.minutes_pass: 1, self.recover: 1}
        await self.play(steps, usual, troubles)

    async def come_to_rest(self):
        """The shop is still and healthy. A sweep runs, and the queue is worked off with its retries."""
        await self.recover()
        self.wait(MINUTE)
        await self.sweep()
        for wait in (0, MINUTE, 10 * MINUTE, 10 * MINUTE, HOUR, 3 * HOUR):
            self.wait(wait)
            await self.watch()
            await self.work()

    async def cost_of_a_sweep(self):
        before = len(self.shop.renders)
        self.wait(MINUTE)
        for step in (self.sweep, self.watch, self.work):
            await step()
        return len(self.shop.renders) - before

    async def wrong_pages(self):
        return [
            (path, device, got)
            for path in self.shop.paths
            for device in DEVICES
            if (got := await self.crawl(path, device, checked=False)) != self.shop.truth(path, device)
        ]

    # What the service does.

    async def watch(self):
        await self.deploys.ask_due()
        while await self.watcher.spread_one():
            self.wait(0.01)

    async def sweep(self, kind="sweep", dry_run=False):
        self.wait(0.01)
        await self.write(passes.start, self.router, kind, "operator", dry_run=dry_run)
        return await self.finish_pass()

    async def finish_pass(self):
        while not isinstance(taken := await self.write(pass_leasing.lease_batch, self.router, "node"), passes.Ended):
            if isinstance(taken, pass_leasing.Later):
                await self._sleep_until(taken.at)
            else:
                checks = await pass_runner.check_inputs(self.store, self.checker, self.router, taken)
                if ended := await self.write(pass_results.store_input_batch, self.router, taken, checks):
                    return ended
        return taken

    async def crawl(self, path, device, checked=True):
        """The status and HTML that a crawler gets, or None for the origin's own reply."""
        address = self.address(path)
        if checked and isinstance(claim := await self.write(claim_check, self.router, address, device, None), Claim):
            await self.make_check(address, claim)
        if await self.standing(path, device) not in SERVABLE and not await self.crawler_waits(path, device):
            await self.work(1)
        if await self.standing(path, device) not in SERVABLE:
            return None
        hit = await self.store.hit(address, device)
        is_a_page = hit.copy.status == 200
        return hit.copy.status, without_counters(gzip.decompress(hit.gzipped).decode()) if is_a_page else None

    async def make_check(self, address, claim):
        await check_by_inputs(self.store, self.checker, self.router, address, claim)

    async def crawl_some(self):
        await self.crawl(self.chance.choice(self.shop.paths), self.chance.choice(DEVICES))

    async def minutes_pass(self):
        self.wait(self.chance.choice([1, 15, 90]) * MINUTE)

    # What the shop does.

    def some_item(self):
        return self.shop.items[self.chance.randint(1, self.chance.choice([2, len(self.shop.items)]))]

    async def interrupt(self):
        """While a render is under way, the shop changes or a sweep runs."""
        if (luck := self.chance.random()) < 0.03:
            await self.edit()
        elif luck < 0.04:
            await self.sweep()

    async def edit(self):
        """There are few values, so that they often go back to what they were."""
        item, n = self.some_item(), self.chance.randrange(4)
        if self.chance.random() < 0.6:
            item.cents = 1000 + 111 * item.id + 1000 * n
        else:
            item.name = f"{item.name[:8]} in {('red', 'green', 'blue', 'steel')[n]}"

    async def drift(self):
        for item in self.shop.items.values():
            item.views += self.chance.randint(1, 9)
            item.stock -= item.stock > 10 * LOW_STOCK

    async def stock_runs_out_or_comes_in(self):
        self.some_item().stock = self.chance.choice([0, 1, 3, LOW_STOCK, LOW_STOCK + 1, 700, 900])

    async def new_banner(self):
        self.shop.banner = self.chance.choice(["Welcome in", "Closed on Sunday", "New kettles are here"])

    async def deploy(self):
        self.shop.build += "a"

    async def deploy_for_phones(self):
        """The new scripts give phones their own layout, or take it away again."""
        await self.deploy()
        self.shop.narrow = set() if self.shop.narrow else set(self.shop.paths)

    async def sale_that_ends(self):
        self.some_item().sale_ends = int(self.store.now()) + self.chance.choice([10, 5 * MINUTE, HOUR])

    async def deletion(self):
        self.shop.deleted ^= {self.chance.choice([2, 5])}

    async def failing_api(self):
        self.shop.api_status = 500

    async def recover(self):
        self.shop.api_status = 200


def without_audits(rig, monkeypatch):
    """Returns a history whose renders can be counted exactly."""
    monkeypatch.setattr(checker, "AUDITS_OF_IGNORED", 0)
    monkeypatch.setattr(due_check, "AUDITS_OF_SKIPPED", 0)
    monkeypatch.setattr(review, "AUDITS_OF_SKIPPED", 0)
    return InputHistory(rig.store, rig.clock, seed=0)
