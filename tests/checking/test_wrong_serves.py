"""The figure "served while wrong" is never below what crawlers really got of the copies that were found."""

import asyncio
import gzip
from collections import Counter
from unittest import mock

import pytest
from support.api_shop import without_counters
from support.input_histories import InputHistory
from support.rig import GONE, HOUR, canonical, html
from support.true_histories import DEVICES, TrueHistory

from truepage.db import wrong_serves
from truepage.db.database import StoreUnavailable
from truepage.invalidation import scopes
from truepage.metrics import instruments
from truepage.metrics.declared import DRY_RUN_PROBES, PROBES, SERVED_WRONG_SECONDS, WRONG_FIELDS, WRONG_SERVES
from truepage.model.freshness import RENDERED
from truepage.retention import cleanup
from truepage.serving.access_counts import AccessCounter


class Request:
    bot = "googlebot"

    def __init__(self, device="desktop"):
        self.device = device


@pytest.fixture(autouse=True)
def no_counts():
    list(instruments.drain())


@pytest.fixture(params=["few serves", "a flood"])
def either_load(request, monkeypatch):
    if request.param == "a flood":
        monkeypatch.setattr(wrong_serves, "_FLOOD_OF_COPIES", 1)


def by_detector():
    totals = Counter()
    for (detector, _), serves in WRONG_SERVES.values.items():
        totals[detector] += serves
    return +totals


