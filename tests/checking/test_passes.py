import pytest
from support.rig import DAY, GONE, HOUR, MINUTE
from support.shop import WRONG_FIELD, rule

from truepage.checking import pass_leasing, passes, scheduler, serve_check
from truepage.checking.serve_check import claim_check
from truepage.db import nodes, rate_limits
from truepage.db.rate_limits import CallRate
from truepage.db.session import Session
from truepage.invalidation import scopes
from truepage.model.structs import replace

CANARY = {"canary": {"size": 10, "minSample": 5, "threshold": 0.3}}


async def on_rate(rig, method, *arguments):
    return await rig.write(lambda session: method(CallRate(session, rig.router, "pdp"), *arguments))


def ids(share):
    return [int(address.path.split("/")[2]) for address, _ in share.asks]


async def test_a_sweep_covers_targets_in_rotation_least_recently_checked_first(watched):
    rig = await watched(5)
    await rig.list("/no-rule")
    await rig.drain()
    await rig.revalidate(rig.products[5].path)
    await rig.render(GONE)
    for product in (3, 1, 4, 2):
        await rig.check(product)
    await rig.start()
    share = await rig.take()
    assert ids(share) == [3, 1, 4, 2]
    await rig.store_share(share)
    run = await rig.finish()
    assert (run.record.probed, run.visited, run.expected) == (4, 5, 5)


async def test_watchers_share_a_sweep_and_it_outlives_one_of_them(watched):
    rig = await watched(9, probe={"ratePerSecond": 12})
    await rig.write(nodes.heartbeat, "doomed", ["watch"], 0)
    await rig.start()
    lost, second = await rig.take("doomed"), await rig.take()
    assert len(lost.asks) == 3 and not set(ids(lost)) & set(ids(second))
    rig.products[ids(lost)[0]].price = 12
    await rig.store_share(second)
    run = await rig.finish()
    assert (run.record.probed, run.record.changed) == (9, 1)
    await rig.store_share(lost)
    assert (await rig.write(passes.get, run.id)).record.probed == 9


async def test_a_sweep_that_is_asked_for_again_comes_back_to_what_it_had_seen(watched):
    rig = await watched(6, probe={"ratePerSecond": 12})
    first = await rig.start()
    done = await rig.take()
    await rig.store_share(done)
    under_way = await rig.take()
    results = [rig.look(address) for address, _ in under_way.asks]
    for product in rig.products.values():
        product.price = 12
    assert (await rig.start()).id == first.id
    await rig.store_share(await rig.take())
    await rig.store_share(under_way, results)
    assert (await rig.finish()).record.changed == 6


async def test_only_mismatches_with_no_change_behind_them_are_capped(watched):
    rig = await watched(6)
    rig.configure([rule(fields=[WRONG_FIELD])], {"maxTriggersPerSweep": 1, "ratePerSecond": 8})
    for product in (1, 2, 3):
        rig.products[product].price = 12
    record = await rig.sweep()
    assert (record.page_mismatch, record.triggered, record.deferred) == (6, 4, 2)


async def test_fifty_failures_in_a_row_stop_a_pass_and_the_next_starts_with_the_rest(watched):
    rig = await watched(70, probe={"ratePerSecond": 40})
    rig.failing = set(rig.products)
    await rig.start()
    run = await rig.finish()
    assert (run.stopped, 50 <= run.record.failed < 60) == ("the origin failed 50 times in a row", True)
    assert await rig.write(scheduler.next_due, rig.router, "sweep") == run.ended_at + 10 * MINUTE
    await rig.start()
    asked = [(await rig.page(address.path)).target.checked_at for address, _ in (await rig.take()).asks]
    assert max(asked) < run.began_at


async def test_passes_run_one_interval_after_the_last_or_the_first_start(watched):
    rig, started = await watched(seed=False), []
    for wait in (0, 29 * MINUTE, MINUTE, DAY - HOUR, HOUR):
        rig.wait(wait)
        await rig.write(scheduler.start_scheduled, rig.router)
        started.append([(await rig.finish()).kind for _ in await rig.write(Session.column, int, "running_passes")])
    assert started == [[], [], ["canary"], ["canary"], ["canary", "sweep"]]


async def test_checks_and_a_pass_share_one_rate_with_room_for_both(watched):
    rig = await watched(150, seed=False, probe={"ratePerSecond": 10})
    await rig.start()
    checks = swept = 0
    for _ in range(200):
        rig.wait(0.1)
        while await on_rate(rig, CallRate.take_for_check) is None:
            checks += 1
        while isinstance(
            share := await rig.write(pass_leasing.lease_batch, rig.router, "node"), pass_leasing.LeasedBatch
        ):
            swept += len(share.asks)
    assert (190 <= checks + swept <= 212, checks > 150, swept > 25) == (True, True, True), (checks, swept)


@pytest.mark.parametrize(("rate", "at_once"), [(0.01, 2), (0.625, 3), (2.5, 9), (40, 33)])
async def test_a_clump_of_checks_may_run_ahead_of_a_low_rate_and_pays_it_back(watched, rate, at_once):
    rig = await watched(seed=False, probe={"ratePerSecond": rate})
    for _ in range(at_once):
        rig.wait(0.0001)
        assert await on_rate(rig, CallRate.take_for_check) is None
    assert await on_rate(rig, CallRate.take_for_check) > rig.clock.now
    allowed, opens_at = await on_rate(rig, CallRate.allowed_for_pass, 1)
    assert (allowed, opens_at - rig.clock.now) == (0, pytest.approx(at_once / rate, abs=0.1))


