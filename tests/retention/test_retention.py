import asyncio

from support.rig import DAY, GONE, HOUR, SITE, html

from truepage.admin import history
from truepage.db import rate_limits
from truepage.invalidation import scopes
from truepage.retention import cleanup
from truepage.retention.collector import Collector
from truepage.sitemaps import storage as sitemap_storage


async def tend(rig):
    collector = Collector(rig.store, lambda: rig.router)
    await collector.refit()
    await collector.collect()


async def test_a_budget_is_exact_and_renews_with_the_hour(rig):
    for _ in range(2):
        granted = await asyncio.gather(*(rig.write(rate_limits.spend_budget, "discovery", 7) for _ in range(20)))
        assert sum(granted) == 7
        rig.wait(HOUR)
    assert not await rig.write(rate_limits.spend_budget, "discovery", 0)


async def test_the_least_recently_asked_for_discovered_urls_go(rig):
    rig.configure(discovery={"maxTargets": 2})
    await rig.list("/listed")
    for path in ("/first", "/second", "/third"):
        await rig.crawler_waits(path)
    await rig.drain()
    await rig.served("/first")
    await tend(rig)
    assert [await rig.standing(path) for path in ("/listed", "/first", "/second", "/third")] == [
        "fresh",
        "fresh",
        None,
        "fresh",
    ]


async def test_brief_copies_keep_to_their_bytes_and_expire(rig):
    rig.configure(discovery={"maxBytes": 1000})
    for path in ("/first", "/second", "/third"):
        await rig.served("/first", "brief")
        await rig.crawler_waits(path)
        await rig.render(GONE)
        rig.wait(1)
    assert [await rig.standing(path) for path in ("/first", "/second", "/third")] == ["brief", None, "brief"]
    rig.wait(HOUR)
    await tend(rig)
    counts = await rig.counts()
    assert (counts.expiring, counts.expiring_bytes) == (0, 0)


async def test_a_mistaken_edit_of_sites_loses_nothing(rig):
    await rig.list("/a")
    await rig.drain()
    rig.configure(sites=["https://typo.test"])
    await tend(rig)
    rig.wait(2 * DAY)
    await tend(rig)
    assert ((await rig.counts()).orphaned, (await rig.counts()).due) == (1, 0)
    rig.configure()
    await tend(rig)
    assert (await rig.standing("/a"), await rig.drain()) == ("stale", ["/a"])


async def test_rows_orphaned_by_a_key_rule_are_collected(rig):
    await rig.list("/a?size=1", "/b")
    await rig.drain()
    rig.configure(ingress={"routes": [{"label": "bare", "pathPattern": "^/", "queryParams": []}]})
    await tend(rig)
    rig.wait(7 * DAY + 1)
    await tend(rig)
    counts = await rig.counts()
    assert (counts.targets, counts.copies, (await rig.page("/b")).target.route) == (1, 1, "bare")


async def test_a_shorter_interval_and_a_new_device_apply_to_stored_targets(rig):
    await rig.list("/a")
    await rig.drain()
    rig.configure(page={"interval": "1h"}, devices=["desktop", "mobile"])
    await tend(rig)
    assert (await rig.claim()).lease.device == "mobile"
    assert await rig.due_in("/a") <= HOUR


async def test_old_events_go(rig):
    await rig.revalidate("/a")
    rig.wait(cleanup.HISTORY_KEPT_FOR + 1)
    await rig.changed("/a")
    await tend(rig)
    events = await rig.write(history.events, [rig.address("/a").id], rig.clock.now + 1, 9)
    assert [event["kind"] for event in events] == ["trigger"]


async def test_an_invalidation_refuses_its_scope_until_a_later_render_or_its_undo(rig):
    rig.configure(ingress={"routes": [{"label": "product", "pathPattern": "^/p/"}]})
    await rig.list("/p/1", "/p/2", "/about")
    await rig.drain()
    await rig.revalidate("/p/2")
    rig.wait(1)
    early = await rig.claim()
    assert await rig.write(scopes.copies_in, "product") == 2
    await rig.write(scopes.add, rig.router, "product", "a new template")
    await rig.land(early, html())
    assert [await rig.standing(path) for path in ("/p/1", "/p/2", "/about")] == ["invalidated", "invalidated", "fresh"]
    rig.wait(1)
    await rig.revalidate("/p/2")
    await rig.drain()
    assert await rig.standing("/p/2") == "fresh"
    rig.configure(ingress={"routes": [{"label": "renamed", "pathPattern": "^/p/"}]})
    assert await rig.standing("/p/1") == "invalidated"
    await rig.write(scopes.remove, "product")
    assert await rig.standing("/p/1") == "fresh"


async def test_only_a_newer_lastmod_files_a_url(rig):
    await rig.list("/a", lastmod=1000)
    await rig.drain()
    for lastmod, filed in [(1000, []), (None, []), (2000, ["/a"]), (2000, [])]:
        rig.wait(1)
        await rig.list("/a", lastmod=lastmod)
        assert await rig.drain() == filed


async def test_a_target_is_listed_while_any_sitemap_lists_it(rig):
    await rig.list("/both", "/one", "/stays")
    await rig.list("/both", sitemap="/other.xml")
    rig.wait(1)
    await rig.list("/stays")
    await rig.write(sitemap_storage.unlist_lapsed, f"{SITE}/sitemap.xml", rig.clock.now)
    assert [(await rig.page(path)).target.listed for path in ("/both", "/one", "/stays")] == [True, False, True]
