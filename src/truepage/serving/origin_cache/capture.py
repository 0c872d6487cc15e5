"""Reads a proxied reply as it streams by, to report its canonical URL or to keep it as a copy."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial

import aiohttp

from truepage.background import BackgroundTasks
from truepage.db.store import Store
from truepage.entities import origin_canonical, registry
from truepage.entities.registry import CanonicalReport
from truepage.metrics.declared import CAPTURES
from truepage.model.copy import GONE, KEPT_HEADERS
from truepage.serving.origin_cache import storage
from truepage.serving.request import CrawlerRequest
from truepage.serving.response_buffer import ResponseBuffer

TAP_BYTES = 128 * 1024
COPY_BYTES = 2**20
_AT_ONCE = 32
_PERSONAL = re.compile(r"\b(?:private|no-store)\b", re.IGNORECASE)


def is_page(reply: aiohttp.ClientResponse) -> bool:
    return reply.status == 200 and reply.content_type in ("text/html", "application/xhtml+xml")


class Captures:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._taps = BackgroundTasks(_AT_ONCE)
        self._copies = BackgroundTasks(_AT_ONCE)

    def buffers(self, request: CrawlerRequest, reply: aiohttp.ClientResponse, asked_at: float) -> list[ResponseBuffer]:
        address, route = request.address, request.address.route
        encoding = reply.headers.get("Content-Encoding", "identity").lower()
        if request.method != "GET" or encoding not in ("gzip", "identity"):
            return []
        buffers = []

        def attach(
            kind: str, tasks: BackgroundTasks, name: object, limit: int, use: Callable[..., Awaitable[str]]
        ) -> None:
            buffer = ResponseBuffer(limit, gzipped=encoding == "gzip")

            async def take() -> None:
                content = await buffer.content()
                CAPTURES.add(kind, await use(request, reply, asked_at, *content) if content else "incomplete")

            if tasks.start(name, take):
                buffers.append(buffer)
            else:
                CAPTURES.add(kind, "busy")

        tapped = route.serves_entities and request.router.settings.entities.enabled and not address.has_query
        if is_page(reply) and tapped and address.entity:
            attach("tap", self._taps, reply, TAP_BYTES, self._tap)
        if is_page(reply) and route.keeps_raw:
            if "Set-Cookie" in reply.headers or any(map(_PERSONAL.search, reply.headers.getall("Cache-Control", ()))):
                CAPTURES.add("raw", "private")
            else:
                attach("raw", self._copies, (address.id, request.device), COPY_BYTES, self._keep)
        elif reply.status in GONE and route.keeps_negative:
            attach("negative", self._copies, (address.id, request.device), COPY_BYTES, self._keep)
        return buffers

    async def _tap(
        self, request: CrawlerRequest, reply: aiohttp.ClientResponse, asked_at: float, start: bytes, _: bool
    ) -> str:
        if named := await asyncio.to_thread(
            origin_canonical.canonical_in, start, request.address, reply.charset, reply.headers.items()
        ):
            reports = [CanonicalReport(request.address, named, "origin", asked_at)]
            await self._store.write(partial(registry.report, router=request.router, reports=reports))
        return "taken"

    async def _keep(
        self, request: CrawlerRequest, reply: aiohttp.ClientResponse, asked_at: float, body: bytes, more: bool
    ) -> str:
        if more:
            return "too-large"
        router, address = request.router, request.address
        headers = "".join(
            f"{name}: {value}\n"
            for name in ("content-type", *KEPT_HEADERS)
            for value in reply.headers.getall(name, ())
            if value.isascii() and value.isprintable()
        )
        copy, gzipped = await asyncio.to_thread(
            storage.prepare, router, address, reply.status, headers, body, reply.charset, asked_at
        )
        await self._store.write(lambda session: storage.keep(session, router, address, request.device, copy, gzipped))
        return "taken"
