"""A render that disagrees with the last answer of its rule is worth a call, unless that answer is known to be old."""

import pytest
from support.shop import Product
from support.true_histories import TrueHistory

from truepage.db.rate_limits import CallRate

PATH = Product(1).path


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize("reported, check", [("changed", "owed"), ("revalidate", "")])
async def test_at_a_short_rate_the_rule_is_asked_again_only_if_the_disagreement_is_a_surprise(rig, reported, check):
    history = TrueHistory(rig.store, rig.clock, 0, [])
    await history.begin()
    await history.edit({"ratePerSecond": 2})
    [endpoint] = history.router.endpoints
    history.shop.change(1, price=99)
    await getattr(history, reported)(PATH)
    await history.write(lambda session: CallRate(session, history.router, endpoint).take_for_check(6))
    await history.work(1)
    assert (await history.page(PATH)).copies["desktop"].check.state == check
