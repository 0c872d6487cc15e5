"""Answers Prerender.io's and Rendertron's calls that change the cache. They need the token, and are off without one."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes

import msgspec
from msgspec import Meta, Struct

from truepage.config.values import Device
from truepage.db.session import BATCH
from truepage.db.store import Store
from truepage.invalidation import commands
from truepage.invalidation.clears import ClearRunner
from truepage.invalidation.url_pattern import UrlPattern
from truepage.model import urls
from truepage.model.routes import WHY_BAD, Address, Router
from truepage.serving import asgi
from truepage.serving.asgi import HeaderList, Receive, Send
from truepage.serving.compat import dialects
from truepage.serving.refusals import Refusal, check_token, read_body
from truepage.serving.request_bodies import RequestBodies
from truepage.sitemaps import storage as sitemap_storage

_MOST_URLS = 1000
_MOST_BODY = (_MOST_URLS + 100) * urls.MAX_URL_BYTES
_STATUS = b"/cache-clear-status/"
_INVALIDATE = b"/invalidate/"

Text = Annotated[str, Meta(min_length=1, max_length=urls.MAX_URL_BYTES)]
T = TypeVar("T")


class Signed(Struct, rename="camel"):
    prerender_token: str | None = None


class Recache(Struct, rename="camel"):
    url: str | None = None
    urls: Annotated[list[str], Meta(max_length=_MOST_URLS)] | None = None
    adaptive_type: Device | None = None


class SitemapCall(Struct):
    url: Text


class CacheClear(Struct):
    query: Text


class ManagementCall(NamedTuple):
    router: Router
    token: bytes | None
    path: bytes
    headers: dict[bytes, bytes]
    bodies: RequestBodies
    receive: Receive
    send: Send
    ids: HeaderList

    async def signed(self, shape: type[T]) -> T:
        """Returns the JSON body, once its token is found right."""
        if not self.token:
            raise Refusal("no-token-set")
        body = await read_body(self.bodies, self.receive, _MOST_BODY, f"{_MOST_BODY / 1e6:.1f} MB")
        try:
            given = msgspec.json.decode(body, type=Signed).prerender_token
            check_token(given.encode() if given else self.headers.get(b"x-prerender-token"), self.token)
            return msgspec.json.decode(body, type=shape)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise Refusal("bad-request", f"The body is not the JSON that this call takes: {error}") from None

    async def reply(self, code: int, **fields: object) -> None:
        headers = [(b"content-type", b"application/json"), asgi.NOT_FOR_SHARED_CACHES, *self.ids]
        await asgi.reply(self.send, code, headers, msgspec.json.encode(fields))


class Management:
    def __init__(self, store: Store, clears: ClearRunner) -> None:
        self._store = store
        self._clears = clears
        self._posts = {b"/recache": self._recache, b"/sitemap": self._sitemap, b"/cache-clear": self._cache_clear}

    def handler(self, method: str, path: bytes) -> Callable[[ManagementCall], Awaitable[None]] | None:
        # By any method, so that a path with the token in it is never fetched, stored or logged as a page.
        if path.startswith(_STATUS):
            return self._status
        if method == "GET" and path.startswith(_INVALIDATE):
            return self._invalidate
        return self._posts.get(path) if method == "POST" else None

    async def _recache(self, call: ManagementCall) -> None:
        asked, router = await call.signed(Recache), call.router
        addresses: dict[str, Address] = {}
        rejected = []
        for url in [*filter(None, [asked.url]), *(asked.urls or ())]:
            address = router.locate(url)
            if isinstance(address, str) or address.route.passthrough:
                why = WHY_BAD[address] if isinstance(address, str) else "on a passthrough route"
                rejected.append({"url": url[: urls.MAX_URL_BYTES], "why": why})
            else:
                addresses[address.id] = address
        if not addresses and not rejected:
            raise Refusal("bad-request", "Give `url` or `urls`.")
        wanted, known, queued = asked.adaptive_type, router.settings.devices, list(addresses.values())
        devices = [wanted if wanted in known else known[0]] if wanted else None
        for start in range(0, len(queued), BATCH):
            batch = queued[start : start + BATCH]
            await self._store.write(partial(commands.revalidate, router=router, addresses=batch, devices=devices))
        await call.reply(200 if queued else 400, filed=len(queued), rejected=rejected)

    async def _sitemap(self, call: ManagementCall) -> None:
        given = (await call.signed(SitemapCall)).url
        # Every edge holds this token, so it must not have us fetch from just anywhere.
        _address(call.router, given)
        url = str(urls.parse(given))
        await self._store.write(partial(sitemap_storage.add_due, url=url))
        await call.reply(200, url=url)

    async def _cache_clear(self, call: ManagementCall) -> None:
        query = (await call.signed(CacheClear)).query
        if not UrlPattern(query).is_wild:
            await self._clears.one(_address(call.router, query))
            return await call.reply(200, status="ok")
        return await self._clear_matching(call, query)

    async def _status(self, call: ManagementCall) -> None:
        check_token(unquote_to_bytes(call.path.removeprefix(_STATUS)), call.token)
        running = await self._clears.look()
        await call.reply(403 if running else 200, status="in_progress" if running else "idle")

    async def _invalidate(self, call: ManagementCall) -> None:
        check_token(call.headers.get(b"x-prerender-token"), call.token)
        if url := dialects.rendertron_url(call.path.removeprefix(_INVALIDATE)):
            await self._clears.one(_address(call.router, url))
            return await call.reply(200, status="ok")
        return await self._clear_matching(call, "%")

    async def _clear_matching(self, call: ManagementCall, query: str) -> None:
        if await self._clears.matching(query):
            return await call.reply(200, status="ok")
        return await call.reply(403, status="in_progress", why="Another clear is running. Try again when it has ended.")


def _address(router: Router, url: str) -> Address:
    address = router.locate(url)
    if isinstance(address, str):
        raise Refusal("bad-request", f"The URL is refused: {WHY_BAD[address]}.")
    return address
