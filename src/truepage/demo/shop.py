"""Serves the demo's shop. Like any single-page app, it answers every page with the same empty shell and a 200."""

import contextlib
import json
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from xml.sax.saxutils import escape

from aiohttp import web

from truepage.demo.catalogue import CATEGORIES, Category, ShopProduct, initial_products

_STOREFRONT = Path(__file__).with_name("storefront")


class Shop:
    def __init__(self) -> None:
        self.products = initial_products()
        self.promise = "Free delivery over $50."
        """Every page ends with this. It is written in a script, so only a deploy changes it."""
        self.url = ""
        """Its origin, once it is open."""

    @property
    def paths(self) -> list[str]:
        """Returns the paths that its sitemap lists."""
        return ["/", *(category.path for category in CATEGORIES), *(item.path for item in self.products.values())]

    @contextlib.asynccontextmanager
    async def open(self, more_routes: Iterable[web.RouteDef] = ()) -> AsyncIterator[None]:
        app = web.Application()
        app.router.add_get("/api/catalogue", self._catalogue)
        app.router.add_get("/api/menu", self._menu)
        app.router.add_get("/api/categories/{slug}", self._category)
        app.router.add_get("/api/products/{id}", self._product)
        app.router.add_get("/sitemap.xml", self._sitemap)
        app.router.add_get("/assets/release.js", self._release)
        app.router.add_static("/assets", _STOREFRONT)
        app.add_routes(more_routes)
        app.router.add_get("/{page:.*}", self._shell)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield
        finally:
            await runner.cleanup()

    async def _shell(self, _: web.Request) -> web.Response:
        return web.Response(text=(_STOREFRONT / "index.html").read_text("utf-8"), content_type="text/html")

    async def _release(self, _: web.Request) -> web.Response:
        return web.Response(
            text=f"export const PROMISE = {json.dumps(self.promise)};\n", content_type="text/javascript"
        )

    async def _menu(self, _: web.Request) -> web.Response:
        covers = {product.category: _picture_json(product) for product in self.products.values()}
        return web.json_response({"categories": [_category_json(one) | covers[one] for one in CATEGORIES]})

    async def _catalogue(self, _: web.Request) -> web.Response:
        return web.json_response({"products": [_card_json(product) for product in self.products.values()]})

    async def _category(self, request: web.Request) -> web.Response:
        if within := [item for item in self.products.values() if item.category.slug == request.match_info["slug"]]:
            return web.json_response({"products": [_card_json(product) for product in within]})
        return web.json_response({"error": "no such category"}, status=404)

    async def _product(self, request: web.Request) -> web.Response:
        if product := self.products.get(request.match_info["id"]):
            return web.json_response(_product_json(product))
        return web.json_response({"error": "no such product"}, status=404)

    async def _sitemap(self, _: web.Request) -> web.Response:
        entries = "".join(f"  <url><loc>{escape(self.url + path)}</loc></url>\n" for path in self.paths)
        return web.Response(
            text='<?xml version="1.0" encoding="UTF-8"?>\n'
            f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{entries}</urlset>\n',
            content_type="application/xml",
        )


def _category_json(category: Category) -> dict[str, object]:
    return {"title": category.title, "url": category.path, "blurb": category.blurb}


def _picture_json(product: ShopProduct) -> dict[str, object]:
    return {"drawing": product.drawing, "colour": product.variants[0].colour}


def _card_json(product: ShopProduct) -> dict[str, object]:
    stated = {"id": product.id, "title": product.title, "url": product.path, "price": f"{product.price:.2f}"}
    return _picture_json(product) | stated


def _product_json(product: ShopProduct) -> dict[str, object]:
    return _card_json(product) | {
        "category": _category_json(product.category),
        "description": product.description,
        "variants": [
            {
                "sku": variant.sku,
                "colour": variant.colour,
                "price": f"{variant.price:.2f}",
                "availability": "InStock" if variant.in_stock else "OutOfStock",
            }
            for variant in product.variants
        ],
        "views": product.views,
    }
