import asyncio
from types import SimpleNamespace

from support.rig import HOUR

from truepage.serve.checks import Checks


async def test_a_check_that_got_its_call_is_waited_for_though_the_next_got_none(watched):
    rig = await watched(4, probe={"ratePerSecond": 0.001, "serveCheck": {"wait": "60s"}}, seed=False)
    rig.wait(2 * HOUR)
    rig.products[1].price, answer = 12, asyncio.Event()

    async def ask(_router, address, _rule, _call):
        await answer.wait()
        return rig.look(address).seen

    checks, visit = Checks(rig.store, SimpleNamespace(ask=ask)), SimpleNamespace(router=rig.router, device="desktop")
    started = [checks.start(visit, rig.address(product.path), None) for product in rig.products.values()]

    async def first_crawler():
        await checks.verdict(visit, started[0])
        return answer.is_set() and await rig.state()

    first = asyncio.create_task(first_crawler())
    await checks.verdict(visit, started[-1])
    await rig.counts()
    answer.set()
    assert await first == "wrong"
    await started[1]
    for check in started:
        check.cancel()
    await asyncio.gather(*started, return_exceptions=True)
