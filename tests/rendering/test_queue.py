import asyncio

import pytest
from support.rig import DAY, DOWN, HOUR, MINUTE, SITE, html

from truepage.db import nodes
from truepage.invalidation import commands
from truepage.rendering import queue
from truepage.rendering.snapshot import LoadError, Snapshot


async def test_the_order_of_the_queue(rig):
    await rig.list("/popular", "/quiet")
    await rig.drain()
    await rig.served("/popular", times=9)
    await rig.served("/quiet")
    await rig.list("/listed")
    await rig.revalidate("/asked")
    await rig.changed("/quiet")
    rig.wait(1)
    await rig.changed("/popular")
    await rig.crawler_waits("/waited-for")
    assert await rig.drain() == ["/waited-for", "/popular", "/quiet", "/asked", "/listed"]


async def test_routine_work_goes_by_lateness_relative_to_the_interval_and_listed_first(rig):
    rig.configure(ingress={"routes": [{"label": "news", "pathPattern": "^/news", "interval": "1h"}]})
    await rig.revalidate("/news/unlisted")
    await rig.list("/daily")
    await rig.drain()
    rig.wait(28 * HOUR)
    await rig.list("/news/listed")
    rig.wait(HOUR)
    assert await rig.drain() == ["/news/listed", "/daily", "/news/unlisted"]


async def test_unknown_misses_give_way_to_wrong_pages_past_their_share(rig):
    await rig.changed("/wrong")
    await rig.crawler_waits("/invented")
    assert (await rig.claim(unknown_has_its_share=True)).address.path == "/wrong"
    assert (await rig.claim(unknown_has_its_share=True)).address.path == "/invented"


async def test_due_times_are_spread_and_never_late(rig):
    paths = [f"/{n}" for n in range(30)]
    await rig.list(*paths)
    await rig.drain()
    waits = [await rig.due_in(path) for path in paths]
    assert 0.9 * DAY <= min(waits) < max(waits) - HOUR < max(waits) <= DAY + 1


async def test_concurrent_claims_never_share_a_target(rig):
    await rig.list(*(f"/{n}" for n in range(40)))

    async def work(node):
        taken = []
        while (await rig.counts()).due:
            taken += filter(None, [await rig.claim(node)])
        return taken

    jobs = [job for taken in await asyncio.gather(*map(work, "abcd")) for job in taken]
    assert len(jobs) == len({job.address.id for job in jobs}) == (await rig.counts()).leased == 40


async def test_a_dead_workers_lease_runs_out_and_its_result_is_refused(rig):
    await rig.list("/a")
    lost = await rig.claim("dead")
    assert await rig.claim() is None
    rig.wait(2 * MINUTE + 1)
    assert (await rig.counts())[-2:] == (1, 0)
    assert await rig.render(html("<h1>Newer</h1>")) == "stored"
    assert await rig.land(lost, html("<h1>Older</h1>")) == "lease-lost"
    assert "Newer" in (await rig.page("/a")).copies["desktop"].claims.record


async def test_a_waiting_crawler_breaks_the_lease_of_a_node_that_is_gone(rig):
    await rig.list("/a")
    await rig.claim("dead")
    assert await rig.crawler_waits("/a") is None
    assert await rig.render() == "stored"


async def test_a_stopping_node_returns_only_its_own_leases(rig):
    await rig.list("/a", "/b")
    mine, _ = await rig.claim("mine"), await rig.claim("theirs")
    await rig.write(queue.return_leases, "mine")
    assert await rig.drain() == [mine.address.path]


@pytest.mark.parametrize("clock_moves", [1, 0, -30])
async def test_a_render_that_began_before_a_change_is_never_served(rig, clock_moves):
    await rig.list("/a")
    await rig.drain()
    await rig.revalidate("/a")
    early = await rig.claim()
    rig.wait(clock_moves)
    await rig.changed("/a")
    assert await rig.land(early, html()) == "superseded"
    assert await rig.standing("/a") == "wrong"
    rig.wait(-min(0, clock_moves))
    assert await rig.render() == "stored"
    assert await rig.standing("/a") == "fresh"


async def test_a_revalidation_during_a_render_is_served_meanwhile_and_rendered_again(rig):
    await rig.list("/a")
    early = await rig.claim()
    await rig.revalidate("/a")
    await rig.land(early, html())
    assert await rig.standing("/a") == "fresh"
    assert await rig.drain() == ["/a"]


async def test_a_scope_is_revalidated_behind_urgent_work(rig):
    rig.configure(ingress={"routes": [{"label": "product", "pathPattern": "^/p/"}]})
    await rig.list("/p/1", "/about")
    await rig.drain()
    assert await commands.revalidate_scope(rig.store, "product") == 1
    await rig.changed("/urgent")
    assert await rig.standing("/p/1") == "fresh"
    assert await rig.drain() == ["/urgent", "/p/1"]


