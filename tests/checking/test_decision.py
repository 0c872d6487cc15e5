import dataclasses

import pytest
from support.rig import DAY, DOWN, HOUR, MINUTE, SITE, html
from support.shop import FIELDS, WRONG_FIELD, Product, rule

from truepage.checking.rules import comparators
from truepage.checking.rules import guard as rule_guard
from truepage.checking.rules.observation import Observation, ProbeResult
from truepage.checking.rules.probe import values_in_record
from truepage.extract.reader import read_page
from truepage.invalidation import scopes
from truepage.model.structs import replace

PATH = Product(1).path


@pytest.mark.parametrize(
    ("change", "rendered_since", "expected"),
    [
        ({}, False, ("unchanged", False, False, "fresh")),
        ({"stock": 0}, False, ("unchanged", True, False, "fresh")),
        ({"price": 12}, False, ("changed", False, False, "wrong")),
        ({"price": 12, "title": "Urn", "stock": 0}, True, ("changed", False, True, "fresh")),
        ({"blurb": "Unmapped"}, True, ("changed", False, False, "wrong")),
        ({"price": 12, "blurb": "Unmapped"}, True, ("changed", False, False, "wrong")),
        ({"title": "Kettle  1"}, True, ("changed", False, False, "wrong")),
        ({"sizes": {}}, True, ("changed", False, False, "wrong")),
    ],
)
async def test_what_a_change_leads_to(watched, change, rendered_since, expected):
    rig = await watched()
    rig.products[1] = dataclasses.replace(rig.products[1], **change)
    if rendered_since:
        await rig.rerender()
    decision = await rig.check()
    assert (decision.outcome, decision.ignored, decision.caught_up, await rig.state()) == expected
    assert await rig.render_all() == (expected[-1] == "wrong")
    assert ((await rig.check()).outcome, await rig.render_all()) == ("unchanged", 0)


@pytest.mark.parametrize("seed", [True, False])
async def test_a_page_that_disagrees_is_wrong_though_the_origin_did_not_change(watched, seed):
    rig = await watched(seed=seed)
    rig.products[1].price = 1
    await rig.rerender()
    rig.products[1].price = 10
    decision = await rig.check()
    assert (decision.outcome, decision.mismatch, await rig.state()) == (
        "unchanged" if seed else "seeded",
        True,
        "wrong",
    )


async def test_a_failure_is_noted_and_changes_nothing_else(watched):
    rig = await watched()
    before, rig.failing = await rig.page(PATH), {1}
    outcome, after = (await rig.check()).outcome, await rig.page(PATH)
    assert (outcome, after.target.call_failure.error) == ("failed", "it answered 500")
    assert after.with_target(call_failure=None) == before
    rig.failing = set()
    await rig.check()
    assert (await rig.page(PATH)).target.call_failure is None


async def test_a_page_with_no_record_triggers_on_any_change(watched):
    rig = await watched(0)
    rig.products[1] = Product(1)
    await rig.list(PATH)
    await rig.render(html("Nothing structured"))
    assert not (await rig.check()).triggered
    assert (await rig.page(PATH)).copies["desktop"].trust.confirmed_at == 0
    rig.products[1].price = 12
    assert (await rig.check()).triggered


async def test_a_confirmed_copy_outlives_max_age(watched):
    rig = await watched()
    rig.wait(6 * DAY)
    await rig.check()
    rig.wait(6 * DAY)
    assert await rig.state() == "stale"


async def test_moving_to_or_from_a_literal_always_triggers(watched):
    rig = await watched()
    outcomes = []
    for literal in ("sold out", "sold out", "withdrawn", None):
        result = rig.look(rig.address(PATH))
        seen = replace(result.observation, values={}, literal=literal) if literal else result.observation
        outcomes.append(((await rig.judge(result._replace(observation=seen))).changed_slots, await rig.render_all()))
    assert outcomes == [(["signal"], 1), ([], 0), (["signal"], 1), (["signal"], 1)]


async def test_editing_paths_keeps_detecting_and_editing_the_request_rebaselines(watched):
    rig = await watched()
    rig.configure([rule(extract=["stock", "blurb", "variants[*].price"], pageCheck={})])
    rig.products[1].blurb = "New"
    assert ((await rig.check()).changed_slots, await rig.render_all()) == (["1"], 1)
    rig.configure([rule(request={"urlTemplate": f"{SITE}/v2/$1"})])
    rig.products[1].blurb = "Newer"
    assert ((await rig.check()).outcome, await rig.state()) == ("rebaselined", "fresh")
    rig.configure()
    rig.products[1].price = 12
    assert ((await rig.check()).outcome, await rig.state()) == ("rebaselined", "wrong")


