"""When many pages change at once, even a copy that was checked a moment ago is checked before it is served."""

import asyncio
import random
from functools import partial
from types import SimpleNamespace

import pytest
from support.input_histories import DEVICES, InputHistory, without_audits
from support.rig import HOUR, MINUTE, SITE

from truepage.checking import mass_change, passes, scheduler, timetable
from truepage.checking.inputs import due_check, refresh
from truepage.checking.inputs.asking import Reply
from truepage.checking.mass_change import MassChange, after_check
from truepage.checking.pacing import Pacer
from truepage.checking.rules.observation import Observation, ProbeResult
from truepage.checking.serve_check import check_by_inputs, claim_check, store_check
from truepage.checking.serve_check_runner import ServeChecks
from truepage.config.probe import ChangeProbe
from truepage.db.rate_limits import CallRate, Lead
from truepage.model.copy import Copy
from truepage.model.serve_tally import ServeTally
from truepage.model.structs import replace
from truepage.serving.plan import Facts, next_step
from truepage.serving.prediction import predict

ONLY_THE_FIRST = {"label": "pdp", "pathPattern": "^/p/(1)$", "request": {"urlTemplate": f"{SITE}/api/items/$1"}}
in_one_store = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.mark.parametrize(
    "checks, noticed",
    [
        ("xxxxx", 0),
        ("xxxxxx", 1),
        ("x....." * 5 + "x", 1),
        ("x......" * 40, 0),
        ("xxxxxx" + "dddddd" * 5, 1),
        ("xxxxxx" + "dddddd" + "xxxxxx", 2),
    ],
)
def test_six_changes_in_thirty_two_checks_are_a_mass_change(checks, noticed):
    """An `x` found a change, and so did a `d`, but in a copy that was in doubt."""
    state, times = MassChange(), set()
    for now, found in enumerate(checks, 1):
        state = after_check(state, ["items"] * (found != "."), now, was_in_doubt=found == "d")
        times.add(state.at)
    assert len(times - {0}) == noticed


@pytest.mark.parametrize("share", [0.05, 0.2, 0.5])
def test_a_lively_site_has_no_mass_change_until_far_more_than_usual_has_changed(share):
    state, chance, times = MassChange(), random.Random(0), set()
    for now in range(1, 6000):
        state = after_check(state, ["items"] * (chance.random() < share), now, was_in_doubt=False)
        times.add(state.at)
    assert sum(at > 1000 for at in times) <= 2
    for now in range(6000, 6032):
        state = after_check(state, ["items"], now, was_in_doubt=False)
    assert state.at >= 6000


@pytest.mark.parametrize(
    "usual, checks, is_suspected",
    [
        (0.005, "x", True),
        (0.005, "x...", True),
        (0.005, "x....", False),
        (0.02, "x", False),
        (0.02, "x..x", True),
        (0.02, "x...x", False),
        (0.2, "xx", False),
        (0.2, "xxx", True),
        (0.5, "xxxx", False),
    ],
)
def test_a_few_unlikely_changes_put_copies_in_doubt_until_the_next_checks_tell(usual, checks, is_suspected):
    state = MassChange(usual=usual)
    for now, found in enumerate(checks, 1):
        state = after_check(state, ["items"] * (found == "x"), now, was_in_doubt=False)
    assert (bool(state.doubted_at), state.at) == (is_suspected, 0)


def test_the_likeliest_endpoint_follows_the_latest_changes():
    state = MassChange()
    for changed in [["items"]] * 30 + [["lists"]] * 10:
        state = after_check(state, changed, 1, was_in_doubt=True)
    assert [state.likeliest(one) for one in (["items", "lists"], ["items", "menu"], ["menu"])] == [
        "lists",
        "items",
        None,
    ]


