import asyncio
from types import SimpleNamespace

from support.rig import HOUR

from truepage.checking.serve_check import claim_check, store_check
from truepage.checking.serve_check_runner import ServeChecks
from truepage.serving.plan import wants_check


async def test_a_check_that_got_its_call_is_waited_for_though_the_next_got_none(watched):
    rig = await watched(4, probe={"ratePerSecond": 0.001, "serveCheck": {"wait": "60s"}}, seed=False)
    rig.wait(2 * HOUR)
    rig.products[1].price, asked, answer = 12, asyncio.Event(), asyncio.Event()

    async def ask(_router, address, _rule, _call):
        asked.set()
        await answer.wait()
        return rig.look(address).observation

    checks = ServeChecks(rig.store, lambda: rig.router, SimpleNamespace(ask=ask), None)
    addresses = [rig.address(product.path) for product in rig.products.values()]
    hits = [await rig.store.hit(address, "desktop") for address in addresses]
    started = [checks.start(rig.router, addresses[0], "desktop", hits[0])]
    await asked.wait()
    started += [checks.start(rig.router, addresses[n], "desktop", hits[n]) for n in (1, 2, 3)]

    async def first_crawler():
        await checks.wait_for(started[0])
        return answer.is_set() and await rig.state()

    first = asyncio.create_task(first_crawler())
    await checks.wait_for(started[-1])
    answer.set()
    assert await first == "wrong"
    await asyncio.gather(*(check.task for check in started))


async def test_a_reply_waits_for_the_check_that_another_process_makes(watched):
    rig = await watched(probe={"serveCheck": {"wait": "60s"}})
    rig.wait(2 * HOUR)
    rig.products[1].price, address = 12, rig.address(rig.products[1].path)
    assert await rig.write(claim_check, rig.router, address, "desktop", None)
    checks, hit = ServeChecks(rig.store, lambda: rig.router, None, None), await rig.store.hit(address, "desktop")
    assert wants_check(rig.router, address, hit, rig.clock.now, 0, is_pending=False)
    reply = asyncio.create_task(checks.wait_for(checks.start(rig.router, address, "desktop", hit)))
    for _ in range(5):
        await rig.counts()
    assert not reply.done()
    await rig.write(store_check, rig.router, rig.look(address))
    await reply
    assert await rig.state() == "wrong"


async def test_while_checks_wait_for_the_rate_only_a_busy_copy_is_checked(watched):
    rig = await watched(14, probe={"ratePerSecond": 0.001}, seed=False)
    rig.wait(2 * HOUR)
    await rig.served(rig.products[14].path, times=200)

    async def ask(_router, address, _rule, _call):
        return rig.look(address).observation

    checks, started = ServeChecks(rig.store, lambda: rig.router, SimpleNamespace(ask=ask), None), []
    for address in (rig.address(product.path) for product in rig.products.values()):
        started.append(checks.start(rig.router, address, "desktop", await rig.store.hit(address, "desktop")))
        await (started[-1].task if started[-1] else rig.counts())
    assert [bool(check) for check in (started[0], *started[-3:])] == [True, False, False, True]
