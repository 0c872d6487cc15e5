"""A real app: a shop built with React, React Router and Apollo Client, whose GraphQL API is on another origin."""

import contextlib
import json
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path

from aiohttp import web

from benchmarks.harness import origin
from benchmarks.harness.failure import check
from benchmarks.harness.run import Run
from benchmarks.tools import npm
from benchmarks.workloads import apollo_api
from benchmarks.workloads.apollo_catalogue import Catalogue
from benchmarks.workloads.render_load import App

NEEDS = npm.NEEDS
NAME = "a React and Apollo shop"

_TYPES = {".js": "text/javascript", ".css": "text/css"}
_SHELL = (
    '<!doctype html><html lang="en"><head><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1"><title>The Shop</title>'
    '<script type="module" crossorigin src="/assets/{script}"></script>'
    '<link rel="stylesheet" crossorigin href="/assets/{style}"></head><body><div id="root"></div></body></html>'
)
_IMAGE = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><circle cx="1" cy="1" r="1" fill="#264"/></svg>'


def _is_drawn(catalogue: Catalogue, number: int, html: str) -> bool:
    """Whether it shows the data of all four calls: the menu, the product, its reviews and its recommendations."""
    check(number in catalogue.products, f"the shop has no product {number}; give it a larger catalogue")
    product, others = catalogue.products[number], map(catalogue.products.get, catalogue.recommended_with(number))
    parts = (
        *(f">{name}</a>" for name in catalogue.categories.values()),
        *(f"<h1>{product.name}</h1>", f"${product.price:,.2f}", product.description),
        *(review["text"] for review in product.reviews),
        *(text for other in others for text in (other.name, f"${other.price:,.2f}")),
    )
    return all(part in html for part in parts)


@contextlib.asynccontextmanager
async def serving(run: Run, catalogue: Catalogue) -> AsyncIterator[App]:
    async with (
        origin.serving(apollo_api.routes(catalogue)) as api,
        origin.serving(routes(await build(run, api))) as site,
    ):
        yield App(site, "product", partial(_is_drawn, catalogue), apis=(api,))


async def build(run: Run, api: str) -> Path:
    flags = ("--format=esm", "--entry-names=[name]-[hash]", f"--define:API_URL={json.dumps(api + apollo_api.PATH)}")
    return await npm.bundle(run, "apollo-shop/main.jsx", *flags)


def routes(built: Path, script: Callable[[], str] | None = None) -> list[web.RouteDef]:
    """Serves as a static host does: hashed files for ever, and the same document for every other path.

    If the folder has several scripts, `script` names the one that is deployed.
    """
    files = {file.name: file.read_bytes() for file in built.iterdir()}
    names = {Path(name).suffix: name for name in files}

    async def page(_: web.Request) -> web.Response:
        shell = _SHELL.format(script=script() if script else names[".js"], style=names[".css"])
        return web.Response(text=shell, content_type="text/html", headers={"Cache-Control": "no-cache"})

    async def asset(request: web.Request) -> web.Response:
        path, forever = Path(request.path), {"Cache-Control": "public, max-age=31536000, immutable"}
        return web.Response(body=files[path.name], content_type=_TYPES[path.suffix], charset="utf-8", headers=forever)

    async def image(_: web.Request) -> web.Response:
        a_day = {"Cache-Control": "public, max-age=86400"}
        return web.Response(text=_IMAGE, content_type="image/svg+xml", headers=a_day)

    assets = [web.get(f"/assets/{name}", asset) for name in files]
    return [*assets, web.get("/images/{name}", image), web.get("/{path:.*}", page)]
