import asyncio
from types import SimpleNamespace

from support.rig import HOUR

from truepage.serve.checks import Checks, claim_check, judge_check


async def test_a_check_that_got_its_call_is_waited_for_though_the_next_got_none(watched):
    rig = await watched(4, probe={"ratePerSecond": 0.001, "serveCheck": {"wait": "60s"}}, seed=False)
    rig.wait(2 * HOUR)
    rig.products[1].price, asked, answer = 12, asyncio.Event(), asyncio.Event()

    async def ask(_router, address, _rule, _call):
        asked.set()
        await answer.wait()
        return rig.look(address).seen

    checks, visit = Checks(rig.store, SimpleNamespace(ask=ask)), SimpleNamespace(router=rig.router, device="desktop")
    addresses = [rig.address(product.path) for product in rig.products.values()]
    started = [checks.start(visit, addresses[0], None)]
    await asked.wait()
    started += [checks.start(visit, address, None) for address in addresses[1:]]

    async def first_crawler():
        await checks.verdict(visit, started[0])
        return answer.is_set() and await rig.state()

    first = asyncio.create_task(first_crawler())
    await asyncio.wait(
        [asyncio.create_task(checks.verdict(visit, check)) for check in started[1:]], return_when="FIRST_COMPLETED"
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
    checks, visit = Checks(rig.store, None), SimpleNamespace(router=rig.router, device="desktop")
    assert checks.due(visit, address.id, (await rig.page(address.key)).copies["desktop"], "fresh", None)
    reply = asyncio.create_task(checks.verdict(visit, checks.start(visit, address, None)))
    for _ in range(5):
        await rig.counts()
    assert not reply.done()
    await rig.write(judge_check, rig.router, rig.look(address))
    await reply
    assert await rig.state() == "wrong"
