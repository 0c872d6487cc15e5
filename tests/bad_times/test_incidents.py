"""A fault of the whole site is ridden out, and heals by itself."""

import asyncio

import pytest
from support.articles import article, as_written, paths, publish, work_off
from support.rig import GONE, HOUR, MINUTE, NOINDEX, SITE, Clock, Rig, html, redirect
from support.troubled_shop import DEPLOYS

from truepage.db.store import Store
from truepage.invalidation import commands
from truepage.rendering.incidents import storage as incident_storage
from truepage.rendering.incidents.storage import under_way

BROKEN = DEPLOYS | {"noindex on whole pages": article(head='<meta name="robots" content="noindex">', paragraphs=9)}


async def incident(rig):
    return (await rig.write(under_way, rig.router)).get(SITE)


async def served(rig, count):
    return sum([await rig.standing(path) == "fresh" for path in paths(count)])


async def deploy(rig, draw):
    rig.wait(1)
    await commands.revalidate_scope(rig.store, "all")
    return await work_off(rig, draw)


async def pass_time(rig, seconds, draw):
    outcomes = []
    for _ in range(int(seconds // 30)):
        rig.wait(30)
        outcomes += await work_off(rig, draw)
    return outcomes


@pytest.mark.parametrize("name", BROKEN)
async def test_a_bad_deploy_is_ridden_out_and_the_lost_pages_come_back_at_once(rig, name):
    await publish(rig, 20)
    assert (await deploy(rig, lambda _: BROKEN[name]))[4:] == ["incident"] * 16
    assert await served(rig, 20) >= 16
    assert 3 <= len(await pass_time(rig, 5 * MINUTE, lambda _: BROKEN[name])) <= 3 * 10, "only a few are tried"
    assert await served(rig, 20) >= 16
    await pass_time(rig, MINUTE, as_written)
    assert (await incident(rig), await served(rig, 20), (await rig.counts()).suppressed) == (None, 20, 0)
    assert not [path for path in paths(20) if (await rig.page(path)).job("desktop").error]


async def test_short_pages_that_all_become_one_screen_are_an_incident_too(rig):
    await rig.list(*paths(8))
    await work_off(rig, lambda path: html(f"<h1>Seite {path}</h1>"))
    screens = iter(range(10**6, 10**7))
    outcomes = await deploy(rig, lambda path: html(f"<h1>Gleich zurück</h1><p>{path}, Anfrage {next(screens)}</p>"))
    assert outcomes == ["stored"] + ["unconfirmed"] * 3 + ["incident"] * 5
    assert ((await rig.counts()).wrong, await served(rig, 8)) == (1, 7), "the one that was stored is withheld"


async def test_pages_that_shrink_or_change_each_in_its_own_way_are_none(rig):
    await publish(rig, 8)
    assert set(await deploy(rig, lambda path: article(int(path[3:]), paragraphs=0))) == {"unconfirmed"}
    rig.wait(10 * MINUTE)
    assert set(await work_off(rig, lambda path: article(int(path[3:]), paragraphs=0))) == {"doubtful"}


@pytest.mark.parametrize(("every", "begins"), [(4, True), (6, False)])
async def test_it_takes_over_a_fifth_of_the_renders(rig, every, begins):
    await publish(rig, 40)
    for number, path in enumerate(paths(40)):
        await rig.revalidate(path)
        await work_off(rig, lambda path, number=number: as_written(path) if number % every else GONE)
    assert bool(await incident(rig)) is begins


async def test_it_takes_five_pages_within_minutes_whatever_the_devices(rig):
    rig.configure(devices=["desktop", "mobile"])
    await publish(rig, 10)
    for wait, gone in ((0, paths(4)), (HOUR, paths(8)[4:])):
        rig.wait(wait)
        await rig.revalidate(*gone)
        assert set(await work_off(rig, lambda _: redirect("/elsewhere", 302))) == {"redirect"}


async def test_deletions_that_the_origin_announced_and_invented_urls_are_none(rig):
    await publish(rig, 8)
    await rig.changed(*paths(8))
    await rig.revalidate(*(f"/invented/{n}" for n in range(8)))
    assert set(await work_off(rig, lambda _: GONE)) == {"http-gone"}


async def test_a_wrong_copy_stays_withheld(rig):
    await publish(rig, 10)
    await deploy(rig, lambda _: NOINDEX)
    await rig.changed("/a/1")
    assert (await work_off(rig, lambda _: NOINDEX), await rig.standing("/a/1")) == (["incident"], "wrong")


async def test_a_good_page_elsewhere_or_on_the_other_device_does_not_end_it(rig):
    rig.configure(devices=["desktop", "mobile"])
    await publish(rig, 12)
    await commands.revalidate_scope(rig.store, "all")
    while rig.wait(0.01) or (job := await rig.claim()):
        broken = job.lease.device == "mobile" and job.address.path != "/a/1"
        await rig.land(job, GONE if broken else as_written(job.address.path))
    assert (await incident(rig)).pages == 11
    assert sum([await rig.standing(path, "mobile") == "fresh" for path in paths(12)]) == 8


async def test_a_page_that_has_really_gone_does_not_keep_it_going(rig):
    await publish(rig, 12)
    await deploy(rig, lambda _: GONE)
    tried = {url_id for url_id, _ in (await incident(rig)).trying}
    await pass_time(rig, 2 * MINUTE, lambda path: GONE if rig.address(path).id in tried else as_written(path))
    assert (await incident(rig), await served(rig, 12)) == (None, 9)


async def test_a_render_from_before_its_end_is_made_again(rig):
    await publish(rig, 10)
    await deploy(rig, lambda _: GONE)
    rig.wait(MINUTE)
    slow = await rig.claim()
    await work_off(rig, as_written)
    assert await rig.land(slow, GONE) == "superseded"
    await work_off(rig, as_written)
    assert await served(rig, 10) == 10


@pytest.mark.parametrize("by_the_operator", [False, True])
@pytest.mark.parametrize(("name", "outcome"), [("redirect", "redirect"), ("maintenance", "doubtful")])
async def test_a_site_that_really_moved_gets_through(rig, by_the_operator, name, outcome, monkeypatch):
    monkeypatch.setattr(incident_storage, "_RELEASED_AT_ONCE", 3)
    await publish(rig, 14)
    await deploy(rig, lambda _: DEPLOYS[name])
    if by_the_operator:
        assert await rig.write(incident_storage.accept, SITE)
    else:
        rig.wait(HOUR - MINUTE)
        assert set(await work_off(rig, lambda _: DEPLOYS[name])) <= {"incident", outcome}
        assert await incident(rig)
        rig.wait(MINUTE)
    assert set(await work_off(rig, lambda _: DEPLOYS[name])) == {outcome}
    for path in paths(14):
        page = await rig.page(path)
        assert page.target.suppressed or page.copies["desktop"].doubtful
    assert await rig.write(incident_storage.accept, SITE) is False


async def test_a_few_deletions_in_a_row_on_a_busy_site_prove_a_false_alarm(rig):
    await publish(rig, 60)
    await rig.revalidate(*(gone := paths(6)))
    await work_off(rig, lambda _: GONE)
    assert await incident(rig)
    await deploy(rig, lambda path: GONE if path in gone else as_written(path))
    await rig.revalidate(*paths(60)[6:20])
    await work_off(rig, lambda path: GONE if path in gone else as_written(path))
    assert (await incident(rig), (await rig.counts()).suppressed) == (None, 6)


@pytest.mark.parametrize("first", ["404", "error boundary"])
async def test_accepting_one_change_lets_no_other_through(rig, first):
    await publish(rig, 20)
    await rig.revalidate(*paths(20)[14:])
    await work_off(rig, lambda _: DEPLOYS[first])
    await rig.write(incident_storage.accept, SITE)
    await work_off(rig, lambda _: DEPLOYS[first])
    before = [(await rig.page(path)).copies for path in paths(14)]
    await rig.revalidate(*paths(14))
    await work_off(rig, lambda _: DEPLOYS["maintenance"])
    assert await incident(rig) and [(await rig.page(path)).copies for path in paths(14)] == before


async def test_renders_that_land_together_at_its_end_do_not_deadlock(postgres):
    clock, url = Clock(), postgres.new_database()
    async with Store.open(url, clock) as store:
        rig = Rig(store, clock)
        await publish(rig, 12)
        await deploy(rig, lambda _: GONE)
        await rig.revalidate(*paths(12))
        rig.wait(1)
        jobs = [await rig.claim() for _ in range(7)]
        deadlocks, write = [], store._write

        async def counting(work):
            attempts = []
            result = await write(lambda session: attempts.append(1) or work(session))
            deadlocks.append(len(attempts) - 1)
            return result

        store._write = counting
        await asyncio.gather(*(rig.land(job, as_written(job.address.path)) for job in jobs))
        assert (sum(deadlocks), await incident(rig)) == (0, None)
