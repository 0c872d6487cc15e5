"""With no rule, crawlers end up with the truth, renders stop when nothing shows, and a false lesson is unlearned."""

import pytest
from support.api_shop import POPULAR
from support.input_histories import DEVICES, InputHistory, without_audits
from support.rig import DAY, HOUR, MINUTE

from truepage.checking import passes
from truepage.checking.inputs import checker, watcher

TROUBLES = {
    "shared inputs and thresholds": ["new_banner", "stock_runs_out_or_comes_in"],
    "deploys and devices": ["deploy", "deploy_for_phones"],
    "deletions, failures and sales": ["deletion", "failing_api", "sale_that_ends"],
}
TROUBLES["all at once"] = [name for names in TROUBLES.values() for name in names]


@pytest.fixture
async def history(rig, monkeypatch):
    return without_audits(rig, monkeypatch)


# In seed 7 a change goes back just as its page is rendered. In seed 17 a render is the first to see a change.
@pytest.mark.parametrize(
    "troubles, seed", [*((name, 0) for name in TROUBLES), *(("shared inputs and thresholds", n) for n in (7, 17))]
)
async def test_every_page_ends_up_true_and_renders_stop(rig, monkeypatch, troubles, seed):
    history = InputHistory(rig.store, rig.clock, seed)
    await history.begin()
    await history.run(70, TROUBLES[troubles])
    await history.come_to_rest()
    assert await history.wrong_pages() == [], history.story
    monkeypatch.setattr(checker, "AUDITS_OF_IGNORED", 0)
    await history.cost_of_a_sweep()
    assert await history.cost_of_a_sweep() == 0, history.story


async def test_counters_soon_cost_nothing_and_a_price_costs_its_three_pages(history):
    await history.begin()
    costs = []
    for _ in range(7):
        await history.drift()
        costs.append(await history.cost_of_a_sweep())
    assert costs[-3:] == [0, 0, 0], costs
    history.shop.items[3].cents = 4242
    assert await history.cost_of_a_sweep() == 3
    assert await history.wrong_pages() == []


async def test_a_false_lesson_is_unlearned_and_every_page_that_relied_on_it_is_mended(history, monkeypatch):
    await history.begin()
    items = history.shop.items.values()
    for step in (3, -2, 5, -1):
        for item in items:
            item.score += step
        cost = await history.cost_of_a_sweep()
    assert cost == 0
    for item in items:
        item.score = POPULAR
    assert await history.cost_of_a_sweep() == 0
    assert len(await history.wrong_pages()) == len(DEVICES) * len(items)

    monkeypatch.setattr(checker, "AUDITS_OF_IGNORED", 1)
    history.wait(DAY)
    await history.crawl("/p/1", "desktop")
    monkeypatch.setattr(checker, "AUDITS_OF_IGNORED", 0)
    for step in (history.work, history.watch, history.work):
        await step()
    assert await history.wrong_pages() == []


async def test_a_site_that_comes_due_unchanged_is_rendered_only_at_its_greatest_age(history):
    await history.begin(interval="1d")
    first = len(history.shop.renders)
    for _ in range(6 * 4):
        history.wait(6 * HOUR)
        await history.work()
        assert await history.standing("/p/1") == "fresh"
    assert len(history.shop.renders) == first
    history.wait(DAY + MINUTE)
    await history.work()
    assert {path for path, _ in history.shop.renders[first:]} >= set(history.shop.paths)


async def test_a_deploy_that_flips_back_and_forth_costs_a_bounded_number_of_renders(history):
    await history.begin()
    costs = []
    for flip in range(12):
        history.shop.build, before = "ba"[flip % 2], len(history.shop.renders)
        history.wait(MINUTE + 1)
        await history.watch()
        await history.work()
        costs.append(len(history.shop.renders) - before)
    assert costs[0] >= len(history.shop.paths)
    assert costs[-4:] == [0] * 4, costs
    assert await history.cost_of_a_sweep() == 0
    for build in "ab":
        history.shop.build = build
        for _ in range(2):
            history.wait(3 * HOUR)
            await history.watch()
        await history.work()
        assert await history.wrong_pages() == [], "once the version holds, it is followed"


async def test_a_shuffled_block_costs_nothing_until_a_price_in_it_changes(history):
    shop = history.shop
    shop.recommends = True
    await history.begin()
    assert [await history.cost_of_a_sweep() for _ in range(4)][-2:] == [0, 0]

    async def showing(price):
        pages = [(path, device) for path in shop.paths for device in DEVICES]
        return {path for path, device in pages if price in (await history.crawl(path, device, checked=False))[1]}

    mentions = {item.id: await showing(f"${item.cents / 100:.2f}") for item in shop.items.values()}
    item = shop.items[max(mentions, key=lambda n: len(mentions[n]))]
    assert len(mentions[item.id]) > 3, "other products recommend it"
    old, item.cents = f"${item.cents / 100:.2f}", 4242
    await history.cost_of_a_sweep()
    for step in (history.watch, history.work):
        await step()
    assert await showing(old) == set()