@pytest.fixture
async def shop(rig, monkeypatch):
    """A shop whose first three products were checked a minute ago, and the others hours ago."""
    without_audits(rig, monkeypatch)
    history = InputHistory(rig.store, rig.clock, seed=0, size=9)
    await history.begin()
    history.wait(2 * HOUR)
    for n in (1, 2, 3):
        await history.crawl(f"/p/{n}", "desktop")
    history.wait(MINUTE)
    return history


async def reprice(history, *, noticed_on, items=(1, 4, 5, 6, 7, 8, 9)):
    for n in items:
        history.shop.items[n].cents += 5000
    for n in range(4, 4 + noticed_on):
        assert await history.crawl(f"/p/{n}", "desktop") == history.shop.truth(f"/p/{n}", "desktop")
    history.wait(1)


@pytest.mark.parametrize("noticed_on, is_true, sweeper", [(1, False, None), (2, True, None), (6, True, "crawlers")])
async def test_a_copy_that_was_checked_lately_is_checked_again(shop, noticed_on, is_true, sweeper):
    await reprice(shop, noticed_on=noticed_on)
    assert (await shop.crawl("/p/1", "desktop") == shop.shop.truth("/p/1", "desktop")) == is_true
    await shop.write(scheduler.start_scheduled, shop.router)
    sweep = await shop.write(passes.latest, "sweep", dry_run=False)
    assert (sweep and sweep.started_by) == sweeper
    shop.wait(1)
    await shop.write(scheduler.start_scheduled, shop.router)
    assert await shop.write(passes.latest, "sweep", dry_run=False) == sweep


@in_one_store
async def test_a_changed_page_costs_one_call_and_an_unchanged_one_is_checked_once(shop):
    await reprice(shop, noticed_on=6)
    costs = []
    for path in ("/p/1", "/p/2", "/p/2"):
        calls = shop.shop.calls
        await shop.crawl(path, "desktop")
        costs.append(shop.shop.calls - calls)
    assert (costs[0], costs[1] > 1, costs[2]) == (1, True, 0), costs


@in_one_store
async def test_a_page_with_a_rule_is_checked_by_its_inputs_while_it_is_in_doubt(shop):
    await reprice(shop, noticed_on=6, items=range(4, 10))
    shop.configure(changeProbe={"ratePerSecond": 1e6, "rules": [ONLY_THE_FIRST | {"extract": {"cents": "item.cents"}}]})
    claim = partial(shop.write, claim_check, shop.router, shop.address("/p/1"), "desktop", None)
    first = await claim()
    assert first.rule is None
    await shop.make_check(shop.address("/p/1"), first)
    assert await claim() is None
    shop.wait(2 * HOUR)
    assert (await claim()).rule.label == "pdp"


@pytest.mark.parametrize(
    "hours, serves, is_due",
    [(1.1, 1000, False), (1.2, 5, True), (2, 2, False), (2, 3, True), (6, 1, True), (23, 0, False)],
)
def test_a_page_with_a_rule_is_checked_by_its_inputs_the_sooner_the_more_it_is_served(hours, serves, is_due):
    copy = Copy("render", 200, "", "body", read_at=1, tally=ServeTally(serves))
    assert timetable.inputs_due(copy, ChangeProbe(), 24 * HOUR, 1 + hours * HOUR) == is_due


@in_one_store
async def test_a_busy_page_with_a_rule_loses_a_price_that_the_rule_does_not_see(shop):
    rule = ONLY_THE_FIRST | {"extract": {"name": "item.name"}}
    shop.configure(devices=DEVICES, changeProbe={"ratePerSecond": 1e6, "rules": [rule], "renderCheck": False})
    await shop.served("/p/1", times=20)
    shop.shop.items[1].cents += 5000
    shop.wait(2 * HOUR)
    assert await shop.crawl("/p/1", "desktop") == shop.shop.truth("/p/1", "desktop")