async def test_a_huge_value_is_still_watched(watched):
    rig = await watched()
    for blurb, renders in [("a" * 50_000, 1), ("a" * 50_000, 0), ("a" * 49_999 + "b", 1)]:
        rig.products[1].blurb = blurb
        await rig.check()
        assert await rig.render_all() == renders


async def test_an_observation_older_than_the_baseline_or_the_copy_condemns_nothing(watched):
    rig = await watched()
    before_the_copy, before_the_baseline = rig.look(rig.address(PATH)), rig.look(rig.address(PATH))
    rig.products[1].price = 12
    await rig.rerender()
    await rig.judge(before_the_copy)
    copy = (await rig.page(PATH)).copies["desktop"]
    assert (copy.trust.wrong_at, copy.trust.confirmed_at) == (None, 0)
    await rig.check()
    page = await rig.page(PATH)
    await rig.judge(before_the_baseline)
    assert await rig.page(PATH) == page


async def test_each_device_is_judged_on_its_own_record(watched):
    rig = await watched(devices=["desktop", "mobile"])
    rig.products[1].price = 12
    await rig.revalidate(PATH)
    await rig.land(*await rig.begin_render())
    await rig.render(DOWN)
    assert (await rig.check()).triggered == ["mobile"]
    assert (await rig.state(), await rig.state(device="mobile"), await rig.render_all()) == ("fresh", "wrong", 1)


async def test_repeated_checks_do_not_void_a_wrong_pages_render_but_a_new_change_does(watched):
    rig = await watched()
    for later_price, outcome in [(12, "stored"), (14, "superseded")]:
        rig.products[1].price = 12 if outcome == "stored" else 13
        await rig.check()
        begun = await rig.begin_render()
        rig.products[1].price = later_price
        await rig.check()
        assert await rig.land(*begun) == outcome


@pytest.mark.parametrize(
    ("change", "also", "outcome"),
    [
        ({"price": 12}, None, "stored"),
        ({"blurb": "Unmapped"}, None, "superseded"),
        ({"price": 12}, "changed", "superseded"),
    ],
)
async def test_a_render_that_began_before_its_trigger_is_kept_if_it_shows_the_change(watched, change, also, outcome):
    rig = await watched()
    await rig.revalidate(PATH)
    job, _ = await rig.begin_render()
    rig.products[1] = dataclasses.replace(rig.products[1], **change)
    await rig.check()
    if also:
        await rig.changed(PATH)
    assert await rig.land(job, rig.products[1].rendered()) == outcome
    assert (await rig.state(), await rig.render_all()) == (("fresh", 0) if outcome == "stored" else ("wrong", 1))


async def test_a_change_voids_a_first_render_under_way(watched):
    rig = await watched(0)
    rig.products[1] = Product(1)
    await rig.list(PATH)
    await rig.check()
    begun = await rig.begin_render()
    rig.products[1].blurb = "New"
    await rig.check()
    assert await rig.land(*begun) == "superseded"


async def held_behind_a_stale_cdn(watched):
    rig = await watched()
    stale, rig.products[1].price = rig.products[1].rendered(), 12
    await rig.check()
    rig.tick()
    await rig.render(stale)
    decision = await rig.check()
    assert (decision.held, decision.triggered, await rig.state()) == (True, [], "fresh")
    return rig, stale


async def test_a_held_page_is_retried_on_the_back_off_until_it_agrees(watched):
    rig, stale = await held_behind_a_stale_cdn(watched)
    waits = []
    for _ in range(3):
        waits.append(round(await rig.due_in(PATH) / MINUTE))
        rig.wait(await rig.due_in(PATH))
        await rig.render(stale)
        assert (await rig.check()).held
    assert (waits, len(rig.served_wrong)) == ([10, 40, 160], 1)
    report = await rig.write(rule_guard.report, rig.router)
    assert report["pdp"]["variants:product.offers"]["disagreed"] == 0, "it followed a real change"
    rig.wait(await rig.due_in(PATH))
    assert (await rig.render_all(), (await rig.counts()).held) == (1, 0)
    assert await rig.due_in(PATH) > 20 * HOUR


@pytest.mark.parametrize("change", [{"price": 13}, {"title": "Another field"}])
async def test_a_held_page_still_triggers_on_anything_new(watched, change):
    rig, _ = await held_behind_a_stale_cdn(watched)
    rig.products[1] = dataclasses.replace(rig.products[1], **change)
    assert (await rig.check()).triggered


async def test_a_hold_ends_with_a_new_value_that_no_baseline_shows_as_a_change(watched):
    rig, _ = await held_behind_a_stale_cdn(watched)
    rig.configure([rule(request={"urlTemplate": f"{SITE}/v2/$1"})])
    rig.products[1].price = 13
    decision = await rig.check()
    assert (decision.outcome, decision.held, await rig.state()) == ("rebaselined", False, "wrong")


