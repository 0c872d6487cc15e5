"""Builds the admin port's application: the console, health checks, `/metrics` and the API under `/prerender_admin/`."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

from truepage.admin import endpoints, explain, gauges, incidents, invalidations, probe, queue, sitemaps
from truepage.admin.access import AccessControl, error_reply
from truepage.admin.console import routes as console
from truepage.admin.context import Context
from truepage.db.database import StoreUnavailable
from truepage.metrics.prometheus import exposition

PREFIX = "/prerender_admin"


def admin_app(context: Context) -> ASGIApp:
    # The documentation pages are off, because they would load their scripts from a third party.
    app = FastAPI(
        title="truepage",
        version=version("truepage"),
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.context = context
    for calls in (queue, explain, sitemaps, invalidations, incidents, probe, endpoints):
        app.include_router(calls.api, prefix=PREFIX)
    app.include_router(console.routes, include_in_schema=False)

    @app.get("/healthz", include_in_schema=False)
    async def alive() -> Response:
        return PlainTextResponse("ok\n")

    @app.get("/readyz", include_in_schema=False)
    async def ready() -> Response:
        return PlainTextResponse("ok\n") if context.ready() else PlainTextResponse("not ready\n", 503)

    @app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        await gauges.update(context.store, context.router())
        return Response(exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return error_reply(request, error.detail, error.status_code)

    @app.exception_handler(RequestValidationError)
    @app.exception_handler(ValidationError)
    async def malformed(request: Request, error: RequestValidationError | ValidationError) -> Response:
        problems = map(_describe_error, error.errors()[:5])
        return error_reply(request, "; ".join(problems).encode(errors="replace").decode(), 400)

    @app.exception_handler(StoreUnavailable)
    async def unavailable(request: Request, error: StoreUnavailable) -> Response:
        return error_reply(request, str(error), 503)

    return AccessControl(app, context)


def _describe_error(found: Mapping[str, Any]) -> str:
    name = ".".join(str(step) for step in found["loc"] if step not in ("body", "query"))
    if found["type"] == "json_invalid":
        return "the body is not JSON"
    if tuple(found["loc"]) == ("body",) and found["type"] != "value_error":
        return "the body must be a JSON object"
    problem = {"extra_forbidden": "this call takes no such key", "missing": "is required"}.get(
        found["type"], found["msg"]
    )
    return f"{name}: {problem}".removeprefix(": ").replace("Value error, ", "").replace("Input should", "must")
