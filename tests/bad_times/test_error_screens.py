"""An error never replaces a good copy, and a page that really shrinks is stored in the end."""

from dataclasses import replace

import pytest
from support.articles import BLOCKED, DOWN, FAILED, LOGGED, REFUSED, THROWN, article, publish, work_off
from support.rig import DAY, GONE, HOUR, MINUTE, SITE, html
from support.troubled_shop import framed

from truepage.invalidation import scopes
from truepage.model.findings import Outdated
from truepage.rendering.snapshot import Snapshot

PAGE = "/a/1"
SHORT = article(paragraphs=1)
LONG_WALL = "<h1>Checking your browser</h1>" + "<p>This site is protected, and needs to see who you are.</p>" * 6
LOSSES = {
    "an error boundary inside the menu": (framed("<p>Das hat nicht geklappt.</p>"), "stored"),
    "a bot wall as long as the page": (framed(LONG_WALL), "stored"),
    "over half of its own text": (SHORT, "stored"),
    "noindex with nothing left": (html("<h1>One moment</h1>", '<meta name="robots" content="noindex">'), "noindex"),
    "no HTML": (Snapshot(200, None), "not-html"),
}


async def again(rig, snapshot, after=0):
    rig.wait(after + 1)
    await rig.revalidate(PAGE)
    rig.wait(1)
    return await rig.render(snapshot)


async def body(rig):
    return (await rig.page(PAGE)).copies["desktop"].body


@pytest.mark.parametrize("name", LOSSES)
async def test_a_loss_is_believed_only_at_a_second_sight_after_retry_after(rig, name):
    snapshot, believed = LOSSES[name]
    await publish(rig, 3)
    good = await body(rig)
    assert [await again(rig, snapshot) for _ in range(3)] == ["unconfirmed"] * 3
    assert (await body(rig), await rig.standing(PAGE)) == (good, "fresh")
    assert 9 * MINUTE < await rig.due_in(PAGE) <= 10 * MINUTE
    rig.wait(await rig.due_in(PAGE))
    assert await rig.render(snapshot) == believed.replace("stored", "doubtful")


async def test_the_canonical_and_the_product_count_too(rig):
    canonical = f'<link rel="canonical" href="{PAGE}">'
    product = '<script type="application/ld+json">{"@type": "Product", "name": "Urn", "offers": {"price": 1}}</script>'
    await again(rig, article(head=canonical + product))
    for head, lost in ((canonical, "its product"), (product, "its canonical")):
        assert await again(rig, article(head=head)) == "unconfirmed"
        assert lost in (await rig.page(PAGE)).job("desktop").error


@pytest.mark.parametrize(
    "edited",
    [
        article(paragraphs=4),
        replace(article(), html=article().html.replace("<h1>Article 1", "<h1>A new title")),
        replace(article(), html=article().html.replace("boiling water quietly", "something else entirely")),
        replace(article(), html=article().html.replace("department", "aisle")),
        article(load_errors=(THROWN,)),
    ],
    ids=["a little shorter", "a new heading", "new text", "a new menu", "a harmless exception"],
)
async def test_an_ordinary_edit_is_stored_at_once(rig, edited):
    await publish(rig, 3)
    assert await again(rig, edited) == "stored"


async def test_a_good_render_in_between_starts_the_wait_again(rig):
    await publish(rig, 3)
    outcomes = [await again(rig, snapshot, HOUR) for snapshot in (SHORT, article(), SHORT, Snapshot(200, None))]
    assert outcomes == ["unconfirmed", "stored", "unconfirmed", "unconfirmed"]


@pytest.mark.parametrize("trouble", [FAILED, REFUSED, THROWN, LOGGED, BLOCKED], ids=lambda trouble: trouble.kind)
@pytest.mark.parametrize("usual", [False, True])
async def test_a_trouble_keeps_a_loss_from_being_believed_unless_the_good_render_had_it(rig, trouble, usual):
    await again(rig, article(load_errors=(trouble,) * usual))
    outcomes = [await again(rig, html("<h1>Hoppla</h1>", load_errors=(trouble,)), HOUR) for _ in range(2)]
    assert outcomes == (["unconfirmed", "doubtful"] if usual else ["incomplete"] * 2)


@pytest.mark.parametrize("trouble", [FAILED, DOWN], ids=lambda trouble: trouble.kind)
async def test_a_page_that_lacks_a_part_in_an_outage_replaces_no_good_copy_until_the_outage_has_lasted(rig, trouble):
    await publish(rig, 3)
    outcomes = [await again(rig, article(paragraphs=5, load_errors=(trouble,)), HOUR) for _ in range(5)]
    assert outcomes == ["incomplete"] * 4 + ["doubtful"]