@pytest.mark.parametrize("sorted_at_once", [3, 1000])
async def test_a_shared_change_reaches_the_most_crawled_pages_first_and_then_all(history, monkeypatch, sorted_at_once):
    monkeypatch.setattr(watcher, "_MOST_CRAWLED", 2)
    monkeypatch.setattr(watcher, "_SORTED_AT_ONCE", sorted_at_once)
    monkeypatch.setattr(watcher, "_IN_A_TURN", 4)
    await history.begin()
    for path in ("/p/2", "/p/5"):
        await history.served(path, times=9)
    history.shop.banner = "Closed on Sunday"
    history.wait(DAY / 2)
    await history.crawl("/", "desktop")

    async def outdated():
        return {path for path in history.shop.paths if await history.standing(path) == "outdated"} - {"/"}

    while not await outdated():
        assert await history.watcher.spread_one()
    assert await outdated() == {"/p/2", "/p/5"}
    await history.watch()
    assert await outdated() == set(history.shop.paths) - {"/"}


async def test_a_dry_run_changes_no_copy_and_the_next_real_check_spreads_what_it_saw(history):
    await history.begin()
    rendered, item = len(history.shop.renders), next(iter(history.shop.items.values()))
    item.cents += 1
    history.wait(MINUTE)
    assert (await history.sweep(dry_run=True)).run.record.changed > 1
    for step in (history.watch, history.work):
        await step()
    assert len(history.shop.renders) == rendered
    assert await history.wrong_pages()

    # Only the inputs are asked, so no page's own check finds the change.
    history.wait(MINUTE)
    pages = [await history.page(path) for path in history.shop.paths]
    await history.checker.check_all(
        history.router, pages, [history.address(path) for path in history.shop.paths], history.clock.now, "check"
    )
    for step in (history.watch, history.work):
        await step()
    assert await history.wrong_pages() == []


async def test_the_canary_notices_a_sale_with_no_rule(history):
    await history.begin(canary={"minSample": 5})
    for item in history.shop.items.values():
        item.cents += 1
    history.wait(MINUTE)
    run = (await history.sweep("canary")).run
    assert (run.record.changed, len(run.tripped)) == (5, 1)


async def test_on_a_small_site_the_canary_takes_pages_in_turn_and_grows_only_when_it_could_start_a_sweep(history):
    await history.begin(canary={"minSample": 6})

    async def canary():
        history.wait(30 * MINUTE)
        await history.write(passes.start, history.router, "canary", "schedule", dry_run=False)
        return (await history.finish_pass()).run

    began = history.store.now() + 1
    assert [(await canary()).record.probed for _ in range(3)] == [3, 3, 3]
    assert all([(await history.page(path)).target.checked_at > began for path in history.shop.paths])
    for item in history.shop.items.values():
        item.cents += 1
    run = await canary()
    assert (run.record.changed, len(run.tripped)) == (6, 1)
    await history.finish_pass()
    assert (await canary()).record.probed == 3, "the changed pages are only waiting for their renders"


async def test_the_changes_of_many_pages_own_inputs_are_carried_in_one_step(history):
    await history.begin()
    for item in history.shop.items.values():
        item.cents += 1
    history.wait(MINUTE)
    pages = [await history.page(path) for path in history.shop.paths]
    ids = sorted({one for page in pages for one in checker.ids_to_ask(page)})
    await history.checker.refresher.refresh(history.router, ids, history.store.now(), "check")
    assert await history.watcher.spread_one()
    assert {await history.standing(path) for path in history.shop.paths} == {"wrong"}
    assert not await history.watcher.spread_one()


@pytest.mark.parametrize("deleted, expected", [({1}, "wrong"), ({1, 2, 3, 4, 5, 6}, "fresh")])
async def test_one_404_withdraws_its_page_but_a_whole_endpoints_do_not(history, deleted, expected):
    await history.begin()
    history.shop.deleted = deleted
    await history.sweep()
    assert await history.standing("/p/1") == expected


async def test_a_page_that_has_just_changed_is_checked_sooner_than_a_still_one(history):
    await history.begin()
    history.shop.items[1].cents = 4242
    await history.cost_of_a_sweep()
    history.wait(20 * MINUTE)
    for path, is_asked in (("/p/2", False), ("/p/1", True)):
        before = history.shop.calls
        await history.crawl(path, "desktop")
        assert (history.shop.calls > before) == is_asked


async def test_a_quiet_number_that_the_page_only_seems_to_show_does_not_make_it_wrong(history):
    history.shop.banner = "Returns within 795 days"
    await history.begin()
    for stock in (700, 690, 680, 670, 795):
        for item in history.shop.items.values():
            item.stock = stock
        await history.cost_of_a_sweep()
    await history.revalidate("/p/3")
    await history.work()
    history.shop.items[3].stock = 790
    await history.sweep()
    assert await history.standing("/p/3") == "outdated"
