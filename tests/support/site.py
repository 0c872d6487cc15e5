"""A scripted origin on loopback, run on its own thread so that sync and async tests can both use it."""

import asyncio
import inspect
import json
import threading
from dataclasses import dataclass, field

from aiohttp import web

FOREVER = 3600
FINISHED = "app.innerHTML = '<h1>all ' + 'done</h1>' + 'A page with words of its own is not waited for. '.repeat(2)"
"""A script that gives a `page` its content."""
PRODUCT = '<script type="application/ld+json">{"@type": "Product", "name": "Kettle"}</script>'
"""In the head of a short page, this spares the two renders that learn the site's not-found screen."""


@dataclass
class Reply:
    body: str | bytes = ""
    status: int = 200
    type: str | None = "text/html; charset=utf-8"
    headers: dict = field(default_factory=dict)
    delay: float = 0
    gate: threading.Event | None = None
    """Holds the reply until the test sets it."""


def page(script="", body="", head="", **options):
    """A page whose `#app` says Loading until its script runs."""
    return Reply(
        f"<!doctype html><html><head><meta charset=utf-8><title>Test</title>{head}</head>"
        f"<body><div id=app>Loading</div>{body}<script>{script}</script></body></html>",
        **options,
    )


def data(value, **options):
    return Reply(json.dumps(value), type="application/json", **options)


class Site:
    """`files` maps a raw path to a Reply, or to a function from the aiohttp request to a Reply or a response."""

    def __init__(self, files=None, ssl=None):
        self.files = dict(files or {})
        self.requests = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.port = self._run(self._start(ssl))
        self.url = f"{'https' if ssl else 'http'}://127.0.0.1:{self.port}"

    def find(self, path):
        return self.files.get(path, Reply("<h1>Not found</h1>", 404))

    def asked(self, prefix):
        return [request for request in self.requests if request.raw_path.startswith(prefix)]

    def close(self):
        if self._loop.is_closed():
            return
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self, ssl):
        self._runner = web.ServerRunner(web.Server(self._answer, handler_cancellation=True), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=ssl).start()
        return self._runner.addresses[0][1]

    async def _answer(self, request):
        reply = self.find(request.raw_path.partition("?")[0])
        if callable(reply):
            reply = reply(request)
        self.requests.append(request)
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, web.StreamResponse):
            return reply
        await asyncio.sleep(reply.delay)
        while reply.gate and not reply.gate.is_set():
            await asyncio.sleep(0.01)
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = {"Content-Type": reply.type} if reply.type else {}
        return web.Response(body=body, status=reply.status, headers=headers | reply.headers)
