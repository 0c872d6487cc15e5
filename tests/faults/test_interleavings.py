"""Something happens while other work is waiting. What that work knew before must not undo it."""

import asyncio
from types import SimpleNamespace

import pytest
from support.api_shop import ApiShop
from support.rig import HOUR, SITE

from truepage.checking.inputs import due_check
from truepage.checking.inputs.checker import InputChecker
from truepage.checking.render_check import store_before
from truepage.db.database import StoreUnavailable
from truepage.rendering.worker import Worker
from truepage.retention.collector import Collector
from truepage.serving import access_counts, miss
from truepage.serving.access_counts import AccessCounter
from truepage.serving.discovery import Discoverer, admit
from truepage.serving.miss import Misses
from truepage.sitemaps import storage as sitemap_storage
from truepage.sitemaps.watcher import Sitemaps

pytestmark = pytest.mark.parametrize("location", ["sqlite"], indirect=True)
SITEMAP = f"{SITE}/sitemap.xml"


@pytest.fixture(autouse=True)
def time_for_the_store(monkeypatch):
    monkeypatch.setattr(miss, "_STORE_PATIENCE", 60)


def after_call(monkeypatch, owner, name, meanwhile, *, number=1):
    """Runs `meanwhile` once that call of a method has done its work, and before its caller goes on."""
    method, calls = getattr(owner, name), []

    async def interrupted(*arguments, **options):
        calls.append(name)
        is_its_turn, result = len(calls) == number, await method(*arguments, **options)
        if is_its_turn:
            await meanwhile()
        return result

    monkeypatch.setattr(owner, name, interrupted)


async def outage():
    raise StoreUnavailable("it is down")


def request_for(rig, path):
    return SimpleNamespace(router=rig.router, address=rig.address(path), device="desktop", bot="googlebot")


async def test_a_revalidation_during_the_render_check_outdates_that_renders_scripts(watched):
    rig = await watched()
    await rig.revalidate(path := rig.products[1].path)
    job = await rig.claim()
    rig.wait(1)
    revalidated_at = rig.clock.now
    await rig.revalidate(path)
    job = await rig.write(store_before, rig.router, job, rig.look(job.address))
    assert job.lease.at >= job.scripts_outdated_at >= revalidated_at


async def test_so_does_one_during_the_check_of_a_page_that_has_come_due(rig, monkeypatch):
    monkeypatch.setattr(due_check, "AUDITS_OF_SKIPPED", 0)
    rig.configure(changeProbe={"ratePerSecond": 1e6})
    checker = InputChecker(rig.store, shop := ApiShop(2, rig))
    await rig.list("/p/1")
    await Worker(rig.store, lambda: rig.router, shop, None, "node", lambda: 1, checker).render(
        rig.router, await rig.claim()
    )
    rig.wait(await rig.due_in("/p/1") + 1)
    after_call(monkeypatch, checker, "check", lambda: rig.revalidate("/p/1"))
    job = await due_check.unless_confirmed(rig.store, checker, rig.router, await rig.claim())
    assert job.scripts_outdated_at == pytest.approx(job.lease.at, abs=0.1)


@pytest.mark.parametrize("during_read", [1, 2])
async def test_a_crawler_that_comes_after_a_withdrawal_does_not_share_an_earlier_result(rig, monkeypatch, during_read):
    await rig.list("/a")
    await rig.drain()
    misses, later = Misses(rig.store, Discoverer(rig.store)), asyncio.Future()

    async def withdraw_and_ask():
        await rig.changed("/a")
        later.set_result(asyncio.create_task(misses.render(request_for(rig, "/a"))))
        await asyncio.sleep(0)

    after_call(monkeypatch, rig.store, "hit", withdraw_and_ask, number=during_read)
    await misses.render(request_for(rig, "/a"))
    assert await later.result() == "no-renderer"


async def test_a_refusal_in_an_hours_last_moment_does_not_close_the_next_hour(rig, monkeypatch):
    async def next_hour():
        rig.wait(HOUR)

    rig.configure(discovery={"maxPerHour": 1})
    await rig.write(admit, rig.router, rig.address("/a"), at_once=False)
    discoverer = Discoverer(rig.store)
    after_call(monkeypatch, rig.store, "write", next_hour)
    assert await Misses(rig.store, discoverer).render(request_for(rig, "/b")) == "discovery-limit"
    assert await discoverer.turned_away(rig.router, rig.address("/c")) is None


async def test_counts_that_are_being_written_at_a_stop_are_all_written(rig, monkeypatch):
    monkeypatch.setattr(access_counts, "_EVERY", 0)
    monkeypatch.setattr(access_counts, "_PER_TRANSACTION", 1)
    await rig.list(*(paths := ("/a", "/b", "/c")))
    counter = AccessCounter(rig.store, lambda: rig.router)
    for path in paths:
        counter.add(request_for(rig, path), rig.address(path).id, None, "origin")

    async def stop():
        running.cancel()

    after_call(monkeypatch, rig.store, "write", stop)
    await asyncio.wait([running := asyncio.create_task(counter.run())])
    await counter.finish()
    assert [(await rig.page(path)).target.crawls for path in paths] == [1, 1, 1]


async def known_sitemaps(rig):
    return [(one.url, one.configured) for one in await rig.store.read(sitemap_storage.known)]


async def test_a_sitemap_that_is_configured_while_it_is_being_forgotten_stays(rig, monkeypatch):
    async def configure():
        rig.configure(sitemaps=[SITEMAP])
        await sitemaps._follow_the_settings()

    sitemaps = Sitemaps(rig.store, lambda: rig.router, None)
    await rig.write(sitemap_storage.add_due, SITEMAP)
    after_call(monkeypatch, sitemaps, "_unlist", configure)
    await sitemaps.forget(SITEMAP)
    assert await known_sitemaps(rig) == [(SITEMAP, True)]


async def test_going_back_on_a_half_applied_change_brings_the_sitemap_back(rig, monkeypatch):
    rig.configure(sitemaps=[SITEMAP])
    await (sitemaps := Sitemaps(rig.store, lambda: rig.router, None))._follow_the_settings()
    rig.configure()
    after_call(monkeypatch, sitemaps, "forget", outage)
    with pytest.raises(StoreUnavailable):
        await sitemaps._follow_the_settings()
    rig.configure(sitemaps=[SITEMAP])
    await sitemaps._follow_the_settings()
    assert await known_sitemaps(rig) == [(SITEMAP, True)]


@pytest.mark.parametrize("restarts", [False, True])
async def test_going_back_on_a_half_applied_change_brings_the_pages_back(rig, monkeypatch, restarts):
    await rig.list("/a")
    await (collector := Collector(rig.store, lambda: rig.router)).refit()
    rig.configure(sites=["https://other.test"])
    after_call(monkeypatch, rig.store, "rewrite_targets", outage)
    with pytest.raises(StoreUnavailable):
        await collector.refit()
    rig.configure()
    await (Collector(rig.store, lambda: rig.router) if restarts else collector).refit()
    assert (await rig.page("/a")).target.orphaned_at is None
