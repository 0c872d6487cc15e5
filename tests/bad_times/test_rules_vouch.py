"""Rules vouch only for what they compared."""

import pytest
from support.rig import DAY, HOUR, MINUTE, SITE, html, router_for
from support.shop import FIELDS, WRONG_FIELD, Product, armed, rule
from support.true_histories import TrueHistory

from truepage.checking.rules import guard
from truepage.checking.rules.observation import Observation, ProbeResult
from truepage.checking.rules.probe import values_in_record
from truepage.checking.serve_check import claim_check, store_check
from truepage.entities import origin_canonical
from truepage.extract.reader import read_page
from truepage.invalidation import scopes
from truepage.model.structs import replace
from truepage.retention.collector import Collector

PATH = Product(1).path


@pytest.fixture
async def history(rig):
    """The real worker, with the render check on, in front of twelve products."""
    history = TrueHistory(rig.store, rig.clock, 0, [])
    await history.begin()
    return history


async def shows(history, text):
    return text in (await history.crawl(PATH, "desktop", checked=False))[1]


async def test_a_slot_with_no_field_cannot_change_and_change_back_around_a_render(history):
    history.shop.change(1, blurb="For a moment")
    await history.revalidate(PATH)
    await history.work()
    assert await shows(history, "For a moment")
    history.shop.change(1, blurb="Boils water")
    await history.sweep()
    assert await shows(history, "Boils water")


async def test_nor_between_the_renders_own_baseline_and_its_reading(history):
    async def change():
        history.shop.change(1, blurb="For a moment")

    await history.revalidate(PATH)
    history.shop.meanwhile = change
    await history.work(1)
    history.shop.meanwhile = None
    history.shop.change(1, blurb="Boils water")
    await history.sweep()
    assert await shows(history, "Boils water")


async def test_a_render_that_got_no_baseline_is_not_confirmed_but_made_again(history):
    history.shop.api_status = 500
    history.shop.change(1, blurb="For a moment")
    await history.revalidate(PATH)
    await history.work()
    history.shop.heal()
    history.shop.change(1, blurb="Boils water")
    await history.sweep()
    assert (await history.page(PATH)).copies["desktop"].trust.confirmed_at == 0
    await history.work()
    assert await shows(history, "Boils water")


async def test_a_slot_with_no_field_that_differs_at_every_call_does_not_keep_two_devices_rendering(history):
    ask, calls = history.shop.ask, iter(range(1000))

    async def restless(*arguments):
        history.shop.change(1, blurb=f"Call {next(calls)}")
        return await ask(*arguments)

    history.shop.ask, before = restless, history.shop.renders
    await history.revalidate(PATH)
    await history.work()
    assert (history.shop.renders - before <= 5, await history.standing(PATH)) == (True, "fresh")


@pytest.mark.parametrize(("most", "unproven"), [(5000, 3), (2, 2)])
async def test_pages_from_before_a_rule_are_neither_verified_nor_withheld_but_rendered_again(watched, most, unproven):
    rig = await watched(3, seed=False)
    rig.configure(probe={"renderCheck": True, "maxTriggersPerSweep": most})
    record = await rig.sweep()
    assert (record.unproven, record.triggered, await rig.state()) == (unproven, 0, "fresh")
    await rig.write(scopes.add, rig.router, "all", "", verifiable=True)
    assert ((await rig.sweep()).verified, await rig.state()) == (0, "unverified")


async def test_with_a_field_for_every_slot_they_are_verified(watched):
    rig = await watched(seed=False, rules=[rule(pageCheck={"fields": FIELDS, "ignoreChanges": ["stock", "blurb"]})])
    await rig.write(scopes.add, rig.router, "all", "", verifiable=True)
    assert ((await rig.sweep()).verified, await rig.state()) == (1, "verified")


async def test_a_held_page_is_not_confirmed(watched):
    rig = await watched()
    stale, rig.products[1].price = rig.products[1].rendered(), 12
    await rig.check()
    rig.tick()
    await rig.render(stale)
    assert ((await rig.check()).held, (await rig.page(PATH)).copies["desktop"].trust.confirmed_at) == (True, 0)


async def test_a_sale_behind_a_lagging_cache_disarms_nothing(history):
    await history.sale_behind_a_lagging_cache()
    assert not await history.write(guard.disarmed)
    history.wait(10 * MINUTE)
    await history.work()
    assert await history.wrong_pages() == []


@pytest.mark.parametrize(("deleted", "rendered"), [({1}, 1), ({1, 2, 3, 4, 5, 6}, 6), (set(range(1, 8)), 0)])
async def test_a_product_that_stops_answering_is_rendered_unless_most_do(history, deleted, rendered):
    history.shop.deleted = deleted
    await history.sweep()
    await history.work()
    assert (await history.counts()).suppressed == rendered
    assert (await history.page(PATH)).target.call_failure.error == "it answered 404"


async def test_a_product_that_only_its_api_has_dropped_costs_a_bounded_number_of_renders(history):
    ask, before = history.shop.ask, history.shop.renders

    async def dropped(router, address, *rest):
        seen = await ask(router, address, *rest)
        return replace(seen, values={}, error="every slot is null", gone=True) if address.path == PATH else seen

    history.shop.ask = dropped
    for _ in range(4):
        await history.sweep()
        await history.work()
        history.wait(HOUR)
    assert (history.shop.renders - before, await history.standing(PATH)) == (4, "fresh")


@pytest.mark.parametrize(("status", "deleted", "filed"), [(200, {1}, 1), (404, set(), 1)])
async def test_a_serve_check_does_the_same(history, status, deleted, filed):
    history.shop.api_status, history.shop.deleted = status, deleted
    history.wait(2 * HOUR)
    for path in history.paths:
        await history.crawl(path, "desktop")
    assert (await history.counts()).due == filed


