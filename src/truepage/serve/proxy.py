"""Streaming the origin's own reply to a crawler."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence

import aiohttp
import structlog
from multidict import CIMultiDict

from truepage.core import urls
from truepage.metrics.declared import PROXY_ERRORS
from truepage.origin import identity
from truepage.origin.client import OriginClient, Unreachable, in_words
from truepage.serve import asgi
from truepage.serve.asgi import Upload
from truepage.serve.copies import accepts_gzip, cache_status
from truepage.serve.limits import Shares, limits
from truepage.serve.masking import Masking
from truepage.serve.sinks import Sink
from truepage.serve.visit import Visit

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

Watcher = Callable[[aiohttp.ClientResponse], Sequence[Sink]]


class Proxy:
    def __init__(self, client: OriginClient) -> None:
        self._client = client
        self._shares = Shares(limits().proxied)

    async def untouched(self, visit: Visit) -> None:
        """For a passthrough route, or a method other than GET and HEAD."""
        reads = visit.method in ("GET", "HEAD")
        dropped = _NOT_FORWARDED | _named_in_connection(visit.scope["headers"])
        headers = CIMultiDict(
            (name.decode(), value.decode(errors="ignore"))
            for name, value in visit.scope["headers"]
            if name not in dropped and not name.startswith(b"x-prerender") and not (reads and name == b"content-length")
        )
        sends = not reads and (b"content-length" in visit.headers or b"transfer-encoding" in visit.headers)
        status = cache_status("origin", "bypass" if reads else "method")
        await self._relay(visit, visit.url, headers, _HOP_BY_HOP, [status], Upload(1) if sends else None)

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
        upload: Upload | None,
        watcher: Watcher | None = None,
    ) -> None:
        headers["User-Agent"] = identity.user_agent(visit.device)
        target = urls.parse(url)
        assert target
        masking = Masking(visit.router.settings, target, visit.method)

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
                sent = masking.headers(relayed) + added + visit.ids
                await _stream(visit, reply, masking, sent, watcher(reply) if watcher else ())

        async def give_up(status: int, why: str) -> None:
            _report(visit, why)
            await asgi.say(visit.send, status, f"The site could not be reached: {why}.\n", added[0], *visit.ids)

        # Uploads have a share of their own, so that unfinished ones leave room for the site's pages.
        holder = visit.address.site, bool(upload)
        if not self._shares.take(holder):
            return await give_up(504, "too many requests are already waiting for it")
        try:
            return await asgi.until_client_leaves(visit.receive, exchange(), upload)
        finally:
            self._shares.give_back(holder)


def _named_in_connection(lines: Iterable[tuple[bytes, bytes]]) -> set[bytes]:
    """These headers are for one hop only."""
    return {word.strip().lower() for name, value in lines if name == b"connection" for word in value.split(b",")}


async def _stream(
    visit: Visit, reply: aiohttp.ClientResponse, masking: Masking, headers: asgi.HeaderList, sinks: Sequence[Sink]
) -> None:
    try:
        await visit.send({"type": "http.response.start", "status": reply.status, "headers": headers})
        async for chunk in reply.content.iter_chunked(asgi.PIECE):
            for sink in sinks:
                sink.feed(chunk)
            for piece in masking.feed(chunk):
                await visit.send({"type": "http.response.body", "body": piece, "more_body": True})
        await visit.send({"type": "http.response.body", "body": masking.end()})
    except Unreachable as error:
        # With no last part sent, the server drops the connection, so a cut reply never looks whole.
        _report(visit, in_words(error))
    finally:
        for sink in sinks:
            sink.end(whole=reply.content.at_eof() and not reply.content.exception())


def _report(visit: Visit, why: str) -> None:
    PROXY_ERRORS.add(visit.address.site)
    log.warning("site not reached", url=visit.address.key, error=why)


async def _request_body(upload: Upload) -> AsyncIterator[bytes]:
    while True:
        message = await upload.get()
        yield message.get("body", b"")
        if not message.get("more_body"):
            return
