"""A script-drawn shop whose values only ever rise, so that any page says how old it is."""

import json
import re
from typing import Any, NamedTuple

from aiohttp import web


class Version(NamedTuple):
    price: int = 1
    """In the probe's endpoint."""
    edition: int = 1
    """Only on the page."""

    def has(self, known: "Version") -> bool:
        return self.price >= known.price and self.edition >= known.edition


def shown(html: str) -> Version | None:
    found = re.search(r"<p>Costs (\d+), edition (\d+)</p>", html)
    return found and Version(int(found[1]), int(found[2]))


def rule(site: str) -> dict[str, Any]:
    return {
        "label": "product",
        "pathPattern": r"^/p/(\d+)",
        "request": {"urlTemplate": f"{site}/api/$1"},
        "extract": {"variants": "variants[*].{sku,inStock,price}"},
        "pageCheck": {"fields": [{"slot": "variants", "fact": "product.offers", "compare": "skus"}]},
    }


def routes(products: list[Version]) -> list[web.RouteDef]:
    def version(request: web.Request) -> Version:
        return products[int(request.match_info["number"])]

    async def page(request: web.Request) -> web.Response:
        offer = {"sku": "one", "price": version(request).price, "availability": "InStock"}
        product = json.dumps({"@type": "Product", "name": request.path, "offers": [offer]})
        draw = f"fetch('/draw/{request.match_info['number']}').then(r => r.text()).then(text => app.innerHTML = text)"
        head = f'<!doctype html><script type="application/ld+json">{product}</script>'
        return web.Response(text=f"{head}<div id=app></div><script>{draw}</script>", content_type="text/html")

    async def draw(request: web.Request) -> web.Response:
        return web.Response(text="<h1>Kettle</h1><p>Costs {}, edition {}</p>".format(*version(request)))

    async def api(request: web.Request) -> web.Response:
        return web.json_response({"variants": [{"sku": "one", "inStock": True, "price": version(request).price}]})

    async def job(request: web.Request) -> web.Response:
        return web.Response(text=f"<!doctype html><h1>{request.path}</h1>", content_type="text/html")

    handlers = {"p": page, "draw": draw, "api": api, "job": job}
    return [web.get(f"/{name}/{{number}}", handler) for name, handler in handlers.items()]
