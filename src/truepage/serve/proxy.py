"""Streaming the origin's own reply to a crawler."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence

import aiohttp
import structlog
from multidict import CIMultiDict

from truepage.core import urls
from truepage.metrics.declared import PROXY_ERRORS
from truepage.origin import identity
from truepage.origin.client import OriginClient, Unreachable, in_words
from truepage.serve import asgi
from truepage.serve.copies import accepts_gzip, cache_status
from truepage.serve.sinks import Sink
from truepage.serve.visit import Visit

log = structlog.get_logger()

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding upgrade".split()
)
# With our secret on the request, these would let a stranger choose its host, path or method.
_NOT_FORWARDED = _HOP_BY_HOP | frozenset(
    b"host expect user-agent forwarded x-forwarded-host x-forwarded-proto x-forwarded-port x-forwarded-scheme"
    b" x-original-url x-rewrite-url x-http-method x-http-method-override x-method-override".split()
)
# On a prerender route the origin's shell must not settle in a shared cache, nor its cookies leave with a crawler.
_NOT_RELAYED = _HOP_BY_HOP | frozenset(
    b"set-cookie cache-control expires age cdn-cache-control cloudflare-cdn-cache-control surrogate-control".split()
)

Watcher = Callable[[aiohttp.ClientResponse], Sequence[Sink]]


class Proxy:
    def __init__(self, client: OriginClient) -> None:
        self._client = client

    async def untouched(self, visit: Visit) -> None:
        """For a passthrough route, or a method other than GET and HEAD."""
        reads = visit.method in ("GET", "HEAD")
        dropped = _NOT_FORWARDED | set(visit.headers.get(b"connection", b"").lower().replace(b" ", b"").split(b","))
        headers = CIMultiDict(
            (name.decode(), value.decode(errors="ignore"))
            for name, value in visit.scope["headers"]
            if name not in dropped and not name.startswith(b"x-prerender") and not (reads and name == b"content-length")
        )
        sends = not reads and (b"content-length" in visit.headers or b"transfer-encoding" in visit.headers)
        status = cache_status("origin", "bypass" if reads else "method")
        await self._relay(visit, visit.url, headers, _HOP_BY_HOP, [status], _request_body(visit) if sends else None)

    async def page(self, visit: Visit, watcher: Watcher | None = None) -> None:
        """For a prerender route. Nothing of the crawler's is sent on: no cookie, credential or validator."""
        headers = CIMultiDict(identity.page_headers(visit.address.route))
        headers["Accept-Encoding"] = "gzip" if accepts_gzip(visit.headers.get(b"accept-encoding", b"")) else "identity"
        ours = [cache_status("origin", "miss"), asgi.NOT_FOR_SHARED_CACHES]
        await self._relay(visit, visit.address.key, headers, _NOT_RELAYED, ours, None, watcher)

    async def _relay(
        self,
        visit: Visit,
        url: str,
        headers: CIMultiDict[str],
        dropped: frozenset[bytes],
        added: asgi.HeaderList,
        body: AsyncIterator[bytes] | None,
        watcher: Watcher | None = None,
    ) -> None:
        headers["User-Agent"] = identity.user_agent(visit.device)
        target = urls.parse(url)
        assert target

        async def exchange() -> None:
            try:
                reply = await self._client.request(
                    visit.router.settings,
                    target,
                    method=visit.method,
                    headers=headers,
                    body=body,
                    secrets=visit.method in ("GET", "HEAD"),
                    unzip=False,
                )
            except Unreachable as error:
                why = _report(visit, error)
                status = 504 if isinstance(error, TimeoutError) else 502
                await asgi.say(visit.send, status, f"The site could not be reached: {why}.\n", added[0], *visit.ids)
                return
            async with reply:
                relayed = [(name.lower(), value) for name, value in reply.raw_headers if name.lower() not in dropped]
                await _stream(visit, reply, relayed + added + visit.ids, watcher(reply) if watcher else ())

        await (exchange() if body else _until_crawler_leaves(visit, asyncio.create_task(exchange())))


async def _stream(visit: Visit, reply: aiohttp.ClientResponse, headers: asgi.HeaderList, sinks: Sequence[Sink]) -> None:
    try:
        await visit.send({"type": "http.response.start", "status": reply.status, "headers": headers})
        async for chunk in reply.content.iter_any():
            for sink in sinks:
                sink.feed(chunk)
            await visit.send({"type": "http.response.body", "body": chunk, "more_body": True})
        await visit.send({"type": "http.response.body", "body": b""})
    except Unreachable as error:
        # With no last part sent, the server drops the connection, so a cut reply never looks whole.
        _report(visit, error)
    finally:
        for sink in sinks:
            sink.end(whole=reply.content.at_eof() and not reply.content.exception())


def _report(visit: Visit, error: BaseException) -> str:
    PROXY_ERRORS.add(visit.address.site)
    log.warning("site not reached", url=visit.address.key, error=(why := in_words(error)))
    return why


async def _until_crawler_leaves(visit: Visit, exchange: asyncio.Task[None]) -> None:
    async def leaves() -> None:
        while (await visit.receive())["type"] != "http.disconnect":
            pass
        exchange.cancel()

    leaving = asyncio.create_task(leaves())
    try:
        await asyncio.wait([exchange])
    finally:
        leaving.cancel()
        exchange.cancel()
    if not exchange.cancelled():
        exchange.result()


async def _request_body(visit: Visit) -> AsyncIterator[bytes]:
    while True:
        message = await visit.receive()
        if message["type"] == "http.disconnect":
            raise ConnectionResetError
        yield message.get("body", b"")
        if not message.get("more_body"):
            return
