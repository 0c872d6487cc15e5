import pytest
from support.rig import DAY, HOUR, MINUTE, Clock, Rig

from truepage.db import nodes
from truepage.db.store import Store
from truepage.invalidation import scopes


async def invalidate(rig, scope, **options):
    rig.wait(1)
    return await rig.write(scopes.add, rig.router, scope, "", **options)


async def stored(rig, *paths):
    rig.wait(1)
    await rig.revalidate(*paths)
    await rig.drain()


def routes(*labelled):
    return {"ingress": {"routes": [{"label": label, "pathPattern": pattern} for label, pattern in labelled]}}


async def test_an_undo_lifts_the_latest_or_the_one_that_it_names(rig):
    await stored(rig, "/old")
    first = await invalidate(rig, "all")
    await stored(rig, "/new")
    await invalidate(rig, "all")
    await rig.write(scopes.remove, "all")
    assert [await rig.standing(path) for path in ("/old", "/new")] == ["invalidated", "fresh"]
    third = await invalidate(rig, "all")
    assert (third.id, await rig.write(scopes.remove, "all", first.id)) == (3, first)
    assert await rig.write(scopes.remove, "all", first.id) is None
    assert await rig.standing("/new") == "invalidated"


async def test_only_the_last_ten_of_a_kind_are_kept(rig):
    strict = await invalidate(rig, "all")
    lenient = [await invalidate(rig, "all", verifiable=True) for _ in range(12)]
    assert await rig.write(scopes.in_force) == [strict, *lenient[2:]]


@pytest.mark.parametrize(
    ("scope", "withheld"), [("product", ["/p/1"]), ("sale", ["/p/sale/1"]), ("default", ["/about"])]
)
@pytest.mark.parametrize("afterwards", [[("renamed", "^/p/"), ("rest", "^/")], []])
async def test_renaming_or_removing_a_route_keeps_what_was_invalidated(rig, scope, withheld, afterwards):
    paths = ("/p/1", "/p/sale/1", "/about")
    rig.configure(**routes(("first", "^/")))
    await stored(rig, *paths)
    rig.configure(**routes(("sale", "^/p/sale/"), ("product", "^/p/")))
    await invalidate(rig, scope)
    rig.configure(**routes(*afterwards) if afterwards else routes(("other", "^/")))
    assert [path for path in paths if await rig.standing(path) == "invalidated"] == withheld


@pytest.mark.parametrize("restarted", [False, True])
async def test_a_clock_that_steps_back_stops_no_render_and_spares_no_copy(location, restarted):
    clock = Clock()
    async with Store.open(location, clock) as store, Store.open(location, clock) as second:
        rig = Rig(store, clock)
        await stored(rig, "/a")
        await rig.revalidate("/b")
        await rig.write(nodes.heartbeat, "node", ["render"], 1)
        began, rig = clock.now, Rig(second, clock) if restarted else rig
        rig.wait(-HOUR)
        assert await rig.drain() == ["/b"]
        await invalidate(rig, "all")
        assert [await rig.standing(path) for path in ("/a", "/b")] == ["invalidated"] * 2
        await stored(rig, "/a")
        assert await rig.standing("/a") == "fresh"
        times = [await one.read(_now) for one in (store, second)]
        assert began < times[0] == times[1] < began + MINUTE
        rig.wait(DAY)
        assert await store.read(_now) == clock.now, "the machine's clock has caught up"


async def _now(session):
    return session.now


@pytest.mark.parametrize("ahead", [365 * DAY, HOUR])
async def test_a_lastmod_in_the_future_does_not_swallow_the_next_real_one(rig, ahead):
    slip, real, renders = rig.clock.now + ahead, rig.clock.now + MINUTE, []
    for lastmod in (slip, slip, real, real):
        await rig.list("/a", lastmod=lastmod)
        rig.wait(1)
        renders.append(len(await rig.drain()))
        rig.wait(2 * HOUR)
    assert renders == [1, 0, 1, 0]
