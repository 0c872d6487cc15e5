"""A day of crawls and changes on a real app, passing in minutes, against npm's `prerender` with an expiring cache."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import aiohttp
import psutil

from benchmarks.harness.crawler import crawl
from benchmarks.harness.failure import check
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server
from benchmarks.tools import prerender, service
from benchmarks.workloads import day_settings, day_shop, shop_day
from benchmarks.workloads.day_plan import DAY, DEVICES, HOUR
from benchmarks.workloads.day_shop import Shop
from benchmarks.workloads.shop_day import DEPLOY_AT, END, Change, Crawl, ShopDay
from truepage.config.reading import merged

NEEDS = (*prerender.NEEDS, *day_shop.NEEDS)

_MOST_TRIES = 10
_COPIES = ("fresh", "stale", "render")


class Period(NamedTuple):
    cpu_seconds: float
    renders: int
    requests: int
    replies: Counter[str]


@dataclass
class Side:
    """One of the two servers, as the day meets it."""

    run: Run
    day: ShopDay
    factor: float
    shop: Shop
    server: Server
    port: int
    renders: Callable[[], Awaitable[int]]
    pages: dict[str, str] = field(default_factory=dict)
    """The latest right reply for each URL."""
    wrong: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._events = [*self.day.changes(), *self.day.crawls()]

    async def live_through(self, start: float, end: float, first_crawls: tuple[Crawl, ...] = ()) -> Period:
        events = [event for event in (*self._events, *first_crawls) if start <= event.at < end]
        before, replies, began = await self._meters(), Counter(), time.monotonic()
        async with asyncio.TaskGroup() as crawls:
            for event in sorted(events, key=lambda event: event.at):
                # The changes of one instant come with no pause, so that no reply has only some of them.
                if (early := began + (event.at - start) / self.factor - time.monotonic()) > 0:
                    await asyncio.sleep(early)
                if isinstance(event, Change):
                    event.apply(self.shop.catalogue)
                else:
                    crawls.create_task(self._crawl(event, replies))
            await asyncio.sleep(began + (end - start) / self.factor - time.monotonic())
        spent = await self._meters()
        spent.subtract(before)
        requests = {kind: spent[kind] for kind in self.shop.requests}
        self.run.say(
            f"{self.server.name}, hours {start // HOUR} to {end // HOUR}: {spent['renders']} renders, "
            f"{spent['cpu']:.1f} s of CPU with {spent['cpu'] - spent['own cpu']:.1f} s in the browser, "
            f"requests {requests}, replies {dict(replies)}"
        )
        return Period(spent["cpu"], spent["renders"], sum(requests.values()), replies)

    async def _meters(self) -> Counter[str]:
        meters = Counter(self.shop.requests, cpu=self.server.cpu_seconds(), renders=await self.renders())
        for process in self.server.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.exe() == self.server.processes()[0].exe():
                    meters["own cpu"] += sum(process.cpu_times()[:2])
        return meters

    async def _crawl(self, event: Crawl, replies: Counter[str]) -> None:
        """A value is right if it was so when the request was sent, or when the reply came."""
        url, when_sent = self.shop.site + event.path, shop_day.facts(self.shop.catalogue, event.path)
        try:
            answer = await crawl(self.run, self.port, url, event.device)
        except (aiohttp.ClientError, TimeoutError):
            replies["broken"] += 1
            return
        when_answered, (facts, is_new) = shop_day.facts(self.shop.catalogue, event.path), day_shop.shown(answer.text)
        if answer.status != 200 or facts.keys() != when_sent.keys():
            replies["unfinished copy" if answer.detail in _COPIES else "unfinished"] += 1
        elif wrong := [name for name, value in facts.items() if value not in (when_sent[name], when_answered[name])]:
            replies["wrong"] += 1
            self.wrong.append(f"{event.path} at hour {event.at / HOUR:.1f} ({answer.detail or 'cached'}): {wrong[0]}")
        else:
            replies["right" if is_new == self.shop.is_deployed else "old build"] += 1
            self.pages[url] = answer.text

    async def every_page(self) -> dict[str, str]:
        """On a busy machine, some of yesterday's crawlers have given up waiting."""
        for path in self.day.paths():
            replies = Counter()
            while self.shop.site + path not in self.pages:
                check(
                    replies.total() < _MOST_TRIES, f"{path} could not be warmed, as on a busy machine: {dict(replies)}"
                )
                await asyncio.sleep(replies.total())
                await self._crawl(Crawl(0, path, DEVICES[0]), replies)
        return dict(self.pages)

    async def day_and_deploy(self) -> tuple[Period, Period]:
        day = await self.live_through(0, DEPLOY_AT)
        self.shop.is_deployed = True
        return day, await self.live_through(DEPLOY_AT, END)