async def serving(shop, prober=None, **settings):
    """Returns a serving process's checks, and a function that starts that of the first product."""
    shop.configure(devices=DEVICES, **settings)
    checks, address = ServeChecks(shop.store, lambda: shop.router, prober, shop.checker), shop.address("/p/1")
    checks.mass_changes[SITE] = (await mass_change.read(shop.store.look_up, SITE)).at

    async def start():
        return checks.start(shop.router, address, "desktop", await shop.store.hit(address, "desktop"))

    return checks, start


async def test_inputs_that_fail_do_not_keep_a_page_in_doubt_from_its_rule(shop):
    await reprice(shop, noticed_on=6)
    asked = []

    async def ask(_router, address, _rule, _call):
        asked.append(address.path)
        return Observation(shop.clock.now, shop.clock.now, "", error="it answered 500")

    rules = [ONLY_THE_FIRST | {"extract": {"cents": "item.cents"}}]
    _, start = await serving(shop, SimpleNamespace(ask=ask), changeProbe={"ratePerSecond": 1e6, "rules": rules})
    shop.shop.api_status = 500
    await (await start()).task
    assert (await shop.page("/p/1")).copies["desktop"].check.state == ""
    assert (asked, await detail_of(shop, "/p/1")) == (["/p/1"], "stale")


@in_one_store
async def test_a_busy_page_whose_inputs_fail_goes_back_to_its_rule(shop):
    rules = [ONLY_THE_FIRST | {"extract": {"name": "item.name"}}]
    shop.configure(devices=DEVICES, changeProbe={"ratePerSecond": 1e6, "rules": rules})
    await shop.served("/p/1", times=100)
    shop.wait(2 * HOUR)
    shop.shop.api_status, address = 403, shop.address("/p/1")
    claim = await shop.write(claim_check, shop.router, address, "desktop", None)
    assert await check_by_inputs(shop.store, shop.checker, shop.router, address, claim) == "rule"
    copy = (await shop.page("/p/1")).copies["desktop"]
    unowed = replace(copy, check=replace(copy.check, state=""))
    assert not timetable.inputs_due(unowed, ChangeProbe(), 24 * HOUR, shop.clock.now)


@in_one_store
async def test_a_call_that_is_owed_to_the_rule_outlasts_inputs_that_answer_again(shop):
    await reprice(shop, noticed_on=6, items=range(4, 10))
    rules = [ONLY_THE_FIRST | {"extract": {"name": "item.name"}}]
    shop.configure(devices=DEVICES, changeProbe={"ratePerSecond": 1e6, "rules": rules})
    address = shop.address("/p/1")
    for status in (403, shop.shop.api_status):
        shop.shop.api_status = status
        claim = await shop.write(claim_check, shop.router, address, "desktop", None)
        assert await check_by_inputs(shop.store, shop.checker, shop.router, address, claim) == "rule"
        shop.wait(HOUR)
    assert await detail_of(shop, "/p/1") == "fresh"


async def detail_of(shop, path):
    """Returns what a crawler gets if its check brings nothing new."""
    address, doubted_at = shop.address(path), (await mass_change.read(shop.store.look_up, SITE)).doubted_at
    hit = await shop.store.hit(address, "desktop")
    facts = Facts(shop.router, address, done=("look-up", "check"), now=shop.clock.now, hit=hit)
    facts.mass_change_at = doubted_at
    step = next_step(facts)
    return step if isinstance(step, str) else step.detail


async def pause_of(shop, path):
    return round((await shop.page(path)).copies["desktop"].check.not_before - shop.clock.now)


