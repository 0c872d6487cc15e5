"""The Apollo shop for a real day: it has noise in every reply, takes a deploy, and counts what it is asked."""

import contextlib
import json
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from aiohttp import web
from selectolax.lexbor import LexborHTMLParser

from benchmarks.harness import origin
from benchmarks.harness.failure import check
from benchmarks.harness.run import Run
from benchmarks.workloads import apollo_api, apollo_shop
from benchmarks.workloads.apollo_catalogue import Catalogue
from benchmarks.workloads.shop_day import Facts

NEEDS = apollo_shop.NEEDS
SITEMAP = "/sitemap.xml"

_OLD_FOOTER, _NEW_FOOTER = "Returns within 30 days", "Returns within 60 days"
_NEW_SCRIPT = "main-7KQ2M4XD.js"
_PARTS = {"heading": "h1", "price": ".product .price", "stock": ".product .stock"}


@dataclass
class Shop:
    catalogue: Catalogue
    site: str = ""
    api: str = ""
    is_deployed: bool = False
    requests: Counter[str] = field(default_factory=Counter)
    """Those of checks, the other requests for documents, and the rest."""

    def go_back_to(self, catalogue: Catalogue) -> None:
        self.catalogue.products, self.is_deployed = catalogue.products, False


class Shown(NamedTuple):
    facts: Facts
    is_new_build: bool


def shown(html: str) -> Shown:
    page = LexborHTMLParser(html)
    facts = {name: node.text() for name, selector in _PARTS.items() if (node := page.css_first(selector))}
    if menu := page.css("nav a"):
        facts["menu"] = " ".join(link.text() for link in menu)
    if reviews := page.css("article"):
        facts["reviews"] = str(len(reviews))
    for card in page.css(".cards li"):
        facts[urlsplit(card.css_first("a").attributes["href"]).path] = card.css_first(".price").text()
    return Shown(facts, _NEW_FOOTER in html)


@contextlib.asynccontextmanager
async def serving(run: Run, catalogue: Catalogue, paths: list[str]) -> AsyncIterator[Shop]:
    shop = Shop(catalogue)

    async def sitemap(_: web.Request) -> web.Response:
        listed = "".join(f"<url><loc>{shop.site}{path}</loc></url>" for path in paths)
        return web.Response(text=f"<urlset>{listed}</urlset>", content_type="application/xml")

    async with origin.serving(_watched(shop, apollo_api.routes(catalogue))) as shop.api:
        built = await apollo_shop.build(run, shop.api)
        old_script = _add_a_build(built)
        routes = [
            web.get(SITEMAP, sitemap),
            *apollo_shop.routes(built, lambda: _NEW_SCRIPT if shop.is_deployed else old_script),
        ]
        async with origin.serving(_watched(shop, routes)) as shop.site:
            yield shop


def _add_a_build(built: Path) -> str:
    """Its script has another footer. Returns the name of the first script."""
    [script] = built.glob("*.js")
    check(_OLD_FOOTER in script.read_text(), "the shop's footer has changed, so the deploy would not show")
    (built / _NEW_SCRIPT).write_text(script.read_text().replace(_OLD_FOOTER, _NEW_FOOTER))
    return script.name


def _watched(shop: Shop, routes: Iterable[web.RouteDef]) -> list[web.RouteDef]:
    def watch(route: web.RouteDef) -> web.RouteDef:
        async def handle(request: web.Request) -> web.Response:
            reply = await route.handler(request)
            kind = "documents" if reply.content_type == "text/html" else "others"
            shop.requests["checks" if "X-Truepage-Check" in request.headers else kind] += 1
            if reply.content_type == "application/json":
                noise = {"requestId": secrets.token_hex(8), "servedAt": round(1000 * time.time())}
                reply.text = json.dumps(json.loads(reply.text) | {"extensions": noise})
            return reply

        return web.route(route.method, route.path, handle)

    return list(map(watch, routes))