async def _truepage(run: Run, day: ShopDay, factor: float, shop: Shop) -> tuple[dict[str, str], Period, Period]:
    """It lives through yesterday too, which spreads its copies' ages. Returns those copies, and the two periods."""
    settings = merged(day_settings.compressed(shop.site, factor), {"render": {"allowPrivate": [shop.api]}})
    async with service.running(run, settings) as truepage:

        async def renders() -> int:
            return (await truepage.counter("renders_total", by="outcome")).total()

        side = Side(run, day, factor, shop, truepage.server, truepage.port, renders)
        first = tuple(Crawl(at, path, device) for path, at in day.rendered_at().items() for device in DEVICES)
        await side.live_through(-DAY, -DAY // 2, first)
        # So the daily sweep is next due at noon.
        await truepage.call("POST", "change-probe", {"kind": "sweep"})
        await side.live_through(-DAY // 2, 0, first)
        await truepage.call("POST", "sitemaps", {"url": shop.site + day_shop.SITEMAP, "wait": True})
        warm = await side.every_page()
        check(not side.wrong, f"before any change, these replies were wrong: {side.wrong[:5]}")
        periods = await side.day_and_deploy()
        run.say(f"truepage's wrong serves: {'; '.join(side.wrong)}")
        for name, by in (("renders_total", "outcome"), ("renders_saved_total", "reason"), ("audits_total", "of")):
            run.say(f"truepage_{name}, with yesterday's: {dict(await truepage.counter(name, by))}")
    for fault in ("unfinished copy", "broken"):
        check(not any(one.replies[fault] for one in periods), f"some of truepage's replies counted as: {fault}")
    return warm, *periods


async def _prerender(
    run: Run, day: ShopDay, factor: float, shop: Shop, warm: dict[str, str]
) -> tuple[str, Period, Period]:
    async def renders() -> int:
        return shop.requests["documents"]

    shop.go_back_to(day.catalogue(at=0))
    entries = [
        prerender.Cached(shop.site + path, warm[shop.site + path], (DAY + at) / factor)
        for path, at in day.rendered_at().items()
    ]
    async with prerender.running(run, cache=prerender.Cache(DAY / factor, entries)) as baseline:
        side = Side(run, day, factor, shop, baseline.server, baseline.port, renders)
        return baseline.server.name, *await side.day_and_deploy()


async def measure(run: Run) -> list[Row]:
    """The day is seeded, so there is one run and no rounds."""
    products, seconds = run.size(full=(240, 180), quick=(24, 30))
    day, factor = ShopDay(products), DAY / seconds
    run.allow(3 * seconds)
    async with day_shop.serving(run, day.catalogue(), day.paths()) as shop:
        warm, *ours = await _truepage(run, day, factor, shop)
        baseline, *theirs = await _prerender(run, day, factor, shop, warm)
    changes, pages = day.visible_changes(), len(day.paths())
    run.say(f"{pages} pages had {changes} visible changes")

    def row(period: int, name: str, unit: str, of: Callable[[Period], float], target: Target | None = None) -> Row:
        return Row(name, unit, [of(ours[period])], baseline, [of(theirs[period])], target)

    in_day, after_deploy = partial(row, 0), partial(row, 1)
    return [
        in_day("A real day: CPU", "s", lambda one: one.cpu_seconds, Target("at most", 0.1)),
        in_day("A real day: wrong serves", "in the day", lambda one: one.replies["wrong"], Target("under", 1)),
        in_day("A real day: renders", "per visible change", lambda one: one.renders / changes),
        in_day("A real day: origin requests", "in the day", lambda one: one.requests),
        in_day("A real day: whole pages", "% of replies", _whole),
        after_deploy("A real deploy: CPU", "s in 6 hours", lambda one: one.cpu_seconds),
        after_deploy("A real deploy: renders", "per page", lambda one: one.renders / pages),
        after_deploy("A real deploy: the old build", "serves in 6 hours", lambda one: one.replies["old build"]),
    ]


def _whole(period: Period) -> float:
    return 100 * (1 - (period.replies["unfinished"] + period.replies["broken"]) / period.replies.total())
