from decimal import Decimal

import aiohttp

from truepage.demo.shop import Shop


async def test_a_changed_product_shows_in_the_api_and_the_sitemap():
    shop = Shop()
    async with shop.open(), aiohttp.ClientSession(shop.url) as http:
        kettle = shop.products["101"]
        kettle.slug, kettle.views, kettle.variants[0].price = "swan-kettle", 7, Decimal("59.5")

        product = await (await http.get("/api/products/101")).json()
        assert (product["url"], product["views"]) == ("/product/prd-101/swan-kettle", 7)
        assert product["variants"][0]["price"] == "59.50"
        for listing in ("/api/catalogue", "/api/categories/brewing"):
            assert (await (await http.get(listing)).json())["products"][0]["price"] == "59.50"
        assert f"<loc>{shop.url}/product/prd-101/swan-kettle</loc>" in await (await http.get("/sitemap.xml")).text()
        assert (await http.get("/api/products/999")).status == 404
