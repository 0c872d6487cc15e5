import pytest
from support.histories import DEVICES, History
from support.shop import Product


class WithChecks(History):
    """A serve check may overtake a sweep's answer."""

    def steps(self):
        return super().steps() | {self.serve_check: 1}

    async def serve_check(self):
        product = self.rig.products[self.some_product()]
        result = self.rig.look(self.rig.address(product.path))
        await self.condemn(result.address, product, result.observation.asked_at)
        await self.rig.judge(result)


@pytest.mark.parametrize("seed", range(8))
async def test_a_copy_seen_to_differ_is_never_served_and_renders_stop_with_the_changes(watched, seed):
    rig = await watched(2, devices=DEVICES)
    history = WithChecks(rig, seed)
    await history.run(200)
    assert history.condemned
    renders = await history.come_to_rest()
    assert (max(renders) <= 4, renders[-2:]) == (True, [0, 0])
    record = await rig.sweep()
    assert (record.unchanged, record.page_mismatch, record.held) == (2, 0, 0)


@pytest.mark.parametrize("seed", range(2))
async def test_renders_stop_even_if_the_site_never_draws_what_its_endpoint_says(watched, seed):
    rig = await watched(2, devices=DEVICES)
    history = History(rig, seed)
    await history.run(100)
    await history.crash()
    renders = []
    for _ in range(5):
        await rig.revalidate(*(product.path for product in rig.products.values() if not renders))
        await rig.sweep()
        rig.tick()
        renders.append(len(await rig.drain(Product(1, price=98).rendered())))
    assert renders[-2:] == [0, 0]