async def test_a_dry_run_counts_a_change_without_using_it_up(watched):
    rig = await watched()
    rig.products[1].blurb, rig.products[1].price = "New", 12
    for _ in range(2):
        record = await rig.sweep(dry_run=True)
        assert (record.changed, record.triggered, await rig.state(), await rig.render_all()) == (1, 1, "fresh", 0)
    assert ((await rig.sweep()).changed, await rig.render_all(), len(rig.served_wrong)) == (1, 1, 1)


@pytest.mark.parametrize(("origin_price", "state"), [(12, "fresh"), (10, "wrong")])
async def test_the_render_check_asks_which_is_right(watched, origin_price, state):
    rig = await watched()
    await rig.revalidate(PATH)
    rig.products[1].price = 12
    begun = await rig.begin_render()
    rig.products[1].price = origin_price
    await rig.land_checked(*begun)
    assert (await rig.state(), rig.served_wrong[-1][0]) == (state, "render-check")


async def test_served_wrong_runs_from_the_last_agreement_and_takes_late_counts(watched):
    rig = await watched()
    await rig.served(PATH, times=100)
    rig.tick()
    await rig.check()
    copy = (await rig.page(PATH)).copies["desktop"]
    await rig.served(PATH, times=4)
    rig.products[1].price = 12
    rig.wait(HOUR)
    await rig.check()
    assert rig.served_wrong == [("check", "variants:product.offers", rig.clock.now - copy.right_at, 4)]
    await rig.render_all()
    assert await rig.served(PATH, times=3, copy=copy) == [("check", "variants:product.offers", 3)]
    assert await rig.served(PATH) == []


@pytest.mark.parametrize(
    ("verifiable", "page_check", "state"),
    [
        (True, {"fields": FIELDS}, "verified"),
        (False, {"fields": FIELDS}, "invalidated"),
        (True, {}, "unverified"),
        (True, {"fields": FIELDS, "priceFrom": "price"}, "verified"),
        (True, {"fields": FIELDS, "priceFrom": "price", "availableFrom": "blurb"}, "unverified"),
    ],
)
async def test_verification_needs_agreement_after_the_instant(watched, verifiable, page_check, state):
    rig = await watched(rules=[rule(extract=rule()["extract"] | {"price": "variants[0].price"}, pageCheck=page_check)])
    early = rig.look(rig.address(PATH))
    await rig.write(scopes.add, rig.router, "all", "", verifiable=verifiable)
    await rig.judge(early)
    assert await rig.state() != "verified"
    assert ((await rig.check()).verified, await rig.state()) == (state == "verified", state)


async def test_a_copy_that_just_caught_up_is_verified_on_the_next_look(watched):
    rig = await watched()
    rig.products[1].price = 12
    await rig.rerender()
    await rig.write(scopes.add, rig.router, "all", "", verifiable=True)
    assert [(await rig.check()).verified for _ in range(3)] == [False, True, False]


async def test_a_verifiable_invalidation_does_not_loosen_a_strict_one(watched):
    rig = await watched()
    await rig.write(scopes.add, rig.router, "all", "new template")
    await rig.write(scopes.add, rig.router, "all", "repricing", verifiable=True)
    await rig.check()
    assert await rig.state() == "invalidated"


async def test_the_guard_disarms_a_wrong_mapping_and_lifts_what_only_it_caused(watched):
    rig = await watched(6, probe={"mappingGuard": {"minWitnessed": 4}})
    for product in rig.products:
        await rig.rerender(product)
    rig.configure([rule(fields=[WRONG_FIELD, *FIELDS])], {"mappingGuard": {"minWitnessed": 4}})
    rig.products[1].price = 12
    for product in (1, 2, 3, 3, 3):
        await rig.check(product)
    assert [await rig.state(product) for product in (1, 2, 3)] == ["wrong"] * 3
    await rig.check(4)
    assert [await rig.state(product) for product in (1, 2, 3, 4)] == ["wrong", "fresh", "fresh", "fresh"]
    assert await rig.render_all() == 1
    record = await rig.sweep()
    assert (record.field_mismatch["pdp"], record.triggered) == ({"blurb:h1": 6}, 0)
    assert record.field_guard["pdp"]["blurb:h1"] == {"witnessed": 7, "disagreed": 7, "armed": False}
    rig.products[5].blurb = "Kettle 5"
    assert (await rig.check(5)).triggered, "a disarmed field is evidence for nothing"
    rig.configure([rule(fields=[WRONG_FIELD | {"fact": "product.name"}])])
    assert (await rig.check(6)).triggered, "an edited mapping is armed again"


