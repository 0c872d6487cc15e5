"""Hits while a change to an input that 2 million pages share is carried to them, against the same with 20,000."""

import asyncio
import contextlib
import json
import time
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import NamedTuple

import apsw
from aiohttp import web

from benchmarks.harness import hardware, origin
from benchmarks.harness.crawler import crawl
from benchmarks.harness.failure import check
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.tools import service, wrk
from benchmarks.tools.service import Service
from benchmarks.workloads import stores
from benchmarks.workloads.catalogue import MENU, MENU_PATH, SHELL, Catalogue, menu_reply
from truepage.model import urls

NEEDS = wrk.NEEDS

_SETTINGS = {
    # No renderer runs, so an outdated copy is served as `stale` instead of being waited for.
    "ingress": {"routes": [{"label": "product", "pathPattern": "^/product/", "onMiss": "origin"}]},
    # A sample of one finds the change, and is too small to start a sweep.
    "changeProbe": {"canary": {"interval": None, "size": 1}},
}
_NEW_MENU = ("Sale", *MENU[1:])
_POPULAR = 1000
_CHECKED = 50
_WARMING_SECONDS = 2
_LOOK_EVERY = 0.1
_IS_LISTED = "IN (SELECT value FROM json_each(?))"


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
    database: apsw.Connection
    popular: list[int]
    peak_megabytes: float = 0

    async def measure(self, seconds: int) -> Outcome:
        await self._verify_popular("fresh")
        await self._load(_WARMING_SECONDS)
        record = await self.truepage.call("POST", "change-probe", {"kind": "canary", "wait": True})
        check(record["probed"] == 1 and not record["unchanged"], f"the canary did not find the change: {record}")
        began, watching = time.time(), asyncio.create_task(self._watch())
        try:
            load = await self._load(seconds, until=watching)
            ended, is_complete = time.time(), watching.done()
            if is_complete:
                watching.result()
        finally:
            watching.cancel()
        reached = self._count_outdated(ended, is_complete=is_complete)
        self.run.say(f"reached {reached:,} of {self.catalogue.count:,} pages in {ended - began:.1f} s")
        return Outcome(load.p99_ms, self.peak_megabytes, reached / (ended - began), await self._popular_at() - began)

    async def _load(self, seconds: int, until: asyncio.Future[None] | None = None) -> wrk.Load:
        asked, core = self.catalogue.urls(self.popular), hardware.two_cores().load
        return await wrk.load(self.run, self.truepage.port, asked, seconds, core, until)

    async def _watch(self) -> None:
        """Returns once the change has reached every page."""
        while self.database.execute("SELECT count(*) FROM inputs WHERE spread_at IS NOT NULL").get:
            self.peak_megabytes = max(self.peak_megabytes, self.truepage.server.anonymous_megabytes())
            await asyncio.sleep(_LOOK_EVERY)

    def _count_outdated(self, by: float, *, is_complete: bool) -> int:
        query = "SELECT count(*) FILTER (WHERE outdated_at <= ?), count(wrong_at) FROM copies"
        outdated, wrong = self.database.execute(query, [by]).get
        check(not wrong, f"a change that every page shows made {wrong} copies wrong, and not just outdated")
        check(outdated == self.catalogue.count or not is_complete, f"the change reached only {outdated} pages")
        return outdated

    async def _popular_at(self) -> float:
        """Returns when the last of the most crawled pages became outdated."""
        query = f"SELECT count(outdated_at), max(outdated_at) FROM copies WHERE url_id {_IS_LISTED}"
        outdated, last_at = self.database.execute(query, [_ids(self.catalogue, self.popular)]).get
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
    return json.dumps([urls.digest(url) for url in catalogue.urls(numbers)])


@contextlib.asynccontextmanager
async def _site_with_a_new_menu(asked: Counter[str]) -> AsyncIterator[str]:
    async def document(_: web.Request) -> web.Response:
        asked["document"] += 1
        return web.Response(text=SHELL, content_type="text/html")

    async def menu(_: web.Request) -> web.Response:
        asked["menu"] += 1
        return web.json_response(text=menu_reply(_NEW_MENU))

    async with origin.serving([web.get("/product/{path:.*}", document), web.get(MENU_PATH, menu)]) as site:
        yield site


async def _outcome(run: Run, count: int) -> Outcome:
    asked: Counter[str] = Counter()
    async with _site_with_a_new_menu(asked) as site:
        catalogue = Catalogue(site, count, full_pages=False)
        settings, popular = await stores.filled(run, catalogue, _SETTINGS), catalogue.sample(_POPULAR)
        with contextlib.closing(apsw.Connection(str(stores.file_of(settings)))) as database:
            database.execute(f"UPDATE targets SET crawls = 100 WHERE id {_IS_LISTED}", [_ids(catalogue, popular)])
            async with service.running(run, settings, hardware.two_cores().server, role="serve,watch") as truepage:
                spreading = Spreading(run, truepage, catalogue, database, popular)
                outcome = await spreading.measure(seconds=run.size(full=30, quick=10))
    # A value that has changed is asked for again, to tell it from noise.
    check(asked["document"] == 1 and asked["menu"] <= 3, f"one change made truepage ask the site for {dict(asked)}")
    return outcome


async def measure(run: Run) -> list[Row]:
    """A page stays outdated until it is rendered, so each store takes one change, and there are no rounds."""
    counts = run.size(full=(2_000_000, 20_000), quick=(50_000, 5000))
    large, small = [await _outcome(run, count) for count in counts]
    figures = (
        ("hits' p99", "ms", Target("at most", 2)),
        ("anonymous memory", "MB", Target("at most", 1.2)),
        ("pages reached", "a second", None),
        ("time to reach the most crawled", "s", None),
    )
    return [
        Row(f"An input of {counts[0]:,} pages changes: {name}", unit, [ours], f"of {counts[1]:,}", [theirs], target)
        for (name, unit, target), ours, theirs in zip(figures, large, small, strict=True)
    ]