@in_one_store
async def test_a_rule_that_stands_in_for_failed_inputs_does_not_end_the_doubt(shop):
    await reprice(shop, noticed_on=6)

    async def ask(_router, _address, _rule, _call):
        return Observation(shop.clock.now, shop.clock.now, "", {"item.name": '"Kettle"'})

    rule = ONLY_THE_FIRST | {"extract": {"name": "item.name"}}
    probe = {"ratePerSecond": 1e6, "rules": [rule], "renderCheck": False}
    _, start = await serving(shop, SimpleNamespace(ask=ask), changeProbe=probe)
    working, shop.shop.api_status = shop.shop.api_status, 403
    await (await start()).task
    assert (await shop.page("/p/1")).baseline
    assert (await detail_of(shop, "/p/1"), await pause_of(shop, "/p/1")) == ("stale", 5)
    shop.shop.api_status = working
    shop.wait(6)
    assert await shop.crawl("/p/1", "desktop") == shop.shop.truth("/p/1", "desktop")


@pytest.mark.parametrize("noticed_on, status", [(6, 500), (6, 403), (2, 403)])
async def test_a_failed_check_leaves_the_doubt_and_is_tried_again_ever_more_slowly(shop, noticed_on, status):
    await reprice(shop, noticed_on=noticed_on)
    working, shop.shop.api_status, pauses = shop.shop.api_status, status, []
    for _ in range(9):
        calls = shop.shop.calls
        await shop.crawl("/p/1", "desktop")
        assert shop.shop.calls > calls
        pauses.append(await pause_of(shop, "/p/1"))
        calls = shop.shop.calls
        await shop.crawl("/p/1", "desktop")
        assert (shop.shop.calls, await detail_of(shop, "/p/1")) == (calls, "stale")
        shop.wait(pauses[-1] + 1)
    assert pauses == [5, 10, 20, 40, 80, 160, 320, 600, 600]
    shop.shop.api_status = working
    assert await shop.crawl("/p/1", "desktop") == shop.shop.truth("/p/1", "desktop")
    assert await detail_of(shop, "/p/1") == "fresh"


@in_one_store
async def test_a_sweep_whose_calls_fail_ends_no_doubt(shop):
    await reprice(shop, noticed_on=6)
    shop.shop.api_status = 403
    await shop.sweep()
    assert await detail_of(shop, "/p/1") == "stale"


@pytest.mark.parametrize(
    "probe, detail", [({}, "stale"), ({"dryRun": True}, "fresh"), ({"serveCheck": {"enabled": False}}, "fresh")]
)
@in_one_store
async def test_a_copy_in_doubt_is_stale_only_where_a_check_could_end_that(shop, probe, detail):
    await reprice(shop, noticed_on=6)
    shop.configure(devices=DEVICES, changeProbe=probe)
    assert await detail_of(shop, "/p/1") == detail
    predicted = await shop.write(predict, shop.router, shop.address("/p/1"), "desktop")
    assert predicted.answer.detail == "fresh"


@in_one_store
async def test_a_check_whose_rate_runs_out_half_way_is_made_again_at_once(shop):
    await reprice(shop, noticed_on=6)
    shop.configure(devices=DEVICES, changeProbe={"ratePerSecond": 1})
    shop.wait(MINUTE)
    claim = partial(shop.write, claim_check, shop.router, address := shop.address("/p/2"), "desktop", None)
    first = await claim()
    await shop.write(lambda session: CallRate(session, shop.router, SITE).take_for_check(60))
    assert await check_by_inputs(shop.store, shop.checker, shop.router, address, first) == "inputs"
    copy, last = (await shop.page("/p/2")).copies["desktop"], await mass_change.read(shop.store.look_up, SITE)
    assert timetable.is_urgent(copy, last.at)
    assert await detail_of(shop, "/p/2") == "stale"
    assert await claim()


@in_one_store
async def test_a_crawler_waits_long_only_for_the_rate(shop):
    await reprice(shop, noticed_on=6)
    checks, start = await serving(shop, changeProbe={"ratePerSecond": 1e6}, ingress={"renderWait": "1h"})
    times_out = asyncio.Event()

    async def hang(*_, **__):
        await times_out.wait()
        return Reply(shop.clock.now, error="it timed out", struggling=True)

    shop.shop.ask, check = hang, await start()
    assert (check.patience, check.patience_with_answers) == (HOUR, HOUR / 4)
    await checks.wait_for(check._replace(patience_with_answers=0))
    times_out.set()
    await check.task

    # The copy is still in doubt, but the next try is no reason to hold a crawler up.
    shop.wait(11 * MINUTE)
    check = await start()
    assert check.patience == shop.router.settings.change_probe.serve_check.wait
    await check.task