async def test_the_guard_lifts_no_mark_that_another_field_has_since_borne_out(watched):
    rig, guard = await watched(2), {"mappingGuard": {"minWitnessed": 2, "threshold": 0.9}}
    rig.products[1].price = 1
    await rig.rerender(1)
    await rig.rerender(2)
    rig.products[1].price = 10
    rig.configure([rule(fields=[WRONG_FIELD])], guard)
    await rig.check(1)
    rig.configure([rule(fields=[WRONG_FIELD, *FIELDS])], guard)
    await rig.check(1)
    await rig.check(2)
    assert [await rig.state(product) for product in (1, 2)] == ["wrong", "fresh"]


async def test_lifting_a_mark_keeps_an_earlier_revalidation(watched):
    rig = await watched()
    await rig.rerender()
    await rig.revalidate(PATH)
    rig.configure([rule(fields=[WRONG_FIELD])], {"mappingGuard": {"minWitnessed": 1}})
    await rig.check()
    assert (await rig.state(), await rig.render_all()) == ("fresh", 1)


async def test_a_disagreement_counts_for_the_guard_only_if_the_copy_was_read_after_the_value(watched):
    rig = await watched(seed=False, rules=[rule(fields=[WRONG_FIELD])])
    assert (await rig.check()).witnessed == []
    await rig.render_all()
    assert [agreed for _, agreed in (await rig.check()).witnessed] == [False]


async def test_a_render_made_while_an_unmapped_change_was_being_answered_is_made_again(watched):
    rig = await watched()
    old, rig.products[1].blurb = rig.products[1].rendered(), "New"
    result = rig.look(rig.address(PATH))
    await rig.revalidate(PATH)
    await rig.render(old)
    rig.tick()
    await rig.judge(result._replace(observation=replace(result.observation, answered_at=rig.clock.now)))
    assert await rig.render_all() == 1


@pytest.mark.parametrize("devices", [["desktop"], ["desktop", "mobile"]])
async def test_a_value_that_differs_at_every_call_does_not_keep_the_renderer_busy(watched, devices):
    rig, renders = await watched(devices=devices), []
    await rig.revalidate(PATH)
    for wait in (0, 9 * MINUTE, MINUTE):
        rig.wait(wait)
        renders.append(0)
        while renders[-1] < 20 and (begun := await rig.begin_render()):
            rig.products[1].price += 1
            await rig.land_checked(*begun)
            renders[-1] += 1
    assert (3 <= renders[0] <= 3 * len(devices), renders[1:], await rig.state()) == (True, [0, 1], "wrong")
    rig.wait(HOUR)
    assert (await rig.render_all(), await rig.state()) == (len(devices), "fresh")


@pytest.mark.parametrize(("ignored", "triggered"), [([], ["desktop"]), (["product.offers"], [])])
async def test_a_document_rule_can_ignore_a_fact(watched, ignored, triggered):
    own = {"label": "own", "pathPattern": "^/p/", "source": "document", "pageCheck": {"ignoreChanges": ignored}}
    rig, product = await watched(0, rules=[own]), Product(1)
    address, [owner] = rig.address(PATH), rig.router.rules
    await rig.list(PATH)
    await rig.render(html(product.body(), product.head(), document=(product.document().encode(), "utf-8")))
    for product.price in (10, 12):
        rig.tick()
        values = values_in_record(owner, read_page(product.document(), address.key).record)
        decision = await rig.judge(ProbeResult(address, owner, Observation(rig.clock.now, rig.clock.now, "", values)))
    assert decision.triggered == triggered


async def test_one_change_is_one_line_of_the_timeline_although_the_devices_differ(watched):
    rig = await watched(devices=["desktop", "mobile"])
    page = await rig.page(PATH)
    await rig.write(lambda session: drop_mobile(session, page.id))
    rig.products[1].price = 12
    decision = await rig.check()
    assert [event.devices for event in decision.events if event.kind == "trigger"] == [["desktop", "mobile"]]


async def drop_mobile(session, url_id):
    [page] = await session.existing([url_id])
    session.put(page.with_copy("mobile", None))


async def test_a_field_is_compared_again_only_if_its_value_its_mapping_or_the_copy_is_new(watched, monkeypatch):
    rig, compared, compare = await watched(), [], comparators.compare
    monkeypatch.setattr(
        comparators, "compare", lambda field, *rest: compared.append(field.slot) or compare(field, *rest)
    )

    async def slots_compared():
        compared.clear()
        rig.wait(1)
        await rig.check()
        return list(compared)

    began = rig.clock.now
    assert await slots_compared() == []
    assert (await rig.page(PATH)).copies["desktop"].trust.confirmed_at > began
    await rig.rerender()
    assert len(await slots_compared()) == len(FIELDS)
    rig.configure(probe={"rules": [rule(fields=[*FIELDS, WRONG_FIELD])]})
    # A field that disagrees is never taken on trust.
    assert await slots_compared() == await slots_compared() == [WRONG_FIELD["slot"]]
    rig.products[1].title = "Urn"
    assert "title" in await slots_compared()