class Audited:
    """Crawlers come all the time, and their serves are counted late. The truth says which serves were wrong."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.counter = AccessCounter(self.store, lambda: self.router)
        self.given, self.wrong_so_far, self.wrong_and_found = 0, Counter(), 0

    async def crawlers_come(self):
        """A copy that the truth has come back to was never found, so its wrong serves are forgotten."""
        for path in self.watched_paths():
            for device in DEVICES:
                hit = await self.store.hit(self.address(path), device)
                is_served = await self.standing(path, device) in RENDERED
                shown = hit and hit.gzipped and self.shown(gzip.decompress(hit.gzipped).decode())
                for key in [key for key in self.wrong_so_far if key[:2] == (path, device)]:
                    if (200, key[2]) == self.truth(path, device):
                        del self.wrong_so_far[key]
                    elif shown != key[2]:
                        self.wrong_and_found += self.wrong_so_far.pop(key)
                for _ in range(self.chance.choice([0, 1, 3]) if is_served else 0):
                    self.counter.add(Request(device), self.address(path).id, hit.copy, "fresh")
                    self.given += 1
                    self.wrong_so_far[path, device, shown] += (200, shown) != self.truth(path, device)
        if (lot := self.chance.random()) < 0.5:
            with mock.patch.object(wrong_serves, "_FLOOD_OF_COPIES", 1 if lot < 0.25 else 1000):
                await self.counter.flush()

    async def webhook(self):
        await self.changed(self.chance.choice(self.watched_paths()))

    async def check_the_bound(self, troubles):
        await self.begin()
        for _ in range(25):
            await self.run_one(troubles)
            await self.crawlers_come()
            self.wait(1)
        await self.come_to_rest()
        await self.crawlers_come()
        await self.counter.flush()
        assert 0 < self.wrong_and_found <= by_detector().total() <= self.given, self.story


class WithARule(Audited, TrueHistory):
    def watched_paths(self):
        return self.paths[:1]

    def shown(self, text):
        return text

    def truth(self, path, _):
        return self.shop.truth(path)

    async def run_one(self, troubles):
        self.troubles = troubles
        await self.run(2)


class WithInputs(Audited, InputHistory):
    def watched_paths(self):
        return ["/p/1"]

    def shown(self, text):
        return without_counters(text)

    def truth(self, path, device):
        return self.shop.truth(path, device)

    async def run_one(self, troubles):
        await self.run(2, troubles)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize("seed", [0])
async def test_the_bound_holds_for_a_shop_with_a_rule(rig, seed):
    troubles = ("webhook", "dry_sweep", "invalidate", "edit_settings", "deletion")
    await WithARule(rig.store, rig.clock, seed, troubles).check_the_bound(troubles)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize("seed", [5])
async def test_the_bound_holds_for_a_shop_with_inputs(rig, seed):
    troubles = ("webhook", "new_banner", "deploy", "sale_that_ends", "deletion", "failing_api")
    await WithInputs(rig.store, rig.clock, seed).check_the_bound(troubles)


async def test_each_way_of_finding_counts_each_serve_once(rig, either_load):
    ways = {
        "render": lambda: rig.revalidate("/a"),
        "webhook": lambda: rig.changed("/a"),
        "sitemap": lambda: rig.list("/a", lastmod=rig.clock.now),
        "operator": lambda: rig.write(scopes.add, rig.router, "all", ""),
        "canary": lambda: rig.write(scopes.add, rig.router, "all", "", verifiable=True, source="canary"),
    }
    await rig.list("/a")
    await rig.drain()
    for name, find in ways.items():
        rig.wait(HOUR)
        copy = (await rig.page("/a")).copies["desktop"]
        await rig.served("/a", times=400)
        await find()
        rig.wait(1)
        await rig.revalidate("/a")
        rig.wait(1)
        await rig.drain(html(f"<h1>Kettle, found by {name}</h1>", f"<title>{name}</title>"))
        await rig.served("/a", "entity", times=7, copy=copy)
    assert by_detector() == dict.fromkeys(ways, 407)
    assert WRONG_FIELDS.values == {("title",): 4, ("h1",): 4, ("unknown",): 1}


async def test_a_render_that_gives_the_same_page_finds_nothing_but_one_that_has_gone_does(rig, either_load):
    await rig.list("/a")
    for snapshot in (html(), html(), GONE, GONE):
        await rig.revalidate("/a")
        rig.wait(1)
        await rig.render(snapshot)
        rig.wait(HOUR)
        if snapshot is not GONE:
            await rig.served("/a", times=5)
        rig.wait(1)
    assert dict(WRONG_SERVES.values) == {("render", "status"): 5}


@pytest.mark.parametrize("has_expired", [False, True])
async def test_the_serves_of_another_spelling_count_for_the_page(rig, has_expired, either_load):
    await rig.list("/a")
    await rig.drain(canonical("/a"))
    await rig.crawler_waits("/a-by-another-name")
    await rig.render(canonical("/a"))
    await rig.served("/a-by-another-name", "brief", times=9)
    rig.wait(HOUR * has_expired + 1)
    await rig.write(cleanup.drop_expired)
    await rig.changed("/a")
    rig.wait(HOUR)
    await rig.write(cleanup.drop_expired)
    await rig.drain(html("<h1>Another kettle</h1>"))
    await rig.changed("/a")
    assert by_detector() == {"webhook": 9}


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
async def test_serves_of_another_spelling_that_a_node_is_writing_just_then_are_counted(rig, either_load):
    await rig.list("/a")
    await rig.drain(canonical("/a"))
    await rig.crawler_waits("/a-by-another-name")
    await rig.render(canonical("/a"))
    page, has_written = await rig.page("/a-by-another-name"), asyncio.Event()
    served = wrong_serves.Served(page.id, "desktop", page.copies["desktop"].read_at, 0, rig.clock.now, 9)
    rig.wait(1)

    async def write_slowly(session):
        await wrong_serves.note(session, [served])
        has_written.set()
        # It commits only once the webhook's transaction is waiting for it.
        while not await session.sql._connection.fetchval("SELECT count(*) FROM pg_locks WHERE NOT granted"):
            pass

    async def find_wrong():
        await has_written.wait()
        await rig.changed("/a")

    await asyncio.gather(rig.write(write_slowly), find_wrong())
    assert by_detector() == {"webhook": 9}


async def test_dry_runs_are_told_apart_and_count_no_serve_twice(watched):
    rig = await watched()
    path = rig.products[1].path
    rig.products[1].price, rig.products[1].blurb = 12, "Now with a whistle"
    for dry_run in (True, True, False):
        await rig.served(path, times=10)
        await rig.sweep(dry_run=dry_run)
    copies = sum(n for labels, n in SERVED_WRONG_SECONDS.values.items() if labels[-1] != "sum")
    assert (by_detector(), copies, len(WRONG_FIELDS.values)) == ({"sweep": 30}, 1, 2)
    assert (PROBES.values["pdp", "changed"], DRY_RUN_PROBES.values["pdp", "changed"]) == (3, 2)


async def test_serves_that_the_store_refused_are_counted_later(rig, monkeypatch):
    async def refuse(_):
        raise StoreUnavailable("down")

    await rig.list("/a")
    await rig.drain()
    counter, page = AccessCounter(rig.store, lambda: rig.router), await rig.page("/a")
    counter.add(Request(), page.id, page.copies["desktop"], "fresh")
    with monkeypatch.context() as patch:
        patch.setattr(rig.store, "write", refuse)
        await counter.flush()
    await rig.changed("/a")
    await counter.flush()
    assert by_detector() == {"webhook": 1}