@in_one_store
async def test_a_crawler_does_not_wait_in_line_for_calls_that_will_come_too_late(shop):
    await reprice(shop, noticed_on=6)
    checks, start = await serving(shop, changeProbe={"ratePerSecond": 1})
    await shop.write(lambda session: CallRate(session, shop.router, SITE).take_for_check(20))
    replied = asyncio.Event()

    async def sleep_until(at):
        await replied.wait()
        shop.wait(at - shop.clock.now + 0.001)

    shop.store.sleep_until = sleep_until
    await checks.wait_for(await start())
    assert await detail_of(shop, "/p/1") == "stale"

    # The check follows the reply, with no other crawler.
    replied.set()
    while not (await shop.page("/p/1")).copies["desktop"].is_wrong:
        await shop.counts()


@in_one_store
async def test_pages_that_come_due_together_take_turns_at_the_rate_and_are_not_rendered(shop):
    shop.configure(devices=DEVICES, changeProbe={"ratePerSecond": 3})
    shop.wait(7 * 24 * HOUR - 4 * HOUR)
    jobs, sleepers = [], []
    while len(jobs) < 6:
        shop.wait(1)
        jobs.append(await shop.claim())

    async def sleep_until(at):
        sleepers.append((at, woken := asyncio.Event()))
        await woken.wait()

    shop.store.sleep_until = sleep_until
    check = partial(due_check.unless_confirmed, shop.store, shop.checker, shop.router)
    tasks = [asyncio.create_task(check(job)) for job in jobs]
    # The clock moves when a check waits for it. The others may be waiting for that one, to share its answers.
    while not all(task.done() for task in tasks):
        await shop.counts()
        if sleepers:
            at, woken = sleepers.pop(0)
            shop.wait(max(0, at - shop.clock.now) + 0.001)
            woken.set()
    assert [task.result() for task in tasks] == [None] * 6


@in_one_store
async def test_answers_from_before_the_change_do_not_renew_a_page(shop):
    shop.configure(devices=DEVICES, page={"interval": "2h"}, changeProbe={"ratePerSecond": 1e6})
    await reprice(shop, noticed_on=6)
    await shop.store.rewrite_targets(lambda page, now: page.with_job("desktop", due_at=now))
    await shop.work()
    assert await shop.crawl("/p/1", "desktop", checked=False) == shop.shop.truth("/p/1", "desktop")


@in_one_store
async def test_a_dry_run_notices_nothing(shop):
    shop.configure(changeProbe={"ratePerSecond": 1e6, "dryRun": True})
    for item in shop.shop.items.values():
        item.cents += 5000
        await shop.crawl(f"/p/{item.id}", "desktop")
    assert (await mass_change.read(shop.store.look_up, SITE)).at == 0


async def test_a_canary_that_trips_on_a_rule_puts_the_site_in_doubt(watched):
    rig = await watched(4, probe={"canary": {"minSample": 2}})
    for product in rig.products.values():
        product.price += 1
    await rig.start("canary")
    assert (await rig.finish()).tripped
    assert (await mass_change.read(rig.store.look_up, SITE)).at == rig.clock.now


@pytest.mark.parametrize("repriced, sampled", [((), 10), (range(1, 10), 12)])
@in_one_store
async def test_a_scheduled_canary_goes_past_its_first_pages_only_if_one_has_changed(shop, repriced, sampled):
    async def count_as_a_large_site(session):
        session.add_to_history_total(f"pages of {SITE}", 1000)

    await shop.write(count_as_a_large_site)
    await shop.write(scheduler.start_scheduled, shop.router)
    shop.wait(HOUR)
    await reprice(shop, noticed_on=0, items=repriced)
    await shop.write(scheduler.start_scheduled, shop.router)
    assert (await shop.finish_pass()).run.record.probed == sampled


