"""A script-heavy real app: Swagger UI, drawing a different API description on each page."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

from aiohttp import web

from benchmarks.harness import origin
from benchmarks.harness.run import Run
from benchmarks.tools import npm
from benchmarks.workloads.render_load import App

NEEDS = npm.NEEDS
NAME = f"Swagger UI {npm.version('swagger-ui-dist')}"

_API_SECONDS = 0.05
_RESOURCES = ("products", "orders", "customers", "reviews", "refunds")
_METHODS = ("get", "put", "patch", "delete")
_ASSETS = {"swagger-ui-bundle.js": "text/javascript", "swagger-ui.css": "text/css"}
_NOTHING_FROM_OUTSIDE = {"Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data:"}
_SHELL = (
    '<!doctype html><html lang="en"><head><meta charset="utf-8"><title>API</title>'
    '<link rel="stylesheet" href="/assets/swagger-ui.css"></head><body><div id="root"></div>'
    '<script src="/assets/swagger-ui-bundle.js"></script>'
    '<script>SwaggerUIBundle({url: `${location.pathname}/spec`, dom_id: "#root", validatorUrl: null})</script>'
    "</body></html>"
)


def _is_drawn(number: int, html: str) -> bool:
    """Whether it has that description's title and every operation."""
    summaries = (_summary(method, resource, number) for resource in _RESOURCES for method in _METHODS)
    return f"Shop {number} API" in html and all(summary in html for summary in summaries)


def _summary(method: str, resource: str, number: int) -> str:
    return f"{method.capitalize()} one of the {resource} of shop {number}."


def _description(number: int) -> dict[str, Any]:
    def operation(method: str, resource: str) -> dict[str, Any]:
        content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{resource}"}}}
        return {
            "tags": [resource],
            "summary": _summary(method, resource, number),
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}],
            "responses": {"200": {"description": "Done.", "content": content}},
        }

    schema = {"type": "object", "properties": {"id": {"type": "integer"}, "name": {"type": "string"}}}
    return {
        "openapi": "3.0.3",
        "info": {"title": f"Shop {number} API", "version": "1.0", "description": "An **invented** API."},
        "paths": {f"/{name}/{{id}}": {method: operation(method, name) for method in _METHODS} for name in _RESOURCES},
        "components": {"schemas": dict.fromkeys(_RESOURCES, schema)},
    }


@contextlib.asynccontextmanager
async def serving(run: Run) -> AsyncIterator[App]:
    folder = await npm.installed(run) / "node_modules/swagger-ui-dist"
    files = {name: (folder / name).read_bytes() for name in _ASSETS}

    async def page(_: web.Request) -> web.Response:
        return web.Response(text=_SHELL, content_type="text/html", headers=_NOTHING_FROM_OUTSIDE)

    async def asset(request: web.Request) -> web.Response:
        name, forever = request.path.rpartition("/")[2], {"Cache-Control": "public, max-age=31536000, immutable"}
        return web.Response(body=files[name], content_type=_ASSETS[name], charset="utf-8", headers=forever)

    async def spec(request: web.Request) -> web.Response:
        await asyncio.sleep(_API_SECONDS)
        return web.json_response(_description(int(request.match_info["number"])))

    assets = [web.get(f"/assets/{name}", asset) for name in _ASSETS]
    async with origin.serving([web.get("/docs/{number}", page), web.get("/docs/{number}/spec", spec), *assets]) as site:
        yield App(site, "docs", _is_drawn)
