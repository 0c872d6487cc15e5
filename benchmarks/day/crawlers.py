"""Each request takes the steps of `serve.steps`, and what it is given is compared with the truth."""

from collections import Counter
from typing import NamedTuple

from isal import igzip

from benchmarks.day.checks import Checks
from benchmarks.day.policies import DEVICE
from benchmarks.day.workload import Crawl
from benchmarks.day.world import NODE, World
from benchmarks.harness.failure import check
from truepage.core.pages import Copy
from truepage.core.routes import Address
from truepage.core.standing import RENDERED, SERVABLE, standing
from truepage.serve.misses import ask_for_render
from truepage.store import cluster, demand, registry
from truepage.store.session import Session

_FLUSH_EVERY = 8
_POLL = 0.5


class Reply(NamedTuple):
    detail: str
    url_id: str
    copy: Copy | None = None
    gzipped: bytes | None = None


class Crawlers:
    def __init__(self, world: World) -> None:
        self._world = world
        self._checks = Checks(world)
        self._answers: dict[demand.Answer, demand.Seen] = {}
        self.replies: Counter[str] = Counter()
        self.wrong: Counter[str] = Counter()

    async def run(self, crawls: list[Crawl]) -> None:
        for crawl in crawls:
            await self._world.clock.until(crawl.at)
            self._world.clock.start(self._visit(crawl))

    async def keep_books(self) -> None:
        """The node's heartbeat, and the crawl counts that order the queue."""

        async def write(session: Session) -> None:
            answers, self._answers = self._answers, {}
            await cluster.heartbeat(session, NODE, ["serve", "render", "watch"], 1)
            if answers:
                await demand.note(session, answers, probing=bool(self._world.router.rules))

        while True:
            await self._world.store.write(write)
            await self._world.clock.sleep(_FLUSH_EVERY)

    async def _visit(self, crawl: Crawl) -> None:
        reply = await self._look_up(self._world.address(crawl.product, crawl.slug))
        self.replies[reply.detail] += 1
        self._tally(reply)
        if reply.copy:
            check(reply.copy.wrong_at is None, f"a copy of product {crawl.product} was served though known wrong")
            page = igzip.decompress(reply.gzipped).decode()
            check(f"<h1>Kettle {crawl.product}</h1>" in page, f"product {crawl.product} got another's page")
            self.wrong[reply.detail] += page != self._world.shop.page(crawl.product)

    def _tally(self, reply: Reply) -> None:
        instants, now = (reply.copy.read_at, reply.copy.confirmed_at) if reply.copy else (0, 0), self._world.clock.now
        answer = (reply.url_id, DEVICE, *instants, reply.detail, "googlebot")
        self._answers.setdefault(answer, demand.Seen(0, now, now)).times += 1

    async def _look_up(self, address: Address, *, checked: bool = False) -> Reply:
        world, own = self._world, None
        if hit := await world.store.hit(address, DEVICE):
            copy, invalidated, body = hit
            detail = standing(copy, world.clock.now, address.route, world.router.settings, invalidated)
            if not checked and await self._checks.verdict(address, copy, detail, invalidated[1]):
                return await self._look_up(address, checked=True)
            own = Reply(detail, address.id, copy, body) if detail in SERVABLE else None
        if own and own.detail in RENDERED:
            return own
        return await self._entity(address) or own or await self._miss(address)

    async def _entity(self, address: Address, *, checked: bool = False) -> Reply | None:
        world = self._world
        if not address.route.serves_entities:
            return None
        outcome, sibling = await registry.evaluate(world.store.look_up, world.router, address, DEVICE, world.clock.now)
        if outcome in ("served", "unconfirmed") and not checked:
            verdict = self._checks.verdict(world.router.stored_at(sibling.key), sibling.copy, "fresh", None)
            if outcome == "unconfirmed":
                world.clock.start(verdict)
            elif await verdict:
                return await self._entity(address, checked=True)
        elif outcome in ("stale", "invalidated") and sibling and sibling.copy:
            self._tally(Reply(demand.WANTED, sibling.id, sibling.copy))
        if outcome != "served":
            return None
        return Reply("entity", sibling.id, sibling.copy, await world.store.body(sibling.copy.body))

    async def _miss(self, address: Address) -> Reply:
        world, began, settings = self._world, self._world.clock.now, self._world.router.settings
        deadline = began + settings.ingress.render_wait
        asked, _ = await world.write(ask_for_render, address, DEVICE, began, deadline)
        if asked not in ("wait", "landed"):
            return Reply(asked, address.id)
        while world.clock.now < deadline:
            await world.clock.sleep(_POLL)
            hit = await world.store.hit(address, DEVICE)
            if hit and standing(hit[0], began, address.route, settings, hit[1]) in SERVABLE:
                return Reply("render", address.id, hit[0], hit[2])
        return Reply("late", address.id)
