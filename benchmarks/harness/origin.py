"""A site on loopback, served from the benchmark's own process."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from typing import NamedTuple

from aiohttp import web


@contextlib.asynccontextmanager
async def serving(routes: Iterable[web.RouteDef]) -> AsyncIterator[str]:
    """Yields the site's origin."""
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


class Unasked(NamedTuple):
    site: str
    requests: list[str]


@contextlib.asynccontextmanager
async def unasked() -> AsyncIterator[Unasked]:
    """A site that nothing should ask, and that notes whatever does."""
    requests: list[str] = []

    async def note(request: web.Request) -> web.Response:
        requests.append(request.path)
        return web.Response(status=500)

    async with serving([web.route("*", "/{path:.*}", note)]) as site:
        yield Unasked(site, requests)
