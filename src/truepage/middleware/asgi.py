"""For Starlette, FastAPI, Django's ASGI handler and others that run on asyncio."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

from truepage.middleware import routing, stranger
from truepage.middleware.service import DEFAULT_ADDRESS, TIMEOUT, Page, Service

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_MOST_WAITING = 64


class AsgiMiddleware:
    """`site` is the public origin, for when the request's own scheme and host are a proxy's."""

    def __init__(
        self,
        app: Callable[[Message, Receive, Send], Awaitable[None]],
        service: str = DEFAULT_ADDRESS,
        *,
        token: str | None = None,
        site: str | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        self._app = app
        self._service = Service(service, token, site, timeout)
        # Its own threads, so that crawlers who wait for renders never hold up the application's.
        self._threads = ThreadPoolExecutor(_MOST_WAITING, "truepage")
        self._waiting = 0

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        sent = _joined(scope)
        page = await self._page(scope, sent) if scope["type"] == "http" and self._waiting < _MOST_WAITING else None
        if page is None:
            return await self._app(_as_stranger(scope, sent), receive, send)
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in page.headers]
        await send({"type": "http.response.start", "status": page.status, "headers": headers})
        return await send({"type": "http.response.body", "body": page.body})

    async def _page(self, scope: Message, headers: dict[str, str]) -> Page | None:
        method, agent = scope["method"], headers.get("user-agent", "")
        if not routing.wanted(method, scope["path"], agent, from_truepage="x-prerender" in headers):
            return None
        target = (scope.get("raw_path") or quote(scope["path"]).encode()).partition(b"?")[0]
        if query := scope.get("query_string"):
            target += b"?" + query
        request = method, scope.get("scheme", "http"), headers.get("host", ""), target, headers
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._service.page, *request)
        finally:
            self._waiting -= 1


def _joined(scope: Message) -> dict[str, str]:
    """A header on several lines is one list, as a WSGI server gives it."""
    lines: dict[str, list[str]] = {}
    for name, value in scope.get("headers", ()):
        lines.setdefault(name.decode("latin-1"), []).append(value.decode("latin-1"))
    return {name: ",".join(values) for name, values in lines.items()}


def _as_stranger(scope: Message, headers: dict[str, str]) -> Message:
    """Changes only truepage's own requests."""
    agent, forwarded_for = headers.get("user-agent", ""), headers.get("x-forwarded-for", "")
    peer, _ = scope.get("client") or ("", 0)
    if not stranger.needed(agent, forwarded_for, peer, marked="x-prerender" in headers):
        return scope
    ours = {name.lower().encode(): value.encode() for name, value in stranger.HEADERS.items()}
    kept = [(name, value) for name, value in scope["headers"] if name not in ours]
    return {**scope, "client": (stranger.ADDRESS, 0), "headers": [*kept, *ours.items()]}
