"""Pages that nobody wants any more stop costing renders, and go."""

import math

import pytest
from support.rig import DAY, SITE

from truepage.invalidation import commands
from truepage.retention.collector import Collector
from truepage.sitemaps import storage as sitemap_storage


async def left_its_sitemap(rig):
    await rig.list("/a")
    await rig.write(sitemap_storage.unlist_lapsed, f"{SITE}/sitemap.xml", math.inf)


async def came_by_webhook(rig):
    await rig.changed("/a")


async def was_revalidated(rig):
    await rig.revalidate("/a")


async def is_listed(rig):
    await rig.list("/a")


@pytest.mark.parametrize(
    ("source", "crawled", "renders"),
    [
        (left_its_sitemap, False, 8),
        (came_by_webhook, False, 8),
        (was_revalidated, False, 8),
        (left_its_sitemap, True, 20),
        (is_listed, False, 20),
    ],
)
async def test_an_unlisted_page_that_nobody_asks_for_is_deleted_after_max_age(rig, source, crawled, renders):
    await source(rig)
    made = 0
    for day in range(20):
        made += len(await rig.drain())
        if crawled and day % 5 == 0:
            await rig.served("/a")
        rig.wait(DAY)
    assert (made, (await rig.counts()).targets) == (renders, renders == 20)


async def test_a_discovered_page_goes_a_month_after_its_last_crawl(rig):
    await rig.crawler_waits("/a")
    await rig.drain()
    for days, targets in ((29, 1), (2, 0)):
        rig.wait(days * DAY)
        await Collector(rig.store, lambda: rig.router).collect()
        assert (await rig.counts()).targets == targets


async def test_an_operator_can_delete_a_page(rig):
    await rig.list("/a", "/b")
    await rig.drain()
    await rig.write(commands.forget, rig.router, [rig.address("/a")])
    assert ((await rig.counts()).copies, await rig.standing("/a")) == (1, None)


@pytest.mark.parametrize("wrong_first", [False, True])
async def test_a_removed_devices_copy_never_counts_as_wrong(rig, wrong_first):
    rig.configure(devices=["desktop", "mobile"])
    await rig.list("/a")
    await rig.drain()
    if wrong_first:
        await rig.changed("/a")
    rig.configure(devices=["desktop"])
    await Collector(rig.store, lambda: rig.router).refit()
    assert ("mobile" in (await rig.page("/a")).copies) is not wrong_first
    await rig.changed("/a")
    await rig.drain()
    assert (await rig.counts()).wrong == 0
