import random
from types import SimpleNamespace

from truepage.admin import timeline
from truepage.model.copy import CheckStatus
from truepage.node.recorder import Recorder
from truepage.serving import access_counts
from truepage.serving.access_counts import AccessCounter


async def test_under_a_flood_the_timeline_samples_and_says_so_while_crawls_stay_whole(rig):
    paths, tally = [f"/{n}" for n in range(1000)], AccessCounter(rig.store, lambda: rig.router)
    await rig.list(*paths)
    for path in paths:
        tally.add(SimpleNamespace(device="desktop", bot="googlebot"), rig.address(path).id, None, "origin")
    await tally.flush()
    await Recorder(rig.store).record()
    pages = await rig.store.read(lambda session: session.pages([*map(rig.address, paths)]))
    assert ((await rig.counts()).serves, {page.target.crawls for page in pages}) == (400, {1})
    assert (await rig.write(timeline.of, rig.address("/0"), rig.clock.now + 1)).sampled


def test_in_a_greater_flood_seldom_crawled_pages_are_counted_right_on_average():
    random.seed(1)
    thinned = access_counts._thinned({str(n): 1 for n in range(32_000)} | {"busy": 500, "stale": 1}, {"stale"})
    assert (thinned["busy"], thinned["stale"], len(thinned) < 2200, 30_000 < sum(thinned.values()) < 35_000) == (
        500,
        1,
        True,
        True,
    )


async def test_a_crawler_that_waited_is_counted_but_does_not_ask_for_the_next_render(rig):
    await rig.list("/a")
    await rig.drain()
    await rig.served("/a", "render")
    target = (await rig.page("/a")).target
    assert (target.crawls, target.asked_at) == (1, 0)


async def test_crawlers_that_waited_and_ones_that_did_not_are_counted_in_one_batch(rig):
    await rig.list("/a", "/b", "/c")
    counter, crawler = AccessCounter(rig.store, lambda: rig.router), SimpleNamespace(device="desktop", bot="googlebot")
    for path, detail in [("/a", "late"), ("/b", "late"), ("/b", "origin"), ("/b", "origin"), ("/c", "origin")]:
        counter.add(crawler, rig.address(path).id, None, detail)
    await counter.flush()
    targets = [(await rig.page(path)).target for path in ("/a", "/b", "/c")]
    assert [(target.crawls, target.asked_at > 0) for target in targets] == [(1, False), (3, True), (1, True)]


async def test_a_hit_carries_the_copys_serves_and_its_last_full_check(rig):
    async def check(session):
        page = await session.page(rig.address("/a"))
        session.put(page.with_check("desktop", CheckStatus(7, fully_checked_at=5)))

    await rig.list("/a")
    await rig.drain()
    await rig.served("/a", times=3)
    await rig.store.write(check)
    copy = (await rig.store.hit(rig.address("/a"), "desktop")).copy
    assert (copy.tally.serves, copy.check.fully_checked_at) == (3, 5)
    assert (await rig.page("/a")).copies["desktop"].check == copy.check