async def test_nor_does_one_with_a_longer_message_in_place_of_the_part(rig):
    await publish(rig, 3)
    html = article().html.replace("quietly.", "which we can't show you now. Try later.", 1)
    assert await again(rig, replace(article(load_errors=(DOWN,)), html=html)) == "incomplete"
    assert await again(rig, replace(article(), html=html)) == "stored"


async def test_a_page_that_has_grown_beside_a_failing_request_is_stored_at_the_third_try(rig):
    await publish(rig, 3)
    outcomes = [await again(rig, article(paragraphs=9, load_errors=(DOWN,)), HOUR) for _ in range(3)]
    assert outcomes == ["incomplete", "incomplete", "doubtful"]


async def test_a_page_that_lacks_a_part_is_better_than_an_invalidated_copy(rig):
    await publish(rig, 3)
    rig.wait(1)
    await rig.write(scopes.add, rig.router, "all", "")
    assert await again(rig, article(paragraphs=5, load_errors=(DOWN,))) == "doubtful"


async def test_a_page_that_lacks_a_part_replaces_an_outdated_copy_at_the_third_try(rig):
    async def outdate(session):
        session.apply(await session.page(rig.address(PAGE)), Outdated())

    await publish(rig, 3)
    await rig.store.write(outdate)
    outcomes = [await again(rig, article(paragraphs=5, load_errors=(DOWN,)), HOUR) for _ in range(3)]
    assert outcomes == ["incomplete", "incomplete", "doubtful"]


async def test_a_page_that_lacks_a_part_is_better_than_a_wrong_copy(rig):
    await publish(rig, 3)
    await rig.changed(PAGE)
    rig.wait(1)
    assert await rig.render(article(paragraphs=5, load_errors=(DOWN,))) == "doubtful"


async def test_a_page_is_compared_only_with_a_copy_that_is_young_enough_to_serve(rig):
    await publish(rig, 3)
    assert await again(rig, article(paragraphs=1, load_errors=(THROWN,)), 6 * DAY) == "incomplete"
    assert await again(rig, article(paragraphs=1, load_errors=(THROWN,)), DAY) == "stored"


async def test_a_404_in_between_does_not_let_an_error_screen_in(rig):
    await publish(rig, 3)
    assert [await again(rig, snapshot) for snapshot in (GONE, framed(LONG_WALL))] == ["http-gone", "unconfirmed"]
    assert await again(rig, article()) == "stored"


@pytest.mark.parametrize(
    ("snapshot", "outcome"),
    [
        (framed("<p>Chargement…</p>", load_errors=(FAILED,)), "incomplete"),
        (framed("<h1>Something went wrong</h1>", load_errors=(FAILED,)), "incomplete"),
        (framed("<h1>Hoppla</h1>", load_errors=(FAILED,), subject_failed=True), "incomplete"),
        (framed("<h1>Hoppla</h1>", load_errors=(FAILED,)), "doubtful"),
        (framed("<h1>Hoppla</h1>", load_errors=(REFUSED,)), "doubtful"),
        (framed("", load_errors=(BLOCKED,)), "incomplete"),
        (framed("<p>Open from nine to five, on every day but Sunday.</p>", load_errors=(BLOCKED,)), "doubtful"),
        (framed("<h1>Down for maintenance</h1>"), "doubtful"),
        (framed("<h1>Wartungsarbeiten</h1><p>Wir sind gleich wieder da.</p>"), "doubtful"),
        (framed("<h1>Ведутся технические работы</h1>"), "doubtful"),
        (framed("<h1>ただいまメンテナンス中です</h1>"), "doubtful"),
        (framed("<h1>Unsere Erwartung</h1>"), "stored"),
        (framed("<h1>Wartungsvertrag</h1><p>Wir prüfen Ihre Heizung einmal im Jahr.</p>"), "stored"),
        (framed("<h1>Wartungsarbeiten am Dach</h1><p>Rufen Sie uns an.</p>", load_errors=(BLOCKED,)), "doubtful"),
        (framed(""), "doubtful"),
        (article(9, load_errors=(FAILED,)), "doubtful"),
        (article(9, load_errors=(REFUSED, THROWN, BLOCKED)), "stored"),
        (framed("<h1>Contact</h1>"), "stored"),
    ],
)
async def test_with_no_old_copy_a_page_is_judged_without_the_sites_menu(rig, snapshot, outcome):
    await publish(rig, 3)
    await rig.list("/new")
    assert await rig.render(snapshot) == outcome
    assert (await rig.due_in("/new") == 10 * MINUTE) is (outcome != "stored")


async def test_a_page_in_doubt_is_rendered_on_the_back_off_until_its_trouble_is_the_usual_one(rig):
    await publish(rig, 3)
    waits, outcome = [], await again(rig, article(load_errors=(FAILED,)))
    while outcome == "doubtful":
        waits.append(round(await rig.due_in(PAGE) / MINUTE))
        rig.wait(await rig.due_in(PAGE))
        job = await rig.claim()
        while job.address.path != PAGE:
            await rig.land(job, article(int(job.address.path[-1])))
            job = await rig.claim()
        outcome = await rig.land(job, article(load_errors=(FAILED,)))
    assert (waits, outcome) == ([10, 40, 160, 640], "stored")


