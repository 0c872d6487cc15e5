import asyncio
import sys
import textwrap

import pytest
from support.rig import DAY, GONE, HOUR, NOINDEX, SITE, canonical, router_for
from support.shop import FIELDS, WRONG_FIELD, Product, armed, rule

from truepage.entities import moves
from truepage.entities import storage as entity_storage
from truepage.metrics.declared import ENTITY_CANONICALS
from truepage.retention.collector import Collector
from truepage.serving.origin_cache import storage as origin_cache

OLD, NEW = "/p/1/kettle", "/p/1/urn"


@pytest.mark.parametrize(
    ("prefix", "one", "other", "same"),
    [
        ("^/p/[^/]+/", "/p/7/a", "/p/7/b?x=1", True),
        ("^/p/[^/]+/", "/p/7/a", "/p/71/a", False),
        ("^/p/[^/]+/", "/p/men's/a", "/p/men%27s/b", True),
        (r"^/p/\d+", "/p/7-a", "/p/71-a", False),
        (r"-p(\d+)\.html$", "/p/blue-kettle-p7.html", "/p/urn-p7.html", True),
        (r"-p(\d+)\.html$", "/p/a-p7.html", "/p/a-p71.html", False),
        (r"^/p/(\d+)-(\d+)", "/p/1-23", "/p/12-3", False),
        ("^/p/[^/]+/", "/p/7/a", "https://blog.test/p/7/a", False),
    ],
)
def test_which_urls_are_one_product(prefix, one, other, same):
    router = router_for(sites=[SITE, "https://blog.test"], **armed({"entityPrefix": prefix}))
    first, second = (router.locate(path, SITE).entity for path in (one, other))
    assert first and second and (first == second) is same


async def test_what_the_registry_makes_of_each_report(watched):
    rig = await watched(
        0, sites=[SITE, "https://blog.test"], **armed({"queryParams": []}, entities={"adopt": {"maxPerHour": 0}})
    )
    long_ago = rig.clock.now
    for named, options, outcome in [
        (OLD, {"observer": "origin"}, "untracked"),
        (OLD, {}, "new"),
        (f"{SITE}/p/1/%6Bettle#top", {"observer": "origin"}, "same"),
        (NEW, {"asked_at": long_ago}, "older"),
        *(
            (nonsense, {}, "unreadable")
            for nonsense in ("urn", "//shop.test/p/1/a", "ftp://shop.test/p/1/a", 7, "/p/1/" + "a" * 5000)
        ),
        *(
            (other, {}, "foreign")
            for other in ("/p/12/a", "/about", f"{NEW}?size=1", f"https://blog.test{NEW}", f"https://other.test{NEW}")
        ),
        (NEW, {"observer": "origin"}, "moved capped"),
    ]:
        assert await rig.report(OLD, named, **options) == outcome, named


@pytest.mark.parametrize("observer", ["sweep", "check", "render"])
async def test_any_observer_follows_a_new_slug(watched, observer):
    rig = await watched(**armed())
    rig.products[1].slug = "urn"
    if observer == "render":
        await rig.revalidate(OLD)
        await rig.land(*await rig.begin_render())
    else:
        await rig.judge(rig.look(rig.address(OLD)), observer)
    [entry] = (await rig.write(entity_storage.entities, [rig.address(OLD).entity])).values()
    assert (entry.canonical, entry.observer) == (SITE + NEW, observer.replace("sweep", "probe"))
    await rig.revalidate("/p/2/asked")
    assert NEW in [(await rig.claim()).address.path for _ in range(1 if observer == "render" else 2)]


async def test_a_held_field_reports_nothing(watched):
    rig = await watched(**armed())
    stale, rig.products[1].slug = rig.products[1].rendered(), "urn"
    await rig.judge(rig.look(rig.address(OLD)))
    rig.tick()
    await rig.drain(stale)
    assert ((await rig.judge(rig.look(rig.address(OLD)))).held, rig.counted(ENTITY_CANONICALS.add)) == (True, [])


