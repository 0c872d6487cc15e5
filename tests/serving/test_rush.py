"""When more crawlers wait than can be rendered for, the renders go to those that they can still help."""

from types import SimpleNamespace

import pytest

from truepage.db import nodes
from truepage.model.findings import Outdated
from truepage.rendering import queue
from truepage.serving.discovery import Discoverer
from truepage.serving.miss import Misses, ask_for_render


async def ask(rig, path, began):
    await rig.write(nodes.heartbeat, "node", ["render"], 1)
    return await rig.write(ask_for_render, rig.router, rig.address(path), "desktop", began, began + 10)


async def claim(rig, last_took):
    took = {rig.address("/").site: last_took}
    while isinstance(job := await rig.write(queue.claim, rig.router, "node", last_took=took), queue.Idle):
        rig.wait(0.001)
    return job.address.path


@pytest.mark.parametrize("waited, last_took, first", [(8, 1, "/old"), (9, 1, "/new"), (6, 3, "/new"), (4, 60, "/old")])
async def test_a_render_that_would_end_after_its_crawler_has_left_goes_behind(rig, waited, last_took, first):
    await ask(rig, "/old", began := rig.clock.now)
    rig.wait(waited)
    await ask(rig, "/new", rig.clock.now)
    assert await claim(rig, last_took) == first
    # The crawler asks again until it leaves, which must not bring its page back to the front.
    assert await ask(rig, "/old", began) == "wait"
    assert (await rig.page("/old")).job("desktop").waiting == (first == "/old")
    assert {first, await claim(rig, last_took)} == {"/old", "/new"}


async def test_a_long_wait_for_a_check_shortens_the_wait_for_a_render(rig):
    await rig.write(nodes.heartbeat, "node", ["render"], 1)
    misses = Misses(rig.store, Discoverer(rig.store))
    request = SimpleNamespace(router=rig.router, address=rig.address("/a"), device="desktop")
    assert await misses.render(request, waited=14.3) == "late"
    # The render is asked for all the same.
    while not (await rig.page("/a")).target:
        pass
    rig.wait(10)
    assert await misses.render(request) == "late"


@pytest.mark.parametrize("delay, answer", [(2, "wait"), (3, "too-many-waiting")])
async def test_a_crawler_that_can_have_an_outdated_copy_gives_way_in_a_slow_line(rig, delay, answer):
    await rig.list("/outdated", "/wrong")
    await rig.drain()
    await rig.changed("/wrong")

    async def outdate(session):
        session.apply(await session.page(rig.address("/outdated")), Outdated())

    await rig.write(outdate)
    rig.wait(1)
    for n in range(10):
        await ask(rig, f"/{n}", rig.clock.now)
    rig.wait(delay)
    assert [await ask(rig, path, rig.clock.now) for path in ("/outdated", "/wrong")] == [answer, "wait"]


async def test_the_delay_can_be_read_without_a_lock(rig):
    await ask(rig, "/a", rig.clock.now)
    rig.wait(4)
    capacity = await rig.store.read(lambda session: queue.capacity(session, rig.router, rig.address("/").site))
    assert capacity.delay == 4
