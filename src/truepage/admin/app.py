"""The admin port: health checks, `/metrics`, and the API under `/prerender_admin/`."""

import asyncio
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp

from truepage.admin import invalidations, pages, probe, queue, sitemaps
from truepage.admin.context import Context
from truepage.admin.gate import Gate
from truepage.metrics import declared
from truepage.metrics.prometheus import exposition
from truepage.store.database import StoreUnavailable
from truepage.store.queue import counts

PREFIX = "/prerender_admin"


def admin_app(context: Context) -> ASGIApp:
    # No documentation pages: they would load their scripts from a third party.
    app = FastAPI(
        title="truepage",
        version=version("truepage"),
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.context = context
    for calls in (queue, pages, sitemaps, invalidations, probe):
        app.include_router(calls.api, prefix=PREFIX)

    @app.get("/healthz", include_in_schema=False)
    async def alive() -> Response:
        return PlainTextResponse("ok\n")

    @app.get("/readyz", include_in_schema=False)
    async def ready() -> Response:
        return PlainTextResponse("ok\n") if context.ready() else PlainTextResponse("not ready\n", 503)

    @app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        await _read_gauges(context)
        return Response(exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        problems = (f"{'.'.join(map(str, found['loc']))}: {found['msg']}" for found in error.errors()[:5])
        return JSONResponse({"error": "; ".join(problems).encode(errors="replace").decode()}, 400)

    @app.exception_handler(StoreUnavailable)
    async def unavailable(_: Request, error: StoreUnavailable) -> Response:
        return JSONResponse({"error": str(error)}, 503)

    return Gate(app, context)


async def _read_gauges(context: Context) -> None:
    try:
        async with asyncio.timeout(1):
            now = await context.store.read(counts)
    except (StoreUnavailable, TimeoutError):
        declared.STORE_UP.set(0)
        return
    declared.STORE_UP.set(1)
    declared.TARGETS.set(now.targets)
    declared.COPIES.set(now.copies)
    declared.WRONG_COPIES.set(now.wrong)
    declared.QUEUE_DUE.set(now.due)
