"""Each request follows the service's own plan, and what it is given is compared with the truth."""

import asyncio
from collections import Counter
from typing import NamedTuple, cast

from isal import igzip

from benchmarks.day import clock
from benchmarks.day.shop import SITE, Shop, without_build
from benchmarks.day.workload import Crawl
from benchmarks.harness.failure import check
from truepage.checking import mass_change
from truepage.checking.serve_check_runner import ServeChecks
from truepage.config.values import Device
from truepage.db.store import Store
from truepage.model.routes import Address, Router
from truepage.serving.access_counts import AccessCounter
from truepage.serving.discovery import Discoverer
from truepage.serving.miss import Misses
from truepage.serving.plan import Facts, PlannedReply, next_step
from truepage.serving.request import CrawlerRequest


class _Request(NamedTuple):
    """As much of a `CrawlerRequest` as is needed without a socket."""

    router: Router
    address: Address
    device: Device
    bot: str = "googlebot"


class Crawlers:
    def __init__(self, shop: Shop, store: Store, router: Router, checks: ServeChecks) -> None:
        self._shop = shop
        self._store = store
        self._router = router
        self._checks = checks
        self._misses = Misses(store, Discoverer(store))
        self.access = AccessCounter(store, lambda: router)
        self.given: Counter[str] = Counter()
        """Counts the replies that were `right`, `wrong`, `old-build` or a `shell`."""
        self.unnoticed = 0
        """The wrong serves that came before the service had noticed the repricing."""

    async def run(self, crawls: list[Crawl], midnight: float) -> None:
        async with asyncio.TaskGroup() as visits:
            for crawl in crawls:
                await asyncio.sleep(midnight + crawl.at - clock.now())
                visits.create_task(self._visit(crawl))

    async def _visit(self, crawl: Crawl) -> None:
        address = self._router.locate(SITE + self._shop.path(crawl.page, crawl.slug))
        request = cast(CrawlerRequest, _Request(self._router, address, crawl.device))
        answer = await self._answer(request)
        self.access.add(request, address.id, answer.hit.copy if answer.hit else None, answer.detail)
        self.given[given := self._judge(crawl, answer)] += 1
        self.unnoticed += given == "wrong" and not (await mass_change.read(self._store.look_up, SITE)).at

    def _judge(self, crawl: Crawl, answer: PlannedReply) -> str:
        if not answer.hit:
            return "shell"
        check(not answer.hit.copy.is_wrong, f"a copy of page {crawl.page} was served though known wrong")
        html, truth = igzip.decompress(answer.hit.gzipped).decode(), self._shop.html(crawl.page)
        return "right" if html == truth else "old-build" if without_build(html) == without_build(truth) else "wrong"

    async def _answer(self, request: CrawlerRequest) -> PlannedReply:
        """Takes the steps of `serving.steps` that a store with no entities and no cache clear needs."""
        router, address, store = self._router, request.address, self._store
        facts = Facts(router, address, mass_change_at=self._checks.mass_changes[address.site])
        while isinstance(step := next_step(facts), str):
            facts.done += (step,)
            if step == "check":
                if started := self._checks.start(router, address, request.device, facts.hit):
                    await self._checks.wait_for(started)
                    facts.waited_for_check = store.now() - facts.now
                    facts.mass_change_at = min(facts.mass_change_at, self._checks.mass_changes[address.site])
            elif step == "wait-for-render":
                if not isinstance(rendered := await self._misses.render(request, facts.waited_for_check), str):
                    facts.rendered = rendered
                    continue
                facts.no_render = rendered
            facts.hit, facts.now = await store.hit(address, request.device), store.now()
            facts.check_is_pending = address.id in self._checks.pending
        return step