@in_one_store
async def test_a_pass_that_waits_for_the_rate_holds_up_no_due_check(shop):
    shop.wait(7 * 24 * HOUR - 4 * HOUR)
    ask, is_stuck = shop.shop.ask, asyncio.Event()

    async def never(*_, **__):
        is_stuck.set()
        await asyncio.Future()

    shop.shop.ask = never
    sweep = asyncio.create_task(shop.sweep())
    await is_stuck.wait()
    shop.shop.ask = ask
    assert await due_check.unless_confirmed(shop.store, shop.checker, shop.router, await shop.claim()) is None
    sweep.cancel()


@in_one_store
async def test_a_check_asks_its_own_inputs_while_another_waits_for_one_that_they_share(shop):
    ask, is_stuck, asked = shop.shop.ask, asyncio.Event(), asyncio.Queue()

    async def hang_once(router, request, *arguments, **options):
        if not is_stuck.is_set():
            is_stuck.set()
            await asyncio.Future()
        asked.put_nowait(request.url)
        return await ask(router, request, *arguments, **options)

    shop.shop.ask = hang_once
    first = asyncio.create_task(shop.crawl("/p/4", "desktop"))
    await is_stuck.wait()
    second = asyncio.create_task(shop.crawl("/p/5", "desktop"))
    while not (await asked.get()).endswith("/api/items/5"):
        pass
    assert not second.done()
    first.cancel()
    assert await second == shop.shop.truth("/p/5", "desktop")


@in_one_store
async def test_at_a_spent_rate_a_copy_in_doubt_goes_first(shop):
    shop.configure(changeProbe={"ratePerSecond": 2})
    await shop.write(lambda session: CallRate(session, shop.router, SITE).take_for_check(8))
    shop.wait(4)

    async def turns(session):
        rate = CallRate(session, shop.router, SITE)
        await rate.take_for_check(8)
        return [await rate.opens_for_check(lead) for lead in (Lead.URGENT, Lead.ALL, Lead.HALF, Lead.NONE)]

    opens_at = await shop.write(turns)
    assert opens_at == sorted(set(opens_at))


@in_one_store
async def test_a_webhook_gets_its_call_beside_a_standing_line_of_copies_in_doubt(shop):
    shop.configure(changeProbe={"ratePerSecond": 10})

    async def crawl_until(end):
        while shop.clock.now < end:
            if opens_at := await shop.write(
                lambda one: CallRate(one, shop.router, SITE).take_for_check(1, Lead.URGENT)
            ):
                shop.wait(min(opens_at, end) - shop.clock.now + 1e-6)

    await crawl_until(shop.clock.now + 10)
    shop.store.sleep_until = crawl_until
    assert await Pacer(shop.store).take(shop.router, SITE, 3, "hook") == 1


@in_one_store
async def test_at_a_low_rate_a_backlog_of_webhooks_leaves_calls_for_checks_before_serving(shop):
    shop.configure(changeProbe={"ratePerSecond": 1})
    granted = []

    async def crawl_until(end):
        while shop.clock.now < end:
            shop.wait(min(0.5, end - shop.clock.now) + 1e-6)
            if not await shop.write(lambda one: CallRate(one, shop.router, SITE).take_for_check()):
                granted.append(shop.clock.now)

    shop.store.sleep_until, pacer = crawl_until, Pacer(shop.store)
    for _ in range(30):
        assert await pacer.take(shop.router, SITE, 1, "hook")
    assert sum(at > shop.clock.now - 30 for at in granted) >= 10