async def test_a_move_marks_the_copies_that_name_the_old_canonical_once_in_a_while(watched):
    rig = await watched(**armed())
    await rig.list("/p/1/also-listed")
    await rig.render_all()
    await rig.report(OLD, NEW, dry_run=True)
    assert await rig.standing(OLD) == "fresh"
    for wait, state in [(0, "wrong"), (HOUR, "fresh"), (6 * HOUR, "wrong")]:
        rig.wait(wait)
        await rig.report(OLD, OLD)
        await rig.report(OLD, NEW)
        assert (await rig.standing(OLD), await rig.standing("/p/1/also-listed")) == (state, state)
        await rig.render_all()


async def test_a_dry_run_does_not_use_up_a_move(watched):
    rig = await watched(**armed())
    await rig.report(OLD, NEW, dry_run=True)
    assert (await rig.report(OLD, NEW), await rig.standing(OLD)) == ("same adopted", "wrong")


async def test_the_guard_does_not_lift_the_mark_of_a_copy_whose_canonical_has_moved(watched):
    rig = await watched(2, **armed())
    await rig.rerender(1)
    await rig.rerender(2)
    rig.configure([rule(fields=[WRONG_FIELD])], {"mappingGuard": {"minWitnessed": 2}}, **armed())
    await rig.check(1)
    await rig.report(OLD, NEW)
    await rig.check(2)
    assert [await rig.state(product) for product in (1, 2)] == ["wrong", "fresh"]


async def test_a_move_voids_a_siblings_render_under_way(watched):
    rig = await watched(**armed())
    await rig.list("/p/1/also-listed")
    begun = await rig.begin_render()
    await rig.report(OLD, NEW)
    assert await rig.land(*begun) == "superseded"


@pytest.mark.parametrize(
    ("snapshot", "outcome"),
    [
        (None, "adopted"),
        (canonical(NEW), "exists"),
        (GONE, "suppressed"),
        (NOINDEX, "suppressed"),
        (canonical(OLD), "reactivated"),
    ],
)
async def test_adoption_by_what_the_canonical_already_is(watched, snapshot, outcome):
    rig = await watched(**armed())
    if snapshot:
        await rig.revalidate(NEW)
        await rig.render(snapshot)
    assert (await rig.report(OLD, NEW)).split()[1] == outcome
    assert (await rig.page(NEW)).target.is_active is (outcome != "suppressed")


async def test_another_encoding_of_a_target_exists_and_a_passthrough_is_refused(watched):
    settings = armed()
    settings["ingress"]["routes"].insert(0, {"label": "files", "pathPattern": "pdf$", "mode": "passthrough"})
    rig = await watched(0, **settings)
    await rig.list("/p/1/men%27s")
    assert await rig.report("/p/1/men%27s", "/p/1/men's") == "new exists"
    assert await rig.report("/p/1/men%27s", "/p/1/manual.pdf") == "moved refused"


async def test_two_spellings_that_name_each_other_do_not_ping_pong(watched):
    rig = await watched(0, **armed())
    await rig.revalidate(OLD)
    renders = 0
    for _ in range(24):
        while job := await rig.claim():
            await rig.land(job, canonical(NEW if job.address.path == OLD else OLD))
            renders += 1
            rig.tick()
        rig.wait(HOUR)
    assert renders == 2


async def test_a_dry_run_counts_each_product_once_on_a_budget_of_its_own(watched):
    rig = await watched(3, **armed(entities={"adopt": {"dryRun": True, "maxPerHour": 2}}))

    async def rename_all():
        return [(await rig.report(f"/p/{n}/kettle", f"/p/{n}/urn")).split()[1] for n in rig.products]

    assert await rename_all() == ["would-adopt", "would-adopt", "capped"]
    rig.wait(DAY)
    assert (await rename_all(), (await rig.counts()).targets) == (["recent"] * 3, 3)
    rig.configure(**armed(entities={"adopt": {"maxPerHour": 2}}))
    assert await rename_all() == ["adopted", "adopted", "capped"]


