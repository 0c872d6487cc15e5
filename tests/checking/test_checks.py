import asyncio
from types import SimpleNamespace

from support.rig import HOUR

from truepage.checking.serve_check import ServeChecks, claim_check, store_check
from truepage.serving.plan import wants_check


async def test_a_check_that_got_its_call_is_waited_for_though_the_next_got_none(watched):
    rig = await watched(4, probe={"ratePerSecond": 0.001, "serveCheck": {"wait": "60s"}}, seed=False)
    rig.wait(2 * HOUR)
    rig.products[1].price, asked, answer = 12, asyncio.Event(), asyncio.Event()

    async def ask(_router, address, _rule, _call):
        asked.set()
        await answer.wait()
        return rig.look(address).observation

    checks = ServeChecks(rig.store, SimpleNamespace(ask=ask))
    addresses = [rig.address(product.path) for product in rig.products.values()]
    started = [checks.start(rig.router, addresses[0], "desktop", None)]
    await asked.wait()
    started += [checks.start(rig.router, address, "desktop", None) for address in addresses[1:]]

    async def first_crawler():
        await checks.wait_for(rig.router, started[0])
        return answer.is_set() and await rig.state()

    first = asyncio.create_task(first_crawler())
    await asyncio.wait(
        [asyncio.create_task(checks.wait_for(rig.router, check)) for check in started[1:]],
        return_when="FIRST_COMPLETED",
    )
    await rig.counts()
    answer.set()
    assert await first == "wrong"
    for check in started:
        check.cancel()
    await asyncio.gather(*started, return_exceptions=True)


async def test_a_reply_waits_for_the_check_that_another_process_makes(watched):
    rig = await watched(probe={"serveCheck": {"wait": "60s"}})
    rig.wait(2 * HOUR)
    rig.products[1].price, address = 12, rig.address(rig.products[1].path)
    assert await rig.write(claim_check, rig.router, address, "desktop", None) is True
    checks, hit = ServeChecks(rig.store, None), await rig.store.hit(address, "desktop")
    assert wants_check(rig.router, address, hit, rig.clock.now, is_pending=False)
    reply = asyncio.create_task(checks.wait_for(rig.router, checks.start(rig.router, address, "desktop", None)))
    for _ in range(5):
        await rig.counts()
    assert not reply.done()
    await rig.write(store_check, rig.router, rig.look(address))
    await reply
    assert await rig.state() == "wrong"
