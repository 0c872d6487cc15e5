"""Provides the middleware for Starlette, FastAPI, Django's ASGI handler and others that run on asyncio."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

from truepage.middleware import client_address, routing
from truepage.middleware.service import DEFAULT_ADDRESS, TIMEOUT, Service, ServiceReply

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_MOST_WAITING = 64


class AsgiMiddleware:
    """Hands crawlers to truepage. Set `site` to the public origin if a request's scheme and host are a proxy's."""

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
        # It has threads of its own, so that crawlers who wait for renders never hold up the application's.
        self._threads = ThreadPoolExecutor(_MOST_WAITING, "truepage")
        self._waiting = 0

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        sent = _joined(scope)
        reply = await self._fetch(scope, sent) if scope["type"] == "http" and self._waiting < _MOST_WAITING else None
        if reply is None:
            return await self._app(_with_public_address(scope, sent), receive, send)
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in reply.headers]
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        return await send({"type": "http.response.body", "body": reply.body})

    async def _fetch(self, scope: Message, headers: dict[str, str]) -> ServiceReply | None:
        method = scope["method"]
        if not routing.wanted(method, scope["path"], headers):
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
    """Joins the values of a repeated header with commas, as a WSGI server does."""
    lines: dict[str, list[str]] = {}
    for name, value in scope.get("headers", ()):
        lines.setdefault(name.decode("latin-1"), []).append(value.decode("latin-1"))
    return {name: ",".join(values) for name, values in lines.items()}


def _with_public_address(scope: Message, headers: dict[str, str]) -> Message:
    """Gives truepage's own requests a public client address, and leaves all others as they are."""
    agent, forwarded_for = headers.get("user-agent", ""), headers.get("x-forwarded-for", "")
    peer, _ = scope.get("client") or ("", 0)
    if not client_address.should_replace(agent, forwarded_for, peer, marked="x-prerender" in headers):
        return scope
    ours = {name.lower().encode(): value.encode() for name, value in client_address.HEADERS.items()}
    kept = [(name, value) for name, value in scope["headers"] if name not in ours]
    return {**scope, "client": (client_address.ADDRESS, 0), "headers": [*kept, *ours.items()]}