ADOPTER = """
    import asyncio, collections, itertools, json, sys
    from support.rig import HOUR, Clock
    from support.shop import armed
    from support.watched import Watched
    from truepage.db.store import Store

    async def main(location, first):
        clock = Clock()
        clock.now -= 20  # The hour turns after 20 reports, at another moment in each process.
        async with Store.open(location, clock) as store:
            rig = Watched(store, clock, 0)
            rig.configure(**armed(entities={"adopt": {"maxPerHour": 25}}))
            print("ready", flush=True)
            input()
            for n in range(first, first + 40):
                outcome = await rig.report(f"/p/{n}/old", f"/p/{n}/new")
                print(outcome.split()[1], int(clock.now // HOUR) % 2)

    asyncio.run(main(sys.argv[1], int(sys.argv[2])))
"""


async def test_the_budget_is_exact_across_processes_as_the_hour_turns(rig, location, request):
    pipe, tests = asyncio.subprocess.PIPE, request.path.parents[1]
    processes = [
        await asyncio.create_subprocess_exec(
            sys.executable, "-c", textwrap.dedent(ADOPTER), location, str(100 * n), stdin=pipe, stdout=pipe, cwd=tests
        )
        for n in range(3)
    ]
    for process in processes:
        assert await process.stdout.readline() == b"ready\n"
    printed = await asyncio.gather(*(process.communicate(b"go\n") for process in processes))
    lines = [line for out, _ in printed for line in out.decode().splitlines()]
    assert (len(lines), lines.count("adopted 0"), lines.count("adopted 1")) == (120, 25, 25)
    assert (await rig.counts()).targets == 50


async def test_a_registry_fault_costs_the_render_nothing(watched, monkeypatch):
    rig = await watched(**armed())
    await rig.list("/p/1/also-listed")
    await rig.render_all()
    monkeypatch.setattr(moves, "adopted", lambda *_: 1 / 0)
    rig.products[1].slug = "urn"
    await rig.judge(rig.look(rig.address(OLD)))
    assert rig.counted(ENTITY_CANONICALS.add) == [("error", "check")]
    assert (await rig.standing(OLD), await rig.standing("/p/1/also-listed"), (await rig.counts()).wrong) == (
        "wrong",
        "fresh",
        1,
    )


async def test_the_webhook_marks_every_spelling_and_files_those_in_rotation(watched):
    rig = await watched(2, **armed())
    await rig.crawler_waits("/p/1/junk")
    await rig.render_all()
    await rig.changed("/p/1/from-the-webhook")
    assert [await rig.standing(path) for path in (OLD, "/p/1/junk", "/p/2/kettle")] == ["wrong", "wrong", "fresh"]
    assert sorted(await rig.drain()) == ["/p/1/from-the-webhook", OLD]


async def test_stored_targets_gain_their_entity_and_unused_entities_go(watched):
    rig = await watched(rules=[rule(fields=FIELDS)])
    rig.configure(**armed(entities={"adopt": {"maxPerHour": 0}}))
    await rig.report(OLD, OLD)
    await rig.report("/p/2/a", "/p/2/a")
    rig.wait(31 * DAY)
    await Collector(rig.store, lambda: rig.router).refit()
    ids = [rig.address(path).entity for path in (OLD, "/p/2/a")]
    assert list(await rig.write(entity_storage.entities, ids)) == ids[:1]


@pytest.mark.parametrize("status", [200, 404])
async def test_a_move_voids_the_render_under_way_although_a_later_reply_was_kept(watched, status):
    rig = await watched(0, **armed({"rawCache": True, "negativeCache": True}))
    product = rig.products[1] = Product(1)
    await rig.revalidate(OLD)
    await rig.report(OLD, OLD, "probe")
    job, snapshot = await rig.begin_render()
    rig.tick()
    product.slug, asked_at = "urn", rig.clock.now
    rig.tick()
    kept = origin_cache.prepare(rig.router, job.address, status, "", product.document().encode(), None, rig.clock.now)
    await rig.write(origin_cache.keep, rig.router, job.address, "desktop", *kept)
    await rig.report(OLD, product.path, "origin", asked_at)
    assert await rig.land(job, snapshot) == "superseded"
