"""The Apollo shop's GraphQL API. It knows the app's queries by name, and has no engine that would compete for CPU."""

import asyncio
from itertools import islice
from typing import Any

from aiohttp import web

from benchmarks.workloads.apollo_catalogue import Catalogue
from benchmarks.workloads.day_plan import CARDS_A_PAGE

PATH = "/graphql"

_SECONDS = 0.05
_FEATURED = 12
_ANY_ORIGIN = {"Access-Control-Allow-Origin": "*"}


def routes(catalogue: Catalogue) -> list[web.RouteDef]:
    async def preflight(request: web.Request) -> web.Response:
        asked = request.headers.get("Access-Control-Request-Headers", "")
        allowed = {"Access-Control-Allow-Methods": "GET,POST", "Access-Control-Allow-Headers": asked}
        return web.Response(status=204, headers=_ANY_ORIGIN | allowed | {"Vary": "Access-Control-Request-Headers"})

    async def query(request: web.Request) -> web.Response:
        asked = await request.json()
        await asyncio.sleep(_SECONDS)
        data = _answer(catalogue, asked["operationName"], asked.get("variables", {}))
        return web.json_response({"data": data}, headers=_ANY_ORIGIN | {"Cache-Control": "no-store"})

    return [web.options(PATH, preflight), web.post(PATH, query)]


def _answer(catalogue: Catalogue, operation: str, variables: dict[str, str]) -> dict[str, Any]:
    def category(slug: str) -> dict[str, Any]:
        return {"__typename": "Category", "id": slug, "slug": slug, "name": catalogue.categories[slug]}

    def card(number: int) -> dict[str, Any]:
        product = catalogue.products[number]
        shown = {"name": product.name, "price": product.price, "image": f"/images/{number}.svg"}
        return {"__typename": "Product", "id": str(number), **shown}

    slug, wanted = variables.get("slug", ""), variables.get("id", "")
    number = int(wanted) if wanted.isdecimal() else -1
    product = catalogue.products.get(number)
    match operation:
        case "Menu":
            return {"categories": [category(slug) for slug in catalogue.categories]}
        case "Featured":
            return {"featured": [card(number) for number in islice(catalogue.products, _FEATURED)]}
        case "Category":
            cards = [card(number) for number in catalogue.in_category(slug)[:CARDS_A_PAGE]]
            return {"category": category(slug) | {"products": cards} if slug in catalogue.categories else None}
        case "Product" if product:
            details = {"sku": product.sku, "description": product.description, "stock": product.stock}
            return {"product": card(number) | details | {"category": category(product.category)}}
        case "Product":
            return {"product": None}
        case "Reviews":
            reviews = enumerate(product.reviews if product else ())
            return {"reviews": [{"__typename": "Review", "id": f"{number}-{at}", **review} for at, review in reviews]}
        case "Recommendations":
            return {"recommendations": [card(other) for other in catalogue.recommended_with(number)] if product else []}
    raise web.HTTPBadRequest(text=f"no operation is named {operation}")