async def test_max_triggers_per_sweep_bounds_serve_checks_until_the_next_sweep(history):
    wrong = {"rules": [rule(fields=[WRONG_FIELD])], "maxTriggersPerSweep": 2, "mappingGuard": {"minWitnessed": 99}}
    await history.edit(wrong)
    for triggered in (2, 6):
        history.wait(2 * HOUR)
        for address in map(history.address, history.paths):
            if await history.write(claim_check, history.router, address, "desktop", None):
                await history.write(store_check, history.router, await history.look(address))
        assert (await history.counts()).wrong == 2 * triggered
        await history.sweep()


async def test_a_dry_run_changes_no_copy_job_or_guard(history):
    history.shop.change(2, price=1)
    history.shop.deleted = {3}
    await history.edit({"rules": [rule(fields=[WRONG_FIELD, *FIELDS], request={"urlTemplate": f"{SITE}/v2/$1"})]})

    async def state():
        pages = [replace((await history.page(path)), baseline=None) for path in history.paths]
        return pages, await history.write(lambda session: session.sql.rows("guards"))

    before = await state()
    await history.sweep(dry_run=True)
    await history.sweep(dry_run=True)
    assert await state() == before


@pytest.mark.parametrize("edit", [{"enabled": False}, {"rules": [rule()]}])
async def test_holds_end_with_their_rule_or_their_field(history, edit):
    await history.edit({"rules": [rule(fields=[WRONG_FIELD])], "mappingGuard": {"minWitnessed": 99}})
    await history.sweep()
    await history.work()
    assert (await history.counts()).held == 12
    await history.edit(edit)
    assert (await history.counts()).held == 0
    history.wait(HOUR)
    await history.work()
    assert await history.due_in(PATH) > DAY


async def test_another_edit_leaves_a_holds_retry_alone(watched):
    rig = await watched(rules=[rule(fields=[WRONG_FIELD])])
    await rig.render_all()
    await rig.check()
    await Collector(rig.store, lambda: rig.router).refit()
    assert await rig.due_in(PATH) < 11 * MINUTE


async def test_another_spelling_is_withdrawn_with_the_products_own_copies(history):
    assert "Costs 10" in (await history.crawl("/p/1/other", "desktop"))[1]
    await history.crawl("/p/2/other", "desktop")
    history.shop.change(1, price=12)
    await history.sweep()
    assert [await history.standing(f"/p/{n}/other") for n in (1, 2)] == ["wrong", "brief"]


async def test_a_render_of_another_spelling_from_before_the_change_is_thrown_away(watched):
    rig = await watched()
    await rig.crawler_waits("/p/1/other")
    begun, rig.products[1].price = await rig.begin_render(), 12
    await rig.check()
    assert await rig.land(*begun) == "superseded"


async def test_an_answer_from_a_cache_is_dated_back_and_the_sweep_still_ends(watched):
    rig = await watched(3)
    look, rig.products[1].price = rig.look, 12
    await rig.rerender()
    rig.products[1].price = 10

    def cached(address):
        result = look(address)
        return result._replace(
            observation=replace(result.observation, asked_at=result.observation.asked_at - HOUR, age=HOUR)
        )

    rig.look = cached
    rig.wait(HOUR - 6)
    record = await rig.sweep()
    assert (record.probed, record.triggered, await rig.state()) == (3, 0, "fresh")


async def test_a_document_that_has_become_an_error_screen_withdraws_no_copy(watched):
    rig, product = await watched(0, rules=[{"label": "own", "pathPattern": "^/p/", "source": "document"}]), Product(1)
    address, [owner] = rig.address(PATH), rig.router.rules

    async def check(document):
        rig.tick()
        values = values_in_record(owner, read_page(document, address.key).record)
        return await rig.judge(ProbeResult(address, owner, Observation(rig.clock.now, rig.clock.now, "", values)))

    await rig.list(PATH)
    await rig.render(html(product.body(), product.head(), document=(product.document().encode(), "utf-8")))
    await check(product.document())
    decision = await check("<title>Back soon</title>")
    assert (decision.outcome, decision.may_be_gone, await rig.standing(PATH)) == ("failed", True, "fresh")


@pytest.mark.parametrize(
    ("href", "taken"),
    [
        (f"{SITE}/p/1/urn", "/p/1/urn"),
        ("/p/1/urn", "/p/1/urn"),
        ("?", None),
        ("./", None),
        ("Junk-Slug", "/Junk-Slug"),
        (f"{SITE}/p/1/Junk-Slug", None),
        (f"{SITE}/p/1/junk_slug/", None),
        (f"{SITE}/p/1/junk-slug.html", None),
        (f"{SITE}/p/1/junk", None),
    ],
)
def test_the_tap_takes_no_canonical_that_the_crawlers_url_had_a_say_in(href, taken):
    asked = router_for().locate(f"{SITE}/p/1/Junk-Slug")
    assert origin_canonical.canonical_in(f'<link rel=canonical href="{href}">'.encode(), asked, None) == (
        taken and SITE + taken
    )


async def test_a_crawlers_url_that_names_itself_moves_no_product_but_has_its_own_page_asked(watched):
    rig = await watched(**armed())
    rig.wait(HOUR)
    await rig.crawler_waits("/p/1/junk")
    await rig.render(Product(1, slug="junk").rendered())
    assert (await rig.state(), await rig.due_in(PATH) <= 0) == ("fresh", True)
    assert (await rig.entity_serve("/p/1/other"))[1].key == SITE + PATH
