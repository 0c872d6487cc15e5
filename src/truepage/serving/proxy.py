"""Streams the origin's own reply to a crawler."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence

import aiohttp
import structlog
from multidict import CIMultiDict

from truepage.metrics.declared import PROXY_ERRORS
from truepage.model import urls
from truepage.origin.client import OriginClient, Unreachable, in_words, page_headers, user_agent
from truepage.serving import asgi
from truepage.serving.asgi import Upload
from truepage.serving.limits import Shares, limits
from truepage.serving.masking import Masking
from truepage.serving.request import CrawlerRequest
from truepage.serving.response_buffer import ResponseBuffer
from truepage.serving.responses import accepts_gzip, cache_status

log = structlog.get_logger()

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding"
    b" upgrade".split()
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
# The client's own time-outs don't cover a site that stops taking a body.
_UPLOAD_SECONDS = 300

Watcher = Callable[[aiohttp.ClientResponse], Sequence[ResponseBuffer]]


class Proxy:
    def __init__(self, client: OriginClient) -> None:
        self._client = client
        self._shares = Shares(limits().proxied)

    async def untouched(self, request: CrawlerRequest) -> None:
        """Relays a request on a passthrough route, or with a method other than GET and HEAD."""
        reads = request.method in ("GET", "HEAD")
        dropped = _NOT_FORWARDED | _named_in_connection(request.scope["headers"])
        headers = CIMultiDict(
            (name.decode(), value.decode(errors="ignore"))
            for name, value in request.scope["headers"]
            if name not in dropped and not name.startswith(b"x-prerender") and not (reads and name == b"content-length")
        )
        sends = not reads and (b"content-length" in request.headers or b"transfer-encoding" in request.headers)
        status = cache_status("origin", "bypass" if reads else "method")
        await self._relay(request, request.url, headers, _HOP_BY_HOP, [status], Upload(1) if sends else None)

    async def page(self, request: CrawlerRequest, watcher: Watcher | None = None) -> None:
        """Relays a page of a prerender route. None of the crawler's cookies, credentials or validators is sent on."""
        headers = CIMultiDict(page_headers(request.address.route))
        headers["Accept-Encoding"] = (
            "gzip" if accepts_gzip(request.headers.get(b"accept-encoding", b"")) else "identity"
        )
        ours = [cache_status("origin", "miss"), asgi.NOT_FOR_SHARED_CACHES]
        await self._relay(request, request.address.key, headers, _NOT_RELAYED, ours, None, watcher)

    async def _relay(
        self,
        request: CrawlerRequest,
        url: str,
        headers: CIMultiDict[str],
        dropped: frozenset[bytes],
        added: asgi.HeaderList,
        upload: Upload | None,
        watcher: Watcher | None = None,
    ) -> None:
        headers["User-Agent"] = user_agent(request.device)
        target = urls.parse(url)
        assert target
        masking = Masking(request.router.settings, target, request.method)

        async def exchange() -> None:
            try:
                async with asyncio.timeout(_UPLOAD_SECONDS if upload else None):
                    reply = await masking.request(self._client, headers, _request_body(upload) if upload else None)
            except Unreachable as error:
                await give_up(504 if isinstance(error, TimeoutError) else 502, in_words(error))
                return
            async with reply:
                lines = [(name.lower(), value) for name, value in reply.raw_headers]
                unwanted = dropped | _named_in_connection(lines)
                relayed = [(name, value) for name, value in lines if name not in unwanted]
                sent = masking.headers(relayed) + added + request.ids
                await _stream(request, reply, masking, sent, watcher(reply) if watcher else ())

        async def give_up(status: int, why: str) -> None:
            _report(request, why)
            await asgi.say(request.send, status, f"The site could not be reached: {why}.\n", added[0], *request.ids)

        # Uploads have a share of their own, so that unfinished ones leave room for the site's pages.
        holder = request.address.site, bool(upload)
        if not self._shares.take(holder):
            return await give_up(504, "too many requests are already waiting for it")
        try:
            return await asgi.until_client_leaves(request.receive, exchange(), upload)
        finally:
            self._shares.give_back(holder)


def _named_in_connection(lines: Iterable[tuple[bytes, bytes]]) -> set[bytes]:
    """These headers are for one hop only."""
    return {word.strip().lower() for name, value in lines if name == b"connection" for word in value.split(b",")}


async def _stream(
    request: CrawlerRequest,
    reply: aiohttp.ClientResponse,
    masking: Masking,
    headers: asgi.HeaderList,
    buffers: Sequence[ResponseBuffer],
) -> None:
    try:
        await request.send({"type": "http.response.start", "status": reply.status, "headers": headers})
        async for chunk in reply.content.iter_chunked(asgi.PIECE):
            for buffer in buffers:
                buffer.feed(chunk)
            for piece in masking.feed(chunk):
                await request.send({"type": "http.response.body", "body": piece, "more_body": True})
        await request.send({"type": "http.response.body", "body": masking.end()})
    except Unreachable as error:
        # With no last part sent, the server drops the connection, so a cut reply never looks whole.
        _report(request, in_words(error))
    finally:
        for buffer in buffers:
            buffer.end(whole=reply.content.at_eof() and not reply.content.exception())


def _report(request: CrawlerRequest, why: str) -> None:
    PROXY_ERRORS.add(request.address.site)
    log.warning("site not reached", url=request.address.key, error=why)


async def _request_body(upload: Upload) -> AsyncIterator[bytes]:
    while True:
        message = await upload.get()
        yield message.get("body", b"")
        if not message.get("more_body"):
            return
