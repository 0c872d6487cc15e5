import asyncio

import pytest
from support.rig import SITE, html

from truepage.invalidation import clears
from truepage.invalidation.clears import ClearRunner
from truepage.invalidation.url_pattern import UrlPattern
from truepage.serving.origin_cache import storage as origin_cache_storage
from truepage.serving.plan import Facts, next_step


@pytest.mark.parametrize(
    ("query", "path", "matches"),
    [
        ("%", "/", True),
        (f"{SITE}/p/%", "/p/1?x=1", True),
        (f"{SITE}/p/%", "/q/p/1", False),
        ("%/a%2fb%", "/a%2Fb", True),
        ("%/a%2Fb%", "/a/b", False),
        ("%/café", "/caf%C3%A9", True),
        ("%/a_c", "/abc", False),
        ("%/xy%yz", "/xyz", False),
        ("%x" * 200 + "y", "/" + "x" * 2000, False),
    ],
)
def test_patterns(query, path, matches):
    assert UrlPattern(query).matches(SITE + path) is matches


async def finish(rig, clear):
    while clear:
        clear = await clears.advance(rig.store, clear)


async def test_a_walk_of_many_batches_takes_every_match_and_files_it(rig, monkeypatch):
    monkeypatch.setattr(clears, "_SCANNED", 5)
    monkeypatch.setattr(clears, "BATCH", 2)
    rig.configure(devices=["desktop", "mobile"])
    taken = [f"/p/{number}" for number in range(9)]
    await rig.list(*taken, "/other")
    await rig.drain()
    rig.wait(1)
    clear = await rig.write(clears.begin, "%/p/%")
    assert await rig.write(clears.begin, "%") is None
    await finish(rig, clear)
    assert [(await rig.page(path)).copies for path in taken] == [{}] * 9
    assert await rig.standing("/other") == "fresh"
    assert await clears.running(rig.store.look_up) is None
    assert set(await rig.drain()) == set(taken)


async def test_a_render_under_way_is_void_and_a_later_one_stays(rig):
    await rig.list("/p")
    job = await rig.claim()
    rig.wait(1)
    clear = await rig.write(clears.begin, "%")
    assert await rig.land(job, html()) == "superseded"
    rig.wait(1)
    await rig.render()
    await finish(rig, clear)
    assert await rig.standing("/p") == "fresh"


async def test_a_copy_with_no_target_is_cleared(rig):
    rig.configure(ingress={"routes": [{"label": "c", "pathPattern": "^/c", "onMiss": "origin", "rawCache": True}]})
    address = rig.address("/c")
    copy, gzipped = origin_cache_storage.prepare(rig.router, address, 200, "", b"<h1>Kettles</h1>", None, rig.clock.now)
    await rig.write(origin_cache_storage.keep, rig.router, address, "desktop", copy, gzipped)
    assert await rig.standing("/c") == "raw"
    await finish(rig, await rig.write(clears.begin, "%"))
    assert await rig.standing("/c") == "wrong"


async def test_another_process_withholds_the_copies_and_finishes_an_abandoned_walk(rig):
    await rig.list("/asked", "/unasked")
    await rig.drain()
    rig.wait(1)
    await rig.write(clears.begin, "%")
    other = ClearRunner(rig.store)
    await other.look()
    facts = Facts(rig.router, rig.address("/asked"), done=("look-up",), now=rig.clock.now, clear=other.running)
    facts.hit = await rig.store.hit(facts.address, "desktop")
    assert next_step(facts) == "clear"
    await other.one(facts.address, other.running[0])
    assert (await rig.standing("/asked"), await rig.standing("/unasked")) == (None, "fresh")
    rig.wait(60)
    chore = asyncio.create_task(other.run())
    async with asyncio.timeout(60):
        while other.running:
            await asyncio.sleep(0.01)
    chore.cancel()
    assert await rig.standing("/unasked") is None
