"""A change to the menu that all of a store's pages show, carried to them while hits go on."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import apsw
import asyncpg
from aiohttp import web

from benchmarks.harness import hardware, origin
from benchmarks.harness.crawler import crawl
from benchmarks.harness.failure import check
from benchmarks.harness.origin import Unasked
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.tools import service, wrk
from benchmarks.tools.service import Service
from benchmarks.workloads import stores
from benchmarks.workloads.catalogue import MENU, MENU_PATH, SHELL, Catalogue, menu_reply
from truepage.model import urls

NEEDS = wrk.NEEDS

SETTINGS = {
    # No renderer runs, so an outdated copy is served as `stale` instead of being waited for.
    "ingress": {"routes": [{"label": "product", "pathPattern": "^/product/", "onMiss": "origin"}]},
    # A sample of one finds the change, and is too small to start a sweep.
    "changeProbe": {"canary": {"interval": None, "size": 1}},
}
_NEW_MENU = ("Sale", *MENU[1:])
_POPULAR = 1000
_POPULAR_CRAWLS = 100_000
_CHECKED = 50
_WARMING_SECONDS = 2
_MOST_SECONDS = 180
_LOOK_EVERY = 0.1

Query = Callable[[str], Awaitable[list[Any]]]


class Outcome(NamedTuple):
    p99_ms: float
    peak_megabytes: float
    pages_a_second: float
    seconds_to_popular: float


@dataclass
class Spreading:
    """One change of the menu, on one store."""

    run: Run
    truepage: Service
    catalogue: Catalogue
    query: Query
    popular: list[int]
    peak_megabytes: float = 0

    async def measure(self, seconds: int) -> Outcome:
        await self._verify_popular("fresh")
        await self._load(_WARMING_SECONDS)
        record = await self.truepage.call("POST", "change-probe", {"kind": "canary", "wait": True})
        check(record["probed"] == 1 and not record["unchanged"], f"the canary did not find the change: {record}")
        began, watching = time.time(), asyncio.create_task(self._watch(seconds))
        try:
            load = await self._load(_MOST_SECONDS, until=watching)
            ended, is_complete = time.time(), watching.done() and watching.result()
        finally:
            watching.cancel()
        reached = await self._count_outdated(ended, is_complete=is_complete)
        self.run.say(f"reached {reached:,} of {self.catalogue.count:,} pages in {ended - began:.1f} s")
        return Outcome(load.p99_ms, self.peak_megabytes, reached / (ended - began), await self._popular_at() - began)

    async def _load(self, seconds: int, until: asyncio.Future[Any] | None = None) -> wrk.Load:
        asked, core = self.catalogue.urls(self.popular), hardware.two_cores().load
        return await wrk.load(self.run, self.truepage.port, asked, seconds, core, until)

    async def _watch(self, seconds: int) -> bool:
        """Returns whether the change has reached every page. It stops short only after the popular ones."""
        enough_at = time.monotonic() + seconds
        while await self.query("SELECT 1 FROM inputs WHERE spread_at IS NOT NULL"):
            self.peak_megabytes = max(self.peak_megabytes, self.truepage.server.anonymous_megabytes())
            if time.monotonic() > enough_at:
                if (await self._popular_outdated())[0] == len(self.popular):
                    return False
                enough_at += 1
            await asyncio.sleep(_LOOK_EVERY)
        return True

    async def _count_outdated(self, by: float, *, is_complete: bool) -> int:
        query = f"SELECT count(*) FILTER (WHERE outdated_at <= {by}), count(wrong_at) FROM copies"
        [(outdated, wrong)] = await self.query(query)
        check(not wrong, f"a change that every page shows made {wrong} copies wrong, and not just outdated")
        check(outdated == self.catalogue.count or not is_complete, f"the change reached only {outdated} pages")
        return outdated

    async def _popular_outdated(self) -> tuple[int, float]:
        """Returns how many of the most crawled pages are outdated, and when the last became so."""
        listed = _ids(self.catalogue, self.popular)
        query = f"SELECT count(outdated_at), max(outdated_at) FROM copies WHERE url_id IN ({listed})"
        return tuple((await self.query(query))[0])

    async def _popular_at(self) -> float:
        outdated, last_at = await self._popular_outdated()
        check(outdated == len(self.popular), f"only {outdated} of the most crawled pages were reached in time")
        await self._verify_popular("stale")
        served = await self.truepage.counter("serves_total", by="detail")
        check(set(served) <= {"fresh", "stale"}, f"not every request was a hit: {dict(served)}")
        return last_at

    async def _verify_popular(self, detail: str) -> None:
        for number in self.popular[:_CHECKED]:
            answer = await crawl(self.run, self.truepage.port, url := self.catalogue.url(number))
            check((answer.status, answer.detail) == (200, detail), f"{url} was not `{detail}`: {answer.headers}")
            check(answer.text == self.catalogue.page(number), f"{url} was answered with the wrong body")


def _ids(catalogue: Catalogue, numbers: list[int]) -> str:
    return ", ".join(f"'{urls.digest(url)}'" for url in catalogue.urls(numbers))


@contextlib.asynccontextmanager
async def site() -> AsyncIterator[Unasked]:
    """Its menu differs from the stored one. It notes every request."""
    requests: list[str] = []

    async def answer(request: web.Request) -> web.Response:
        requests.append(request.path)
        if request.path == MENU_PATH:
            return web.json_response(text=menu_reply(_NEW_MENU))
        return web.Response(text=SHELL, content_type="text/html")

    async with origin.serving([web.route("*", "/{path:.*}", answer)]) as address:
        yield Unasked(address, requests)


@contextlib.asynccontextmanager
async def _connected(settings: dict[str, Any]) -> AsyncIterator[Query]:
    if settings["store"].startswith("postgresql:"):
        postgres = await asyncpg.connect(settings["store"])
        try:
            yield postgres.fetch
        finally:
            postgres.terminate()
        return
    with contextlib.closing(apsw.Connection(str(stores.file_of(settings)))) as sqlite:

        async def query(sql: str) -> list[Any]:
            return sqlite.execute(sql).fetchall()

        yield query


async def outcome(run: Run, site: Unasked, catalogue: Catalogue, settings: dict[str, Any]) -> Outcome:
    """A page stays outdated until it is rendered, so a store takes one change. It must be filled with `SETTINGS`."""
    popular = catalogue.sample(_POPULAR)
    async with _connected(settings) as query:
        await query(f"UPDATE targets SET crawls = {_POPULAR_CRAWLS} WHERE id IN ({_ids(catalogue, popular)})")
        async with service.running(run, settings, hardware.two_cores().server, role="serve,watch") as truepage:
            spreading = Spreading(run, truepage, catalogue, query, popular)
            found = await spreading.measure(seconds=run.size(full=30, quick=10))
    menus = site.requests.count(MENU_PATH)
    # A value that has changed is asked for again, to tell it from noise.
    check(len(site.requests) - menus == 1 and menus <= 3, f"one change made truepage ask for {site.requests[:10]}")
    site.requests.clear()
    return found


def rows(counts: Sequence[int], large: Outcome, small: Outcome, where: str = "") -> list[Row]:
    figures = (
        ("hits' p99", "ms", Target("at most", 2)),
        ("anonymous memory", "MB", Target("at most", 1.2)),
        ("pages reached", "a second", None),
        ("time to reach the most crawled", "s", None),
    )
    title = f"An input of {counts[0]:,} pages changes{where}"
    return [
        Row(f"{title}: {name}", unit, [ours], f"of {counts[1]:,}", [theirs], target)
        for (name, unit, target), ours, theirs in zip(figures, large, small, strict=True)
    ]
