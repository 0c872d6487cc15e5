"""A crawler need not wait out a page's back-off once the site has recovered, and can't hurry one that hasn't."""

import pytest
from support.articles import DOWN as OUTAGE
from support.articles import article, publish
from support.rig import DOWN, HOUR, MINUTE, html

from truepage.model.findings import Outdated
from truepage.rendering.snapshot import LoadError, NoSnapshot, RefusedRequest, Snapshot

PAGE = "/a/1"


async def outdate(session, rig):
    session.apply(await session.page(rig.address(PAGE)), Outdated())


def without_its_data(status):
    kind = "refusal" if status == 403 else "outage"
    return html("", load_errors=(LoadError(kind, f"answered {status}", 1, refused=RefusedRequest(status, "/api")),))


async def first_try_after(rig):
    """Returns the seconds until a crawler that asks every 10 of them may wait for a render."""
    seconds = 0
    while await rig.crawler_waits(PAGE):
        rig.wait(10)
        seconds += 10
    return seconds


@pytest.mark.parametrize("copy", ["none", "wrong", "outdated"])
async def test_a_crawler_gets_the_page_soon_after_a_recovery(rig, copy):
    await (rig.list(PAGE) if copy == "none" else publish(rig, 3))
    if copy != "none":
        await (rig.changed(PAGE) if copy == "wrong" else rig.write(outdate, rig))
    assert await rig.render(DOWN) == "http-error"
    assert await first_try_after(rig) == 30
    assert (await rig.render(article()), await rig.standing(PAGE)) == ("stored", "fresh")


async def test_early_tries_that_fail_leave_the_back_off_as_it_was(rig):
    await rig.list(PAGE)
    for wait, pause in ((10 * MINUTE, 30), (40 * MINUTE, 120)):
        await rig.render(DOWN)
        for tries in range(1, 4):
            assert await first_try_after(rig) == pause
            await rig.render(DOWN)
            assert await rig.due_in(PAGE) == pytest.approx(wait - tries * pause, abs=1)
        rig.wait(await rig.due_in(PAGE))


async def test_they_do_not_wear_down_an_outdated_copys_defence_against_a_partial_page(rig):
    await publish(rig, 3)
    await rig.write(outdate, rig)
    partial, outcomes = article(paragraphs=5, load_errors=(OUTAGE,)), []
    for _ in range(2):
        for _ in range(3):
            outcomes.append(await rig.render(partial))
            await first_try_after(rig)
        outcomes.append(await rig.render(partial))
        rig.wait(HOUR)
    assert [*outcomes, await rig.render(partial)] == ["incomplete"] * 8 + ["doubtful"]


@pytest.mark.parametrize(
    ("failure", "took", "pause"),
    [
        (NoSnapshot("unreachable", "It refused.", "route"), 0, 30),
        (NoSnapshot("timeout", "It hung."), 20, 200),
        (Snapshot(503, None, retry_after=90), 0, 90),
        (without_its_data(500), 0, 30),
        (without_its_data(429), 0, 600),
        (without_its_data(403), 0, 600),
        (Snapshot(403, None, declared=True), 0, 600),
        (Snapshot(429, None), 0, 600),
        (Snapshot(403, None), 0, 600),
        (NoSnapshot("crash", "It died."), 0, 600),
        (NoSnapshot("too-large", "It is."), 0, 600),
    ],
)
async def test_the_pause_before_an_early_try(rig, failure, took, pause):
    await rig.list(PAGE)
    job = await rig.claim()
    rig.wait(took)
    await rig.land(job, failure)
    assert await first_try_after(rig) == pytest.approx(pause, abs=10)


async def test_early_tries_leave_half_of_the_renderers_to_other_pages(rig):
    paths = "/a", "/b", "/c"
    await rig.list(*paths)
    await rig.drain(DOWN)
    rig.wait(MINUTE)
    assert [await rig.crawler_waits(path) for path in paths] == [None, None, "back-off"]


async def test_early_tries_of_pages_that_still_say_503_do_not_close_the_site(rig):
    paths, unavailable = ("/a", "/b", "/c"), Snapshot(503, None, throttled=True, retry_after=120)
    await rig.list(*paths)
    for _ in paths:
        await rig.render(unavailable)
        rig.wait(10)
    rig.wait(3 * MINUTE)
    for path in paths:
        assert await rig.crawler_waits(path) is None
        await rig.render(unavailable)
        rig.wait(10)
    await rig.list("/healthy")
    assert await rig.drain() == ["/healthy"]