async def test_the_real_page_replaces_a_screen_that_was_stored_in_doubt_at_once(rig):
    await again(rig, html("<h1>Down for maintenance</h1>"))
    assert await again(rig, html("<p>Kettles, with no heading.</p>" * 3)) == "stored"


async def test_a_page_that_was_said_to_have_changed_and_came_back_the_same_is_rendered_once_more(rig):
    await publish(rig, 1)
    await rig.changed(PAGE)
    assert (await work_off(rig, lambda _: article()), round(await rig.due_in(PAGE) / MINUTE)) == (["stored"], 10)
    rig.wait(10 * MINUTE)
    assert (await work_off(rig, lambda _: article()), await rig.due_in(PAGE) > 20 * HOUR) == (["stored"], True)


async def test_a_brief_copy_and_the_back_off_grow_only_after_they_have_run_out(rig):
    await rig.list(PAGE)
    await rig.crawler_waits(PAGE)
    await rig.render(GONE)
    for after, lasts in ((0, 10), (0, 10), (11 * MINUTE, 40), (MINUTE, 40)):
        await again(rig, GONE, after)
        expires_in = (await rig.page(PAGE)).copies["desktop"].expires_at - rig.clock.now
        assert (expires_in, await rig.due_in(PAGE)) == pytest.approx((lasts * MINUTE,) * 2)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("snapshot", "serve_check", "longest"),
    [
        (GONE, {}, HOUR),
        (Snapshot(302, "", (("location", f"{SITE}/soon"),)), {}, HOUR),
        (html("<h1>Draft</h1>", '<meta name="robots" content="noindex">'), {}, HOUR),
        (GONE, {"maxAge": "1m"}, 10 * MINUTE),
        (GONE, {"enabled": False}, DAY),
        (html("<h1>Kettle</h1>", f'<link rel="canonical" href="{SITE}/stored">'), {}, DAY),
        (html("<h1>Kettle</h1>", f'<link rel="canonical" href="{SITE}/unknown">'), {}, HOUR),
    ],
)
async def test_a_brief_copy_is_served_no_longer_than_a_copy_goes_unchecked(rig, snapshot, serve_check, longest):
    rig.configure(changeProbe={"serveCheck": serve_check})
    await rig.crawler_waits("/stored")
    await rig.drain()
    for _ in range(5):
        rig.wait(DAY + 1)
        await rig.crawler_waits(PAGE)
        await rig.render(snapshot)
    assert (await rig.page(PAGE)).copies["desktop"].expires_at - rig.clock.now == pytest.approx(longest)


async def test_an_outage_in_the_first_render_excuses_none_later(rig):
    await again(rig, article(load_errors=(DOWN,), strained=True))
    broken = framed("<p>Hoppla</p>", load_errors=(DOWN,), strained=True)
    assert [await again(rig, broken, HOUR) for _ in range(6)] == ["incomplete"] * 6


@pytest.mark.parametrize(("trouble", "failures"), [(LOGGED, 0), (THROWN, 4)])
async def test_a_page_that_keeps_its_heading_shrinks_in_the_end_despite_a_new_exception(rig, trouble, failures):
    await publish(rig, 3)
    outcomes = [await again(rig, article(paragraphs=1, load_errors=(trouble,)), HOUR) for _ in range(failures + 2)]
    assert outcomes == ["incomplete"] * failures + ["unconfirmed", "doubtful"]


@pytest.mark.parametrize("shape", ["/?p={}", "/index.php?id={}", "/#!/a/{}"])
async def test_the_menu_is_learned_however_the_site_spells_its_pages(rig, shape):
    for n in range(3):
        await rig.revalidate(shape.format(n))
        await rig.render(framed(f"<h2>Note {n}</h2><p>{f'Note {n} is short. ' * 20}</p>"))
    await rig.revalidate(shape.format(1))
    assert await rig.render(framed("<h2>Hoppla</h2>")) == "unconfirmed"


@pytest.mark.parametrize(("more", "errors"), [("", ()), ("", (THROWN,)), ("<a href=/map>Map</a>", ())])
async def test_a_short_page_is_no_placeholder_for_having_a_twin(rig, more, errors):
    drawn = "<h1>Contact</h1><p>Call us.</p>"
    await rig.revalidate("/twin")
    await rig.render(html(drawn + more, load_errors=errors))
    for _ in range(2):
        assert await again(rig, html(drawn)) == "stored"
        assert not (await rig.page(PAGE)).copies["desktop"].placeholder