async def test_failures_back_off_up_to_the_interval_and_keep_the_copy(rig):
    await rig.list("/a")
    await rig.drain()
    await rig.revalidate("/a")
    waits = []
    for _ in range(5):
        assert await rig.render(DOWN) == "http-error"
        assert await rig.crawler_waits("/a") == "back-off"
        waits.append(round(await rig.due_in("/a") / MINUTE))
        rig.wait(await rig.due_in("/a"))
    assert waits == [10, 40, 160, 640, 1440]
    assert await rig.standing("/a") == "stale"
    rig.wait(7 * DAY)
    assert await rig.standing("/a") == "too-old"


async def test_a_wrong_copy_stays_wrong_and_urgent_through_a_failure(rig):
    await rig.list("/a")
    await rig.drain()
    await rig.changed("/a")
    await rig.render(DOWN)
    assert (await rig.standing("/a"), await rig.claim()) == ("wrong", None)
    await rig.revalidate("/asked")
    rig.wait(11 * MINUTE)
    assert await rig.drain() == ["/a", "/asked"]


async def test_a_doubtful_render_is_served_and_tried_again(rig):
    await rig.list("/a")
    assert await rig.render(html(load_errors=(LoadError("outage", "/api answered 500"),), strained=True)) == "doubtful"
    assert (await rig.standing("/a"), await rig.due_in("/a")) == ("fresh", 10 * MINUTE)


async def test_a_stale_serve_moves_its_render_up_but_not_out_of_a_back_off(rig):
    await rig.revalidate("/stale")
    await rig.drain()
    rig.wait(2 * DAY)
    await rig.list("/listed")
    await rig.served("/stale", "stale")
    assert await rig.drain(DOWN) == ["/stale", "/listed"]
    await rig.served("/stale", "stale")
    assert await rig.claim() is None


async def test_a_discovered_url_is_rendered_again_only_once_asked_for(rig):
    await rig.crawler_waits("/a")
    await rig.drain()
    rig.wait(3 * DAY)
    assert (await rig.claim(), (await rig.counts()).due) == (None, 0)
    await rig.served("/a")
    rig.wait(1)
    assert await rig.drain() == ["/a"]


async def test_the_waiting_device_goes_first_and_each_lands_alone(rig):
    rig.configure(devices=["desktop", "mobile"])
    await rig.crawler_waits("/a", "mobile")
    await rig.render()
    await rig.render(DOWN)
    assert (await rig.standing("/a", "mobile"), await rig.standing("/a", "desktop")) == ("fresh", None)


async def test_a_pause_holds_work_that_still_counts_as_due(rig):
    await rig.list("/a")
    await rig.write(queue.set_paused, True)
    assert (await rig.claim(), (await rig.counts()).due, await rig.crawler_waits("/a")) == (None, 1, "paused")


async def test_too_many_waiting(rig):
    obstacles = [await rig.crawler_waits(f"/{n}") for n in range(65)]
    assert obstacles == [None] * 64 + ["too-many-waiting"]
    assert await rig.crawler_waits("/0") is None


async def renders_in(rig, seconds, snapshot=None):
    paths = []
    for _ in range(seconds * 2):
        paths += await rig.drain(snapshot)
        rig.wait(0.5)
    return paths


async def test_each_site_has_its_own_rate(rig):
    rig.configure(sites=[SITE, "https://blog.test"], render={"maxPerSecond": 2})
    await rig.list(*(f"{site}/{n}" for site in (SITE, "https://blog.test") for n in range(20)))
    paths = await renders_in(rig, 5)
    assert (len(paths), sum("blog" in path for path in paths)) == (20, 10)


async def test_the_rate_slows_on_503_and_recovers(rig):
    rig.configure(render={"maxPerSecond": 2})
    await rig.list(*(f"/{n}" for n in range(80)))
    assert len(await renders_in(rig, 10, Snapshot(503, None, throttled=True))) <= 6
    await renders_in(rig, 70)
    await rig.list(*(f"/more/{n}" for n in range(20)))
    assert len(await renders_in(rig, 5)) == 10


async def test_retry_after_is_one_pages_until_three_in_a_row_get_it_and_then_no_crawler_waits(rig):
    slow_down = Snapshot(429, None, throttled=True, retry_after=3000)
    for number, snapshot in enumerate([slow_down, slow_down, html(), slow_down, slow_down, slow_down]):
        rig.wait(1)
        await rig.list(f"/{number}")
        await rig.render(snapshot)
    assert await rig.due_in("/5") == 3000
    await rig.list("/next")
    rig.wait(1)
    assert (await rig.claim(), await rig.crawler_waits("/c")) == (None, "throttled")
    rig.wait(900)
    assert await rig.claim()


async def test_a_node_that_stops_beating_is_no_longer_counted(rig):
    await rig.write(nodes.heartbeat, "one", ["render"], 4)
    assert (await rig.write(queue.capacity, rig.router, SITE)).slots == {"one": 4}
    rig.wait(11)
    assert (await rig.write(queue.capacity, rig.router, SITE)).slots == {}


async def test_crawlers_that_wait_for_one_site_turn_none_away_from_another(rig):
    rig.configure(sites=[SITE, "https://hung.test"])
    turned_away = [await rig.crawler_waits(f"https://hung.test/{number}") for number in range(65)]
    assert (turned_away[-2:], await rig.crawler_waits("/a")) == ([None, "too-many-waiting"], None)