@in_one_store
async def test_pages_that_do_not_answer_do_not_keep_the_canary_from_tripping(shop):
    await reprice(shop, noticed_on=0, items=range(1, 10))
    ask, failing = shop.shop.ask, []

    async def fail_for_one_product(router, request, *arguments, **options):
        if "/api/items/" in request.url and not failing:
            failing.append(request.url)
        if request.url in failing:
            return Reply(shop.clock.now, error="its reply is too large to compare")
        return await ask(router, request, *arguments, **options)

    shop.shop.ask = fail_for_one_product
    shop.configure(devices=DEVICES, changeProbe={"ratePerSecond": 1e6, "canary": {"minSample": 6}})
    await shop.write(passes.start, shop.router, "canary", "operator", dry_run=False)
    run = (await shop.finish_pass()).run
    assert (run.record.failed, len(run.tripped)) == (1, 1)


@in_one_store
async def test_a_short_interval_does_not_keep_a_busy_page_from_its_rule(shop):
    rules = [ONLY_THE_FIRST | {"extract": {"name": "item.name"}}]
    shop.configure(devices=DEVICES, page={"interval": "3h"}, changeProbe={"ratePerSecond": 1e6, "rules": rules})
    await shop.served("/p/1", times=100)
    shop.wait(2 * HOUR)
    claim = partial(shop.write, claim_check, shop.router, shop.address("/p/1"), "desktop", None)
    first = await claim()
    await shop.make_check(shop.address("/p/1"), first)
    shop.wait(1)
    second = await claim()
    assert (first.rule, second is None or second.rule is not None) == (None, True)


@in_one_store
async def test_at_the_first_signs_a_page_with_only_a_rule_is_checked_once(shop):
    await reprice(shop, noticed_on=2)
    rules = [ONLY_THE_FIRST | {"extract": {"name": "item.name"}}]
    shop.configure(changeProbe={"ratePerSecond": 1e6, "rules": rules, "inputs": {"enabled": False}})
    claim = partial(shop.write, claim_check, shop.router, address := shop.address("/p/1"), "desktop", None)
    first, seen = await claim(), Observation(shop.clock.now, shop.clock.now, "", {"item.name": '"Kettle"'})
    await shop.write(store_check, shop.router, ProbeResult(address, first.rule, seen), doubt=first.doubt)
    shop.wait(1)
    assert (first.doubt, await claim()) == ("first-signs", None)


@in_one_store
async def test_the_canary_does_not_repeat_the_sweep_that_crawlers_have_called_for(shop):
    await reprice(shop, noticed_on=6, items=range(1, 10))
    shop.configure(devices=DEVICES, changeProbe={"ratePerSecond": 1e6, "canary": {"minSample": 12}})
    await shop.write(passes.start, shop.router, "canary", "operator", dry_run=False)
    run = (await shop.finish_pass()).run
    assert (run.tripped, len(run.held_off)) == ([], 1)


def with_an_api_host(shop, monkeypatch):
    """Gives the API a rate of its own, as if it were on another host."""
    monkeypatch.setattr(refresh, "_host", lambda one: "api" if "/api/" in one.request.url else SITE)
    return lambda session: CallRate(session, shop.router, "api").slow_down(session.now, MINUTE)


async def make_unchecked(shop, path, devices):
    async def rewrite(session):
        page = await session.page(shop.address(path))
        copies = {
            device: replace(copy, inputs=replace(copy.inputs, unchecked="it shows the clock"))
            for device, copy in page.copies.items()
            if device in devices
        }
        session.put(replace(page, copies=page.copies | copies))

    await shop.write(rewrite)


async def devices_in_doubt(shop, path):
    doubted_at = (await mass_change.read(shop.store.look_up, SITE)).doubted_at
    return [device for device, copy in (await shop.page(path)).copies.items() if timetable.in_doubt(copy, doubted_at)]