async def test_a_slow_sweep_gets_past_many_urls_that_no_rule_owns(watched):
    rig = await watched(2, probe={"ratePerSecond": 1})
    await rig.list(*(f"/no-rule/{number}" for number in range(70)))
    for product in (1, 2):
        await rig.check(product)
    await rig.start()
    run = await rig.finish()
    assert (run.record.probed, run.visited) == (2, 72)


async def canary(rig, dry_run=False):
    await rig.start("canary", dry_run)
    return await rig.finish()


async def test_the_canary_keeps_to_one_sample_and_ignores_what_is_ignored(watched):
    rig, samples = await watched(30, probe=CANARY), []
    for stock in (1, 2):
        for product in rig.products.values():
            product.stock = stock
        await rig.start("canary")
        samples.append(await rig.take())
        await rig.store_share(samples[-1])
        run = await rig.finish()
        assert (run.record.ignored, run.tripped) == (10, [])
    assert ids(samples[0]) == ids(samples[1])


async def test_the_canary_invalidates_and_sweeps_once_per_holdoff(watched):
    rig = await watched(10, rules=[rule(invalidateScope="all")], probe=CANARY)
    for price, wait, dry_run, tripped in [
        (11, 0, True, True),
        (11, 0, False, True),
        (12, HOUR, False, False),
        (13, 6 * HOUR, False, True),
    ]:
        rig.wait(wait)
        for product in (1, 2, 3):
            rig.products[product].price = price
        assert bool((await canary(rig, dry_run)).tripped) is tripped
        if tripped and not dry_run:
            assert await rig.state(9) == "unverified"
            assert (await rig.finish()).record.verified == 7
            assert [await rig.state(product) for product in (1, 9)] == ["wrong", "verified"]
        assert await rig.write(Session.column, int, "running_passes") == []
    assert [row.source for row in await rig.write(scopes.in_force)] == ["canary"] * 2
    assert {found[0] for found in rig.served_wrong} == {"canary"}


async def test_too_small_a_sample_never_trips(watched):
    rig = await watched(4, probe=CANARY)
    for product in rig.products.values():
        product.price = 12
    assert not (await canary(rig)).tripped


@pytest.mark.parametrize("rate", [0.5, 10])
async def test_a_struggle_halves_any_rate(watched, rate):
    rig = await watched(seed=False, probe={"ratePerSecond": rate})
    rig.failing = {1}
    await rig.check()
    assert await on_rate(rig, CallRate.allowed_for_pass, 1) == (1, 2 / rate)


def two_rules():
    return [rule(label="odd", pathPattern=r"^/p/(\d*[13579])/"), rule(label="even")]


async def test_one_rules_retry_after_holds_up_no_other_and_loses_none_of_its_own(watched):
    rig = await watched(8, rules=two_rules())
    asked = rig.look(rig.address(rig.products[1].path))
    await rig.judge(
        asked._replace(observation=replace(asked.observation, values={}, error="429", struggling=True, retry_after=600))
    )
    began = rig.clock.now
    await rig.start()
    await rig.store_share(share := await rig.take())
    assert (sorted(ids(share)), rig.clock.now - began < MINUTE) == ([2, 4, 6, 8], True)
    rig.configure(two_rules(), {"serveCheck": {"maxAge": "1ms"}})
    claims = [
        await rig.write(claim_check, rig.router, rig.address(rig.products[n].path), "desktop", None) for n in (3, 2)
    ]
    assert [bool(claim and claim.rule) for claim in claims] == [False, True]
    assert ((await rig.finish()).record.unchanged, rig.clock.now - began > 590) == (8, True)


async def test_an_endpoint_that_is_down_is_given_up_alone(watched):
    rig = await watched(140, rules=two_rules(), probe={"ratePerSecond": 40})
    rig.failing = {n for n in rig.products if n % 2}
    await rig.start()
    run = await rig.finish()
    assert (run.stopped, run.record.unchanged) == ("the endpoint of odd failed 50 times in a row", 70)
    assert 50 <= run.record.failed < 70


async def test_a_node_that_is_busy_with_one_endpoint_takes_anothers_share(watched):
    rig = await watched(4, rules=two_rules())
    await rig.start()
    assert (await rig.write(pass_leasing.lease_batch, rig.router, "node", {"odd"})).endpoint == "even"


async def test_the_canary_finds_a_small_rules_pages_without_reading_every_target(watched):
    rig = await watched(5, probe=CANARY)
    await rig.list(*(f"/no-rule/{number}" for number in range(3000)))
    run = await canary(rig)
    assert (run.record.unchanged, run.progress["pdp"].rows_read < 300) == (5, True)


async def test_a_lease_and_a_check_lock_rates_so_that_they_can_not_deadlock(watched, monkeypatch):
    """A lease locks no rate that it passes over, and a check locks its hosts in the order of their names."""
    rig, locked, lock = await watched(2, probe={"ratePerSecond": 1}), [], rate_limits.locked_state
    await rig.start()
    await on_rate(rig, CallRate.take_for_pass, 60)
    monkeypatch.setattr(rate_limits, "locked_state", lambda session, name: locked.append(name) or lock(session, name))
    assert isinstance(await rig.write(pass_leasing.lease_batch, rig.router, "node"), pass_leasing.Later)
    assert locked == []
    await rig.write(serve_check._take, rig.router, {"b": 1, "c": 1, "a": 1}, rate_limits.Lead.ALL)
    assert list(dict.fromkeys(name[-1] for name in locked)) == ["a", "b", "c"]
