"""What the shop's page for changing a product accepts."""

from decimal import Decimal
from types import SimpleNamespace

import aiohttp
import pytest

from truepage.demo.backstage import Backstage
from truepage.demo.catalogue import initial_products
from truepage.demo.shop import Shop

KETTLE = "/backstage/products/101"


@pytest.fixture
async def opened():
    shop, backstage = Shop(), Backstage()
    backstage.stage = SimpleNamespace(shop=shop)
    async with shop.open(backstage.routes), aiohttp.ClientSession(shop.url) as http:
        yield shop, http


async def test_a_visitor_changes_a_product(opened):
    shop, http = opened
    change = {"price": "9.5", "title": " Swan  Kettle ", "view": True}
    assert (await http.post(KETTLE, json=change, headers={"Origin": shop.url})).status == 204
    kettle = shop.products["101"]
    assert (kettle.price, kettle.path, kettle.views) == (Decimal("9.5"), "/product/prd-101/swan-kettle", 304)
    assert list(kettle.former_paths) == ["/product/prd-101/gooseneck-kettle"]


@pytest.mark.parametrize(
    "headers",
    [{}, {"Origin": "null"}, {"Origin": "http://other.test"}, {"Origin": "http://other.test", "Host": "other.test"}],
)
async def test_another_site_changes_nothing(opened, headers):
    shop, http = opened
    assert (await http.post(KETTLE, json={"price": "1"}, headers=headers)).status == 403
    assert shop.products == initial_products()


@pytest.mark.parametrize(
    "body",
    [
        b"price=1",
        b'{"title": "\xff"}',
        b'{"price": 1}',
        b'{"price": "0"}',
        b'{"price": "NaN", "title": "Swan"}',
        b'{"price": "1", "title": "!!"}',
        b'{"title": "a\\u001bb"}',
        b'{"title": "%s"}' % (b"a" * 61),
    ],
)
async def test_a_bad_change_is_refused_whole(opened, body):
    shop, http = opened
    assert (await http.post(KETTLE, data=body, headers={"Origin": shop.url})).status == 400
    assert shop.products == initial_products()