@in_one_store
async def test_a_retry_that_a_paused_host_keeps_from_its_call_is_no_check(shop, monkeypatch):
    with_an_api_host(shop, monkeypatch)
    ask, shop.shop.items[4].cents = shop.shop.ask, 7777

    async def refuse(router, request, *arguments, **options):
        if "/api/" in request.url:
            return Reply(shop.clock.now, error="it answered 429", struggling=True, retry_after=MINUTE)
        return await ask(router, request, *arguments, **options)

    shop.shop.ask = refuse
    for pause in (5, 10):
        await shop.crawl("/p/4", "desktop")
        assert await pause_of(shop, "/p/4") == pause
        shop.wait(pause + 1)
    shop.shop.ask = ask
    shop.wait(MINUTE)
    assert await shop.crawl("/p/4", "desktop") == shop.shop.truth("/p/4", "desktop")


@in_one_store
async def test_a_copy_that_can_not_be_confirmed_stays_in_doubt_until_its_inputs_are_asked(shop, monkeypatch):
    await reprice(shop, noticed_on=6)
    await make_unchecked(shop, "/p/2", DEVICES)
    await shop.write(with_an_api_host(shop, monkeypatch))
    await shop.crawl("/p/2", "desktop")
    assert (await detail_of(shop, "/p/2"), await pause_of(shop, "/p/2")) == ("stale", 5)
    shop.wait(2 * MINUTE)
    await shop.crawl("/p/2", "desktop")
    assert await detail_of(shop, "/p/2") == "fresh"


@in_one_store
async def test_an_input_that_is_now_excluded_keeps_no_copy_in_doubt(shop):
    await reprice(shop, noticed_on=6)
    shop.shop.api_status = 403
    await shop.crawl("/p/2", "desktop")
    shop.wait(6)
    shop.configure(devices=DEVICES, changeProbe={"ratePerSecond": 1e6, "inputs": {"exclude": ["/api/"]}})
    await shop.crawl("/p/2", "desktop")
    shop.wait(11 * MINUTE)
    assert await detail_of(shop, "/p/2") == "fresh"
    assert await shop.write(claim_check, shop.router, shop.address("/p/2"), "desktop", None) is None


@pytest.mark.parametrize("status", [403, 500])
@in_one_store
async def test_a_retry_asks_only_the_inputs_that_failed(shop, status):
    await reprice(shop, noticed_on=6)
    shop.shop.api_status = status
    await shop.crawl("/p/2", "desktop")
    ask, asked = shop.shop.ask, set()

    async def note(router, request, *arguments, **options):
        asked.add(request.kind)
        return await ask(router, request, *arguments, **options)

    shop.shop.ask, shop.shop.api_status = note, 200
    shop.wait(6)
    await shop.crawl("/p/2", "desktop")
    assert (asked, await detail_of(shop, "/p/2")) == ({"data"}, "fresh")


@pytest.mark.parametrize("unchecked, pause", [("mobile", 5), ("desktop", 0)])
@in_one_store
async def test_a_rule_ends_the_doubt_only_of_the_copy_that_its_inputs_can_not_confirm(shop, unchecked, pause):
    await reprice(shop, noticed_on=6)
    await make_unchecked(shop, "/p/1", [unchecked])

    async def ask(_router, _address, _rule, _call):
        return Observation(shop.clock.now, shop.clock.now, "", {"item.name": '"Kettle"'})

    probe = {"ratePerSecond": 1e6, "rules": [ONLY_THE_FIRST | {"extract": {"name": "item.name"}}], "renderCheck": False}
    _, start = await serving(shop, SimpleNamespace(ask=ask), changeProbe=probe)
    shop.shop.api_status = 403
    await (await start()).task
    [other] = set(DEVICES) - {unchecked}
    assert await devices_in_doubt(shop, "/p/1") == [other]
    assert round(max(0, (await shop.page("/p/1")).copies[other].check.not_before - shop.clock.now)) == pause
