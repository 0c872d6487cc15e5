import pytest
from support.rig import DAY, GONE, HOUR, MINUTE, NOINDEX, canonical, html, redirect

from truepage.rendering import waiting
from truepage.rendering.snapshot import Snapshot


@pytest.mark.parametrize(
    ("snapshot", "reason"),
    [
        (NOINDEX, "noindex"),
        (GONE, "http-gone"),
        (canonical("/b"), "canonical-mismatch"),
        (redirect("/b", 302), "redirect"),
    ],
)
async def test_suppression_removes_the_copy_until_a_good_render(rig, snapshot, reason):
    await rig.revalidate("/a")
    await rig.drain()
    await rig.revalidate("/a")
    assert await rig.render(snapshot) == reason
    assert ((await rig.page("/a")).target.suppressed, await rig.standing("/a")) == (reason, None)
    assert (await rig.counts()).targets == 1
    await rig.revalidate("/a")
    await rig.drain()
    assert ((await rig.page("/a")).target.suppressed, await rig.standing("/a")) == (None, "fresh")


async def test_a_target_is_suppressed_only_when_every_device_says_so(rig):
    rig.configure(devices=["desktop", "mobile"])
    await rig.revalidate("/a")
    await rig.render(NOINDEX)
    await rig.render()
    assert ((await rig.counts()).suppressed, await rig.standing("/a", "mobile")) == (0, "fresh")
    await rig.revalidate("/a")
    await rig.drain(NOINDEX)
    assert (await rig.counts()).suppressed == 1


async def test_a_brief_copy_lasts_four_times_longer_each_time_up_to_an_hour(rig):
    lasted = []
    for _ in range(5):
        await rig.crawler_waits("/a")
        await rig.render(GONE)
        copy = (await rig.page("/a")).copies["desktop"]
        assert (copy.status, await rig.standing("/a")) == (404, "brief")
        lasted.append(round((copy.expires_at - rig.clock.now) / MINUTE))
        rig.clock.now = copy.expires_at
        assert await rig.standing("/a") == "expired"
    assert lasted == [10, 40, 60, 60, 60]


async def test_a_listed_target_is_looked_at_again_on_the_back_off(rig):
    await rig.list("/a")
    await rig.render(NOINDEX)
    assert await rig.due_in("/a") == 10 * MINUTE
    rig.wait(10 * MINUTE)
    await rig.render(NOINDEX)
    assert await rig.due_in("/a") == 40 * MINUTE


@pytest.mark.parametrize(("later", "targets"), [(GONE, 0), (html(), 1)])
async def test_an_unlisted_target_is_deleted_if_still_suppressed_after_a_week(rig, later, targets):
    rig.configure(devices=["desktop", "mobile"])
    await rig.crawler_waits("/a")
    await rig.drain(GONE)
    rig.wait(7 * DAY - 1)
    assert await rig.claim() is None
    rig.wait(1)
    await rig.drain(later)
    assert (await rig.counts()).targets == targets


async def test_another_encoding_of_a_document_in_rotation_is_a_variant(rig):
    await rig.revalidate("/men%27s")
    assert await rig.render(canonical("/men's")) == "stored"
    await rig.list("/men's")
    await rig.drain(canonical("/men's"))
    await rig.revalidate("/men%27s")
    assert await rig.render(canonical("/men's")) == "canonical-variant"


async def test_listing_overrules_a_canonical_verdict_at_once(rig):
    await rig.revalidate("/a")
    await rig.render(canonical("/b"))
    await rig.list("/a")
    assert await rig.render(canonical("/b")) == "stored"


@pytest.mark.parametrize(
    ("snapshot", "then"), [(redirect("/b"), ["/b"]), (redirect("/b", 302), []), (redirect("https://other.test/b"), [])]
)
async def test_a_permanent_redirects_destination_on_a_site_becomes_a_target(rig, snapshot, then):
    await rig.list("/a")
    await rig.render(snapshot)
    assert await rig.drain() == then


async def test_what_is_not_html_leaves_no_target(rig):
    await rig.crawler_waits("/feed.xml")
    assert await rig.render(Snapshot(200, None)) == "not-html"
    counts = await rig.counts()
    assert (counts.targets, counts.copies, (await rig.page("/feed.xml")).copies["desktop"].body) == (0, 0, None)


async def test_an_error_that_the_page_declares_reaches_the_crawler_but_replaces_no_copy(rig):
    forbidden = html("<h1>Members only</h1>", status=403, declared=True)
    await rig.crawler_waits("/new")
    await rig.render(forbidden)
    assert ((await rig.page("/new")).copies["desktop"].status, await rig.standing("/new")) == (403, "brief")
    await rig.list("/old")
    await rig.drain()
    await rig.crawler_waits("/old")
    await rig.render(forbidden)
    assert (await rig.page("/old")).copies["desktop"].status == 200


@pytest.mark.parametrize(("declared", "reopened"), [(False, [True, False, True]), (True, [False] * 3)])
async def test_a_proxied_200_reopens_the_origins_404_once_in_six_hours(rig, declared, reopened):
    async def found_alive(session):
        session.put(waiting.found_alive(await session.page(rig.address("/a")), "desktop", session.now))

    gone = html(status=404, declared=declared)
    await rig.revalidate("/a")
    await rig.render(gone)
    rendered = []
    for wait in (1, 5 * HOUR, HOUR):
        rig.wait(wait)
        await rig.write(found_alive)
        rendered.append(bool(await rig.drain(gone)))
    assert rendered == reopened
