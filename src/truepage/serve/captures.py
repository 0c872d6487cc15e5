"""What is taken from a proxied reply on its way by: its canonical for the registry, or all of it as a copy."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial

import aiohttp

from truepage.core.entities import tap
from truepage.core.rendered import KEPT_HEADERS
from truepage.core.unrendered import GONE
from truepage.metrics.declared import CAPTURES, COLLECTED, NEGATIVES
from truepage.observe import canonicals, replies
from truepage.observe.canonicals import Report
from truepage.serve.errands import Errands
from truepage.serve.sinks import Sink
from truepage.serve.visit import Visit
from truepage.store.store import Store

TAP_BYTES = 128 * 1024
COPY_BYTES = 2**20
_AT_ONCE = 32
_PERSONAL = re.compile(r"\b(?:private|no-store)\b", re.IGNORECASE)


def is_page(reply: aiohttp.ClientResponse) -> bool:
    return reply.status == 200 and reply.content_type in ("text/html", "application/xhtml+xml")


class Captures:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._taps = Errands(_AT_ONCE)
        self._copies = Errands(_AT_ONCE)

    def sinks(self, visit: Visit, reply: aiohttp.ClientResponse, asked_at: float) -> list[Sink]:
        address, route = visit.address, visit.address.route
        encoding = reply.headers.get("Content-Encoding", "identity").lower()
        if visit.method != "GET" or encoding not in ("gzip", "identity"):
            return []
        sinks = []

        def attach(kind: str, errands: Errands, name: object, limit: int, use: Callable[..., Awaitable[str]]) -> None:
            sink = Sink(limit, gzipped=encoding == "gzip")

            async def errand() -> None:
                content = await sink.content()
                CAPTURES.add(kind, await use(visit, reply, asked_at, *content) if content else "incomplete")

            if errands.start(name, errand):
                sinks.append(sink)
            else:
                CAPTURES.add(kind, "busy")

        tapped = route.serves_entities and visit.router.settings.entities.enabled and not address.has_query
        if is_page(reply) and tapped and address.entity:
            attach("tap", self._taps, reply, TAP_BYTES, self._tap)
        if is_page(reply) and route.keeps_raw:
            if "Set-Cookie" in reply.headers or any(map(_PERSONAL.search, reply.headers.getall("Cache-Control", ()))):
                CAPTURES.add("raw", "private")
            else:
                attach("raw", self._copies, (address.id, visit.device), COPY_BYTES, self._keep)
        elif reply.status in GONE and route.keeps_negative:
            attach("negative", self._copies, (address.id, visit.device), COPY_BYTES, self._keep)
        return sinks

    async def _tap(self, visit: Visit, reply: aiohttp.ClientResponse, asked_at: float, start: bytes, _: bool) -> str:
        if named := await asyncio.to_thread(tap.canonical_in, start, visit.address, reply.charset):
            reports = [Report(visit.address, named, "origin", asked_at)]
            (await self._store.write(partial(canonicals.report, router=visit.router, reports=reports))).publish()
        return "taken"

    async def _keep(self, visit: Visit, reply: aiohttp.ClientResponse, asked_at: float, body: bytes, more: bool) -> str:
        if more:
            return "too-large"
        router, address = visit.router, visit.address
        headers = "".join(
            f"{name}: {value}\n"
            for name in ("content-type", *KEPT_HEADERS)
            for value in reply.headers.getall(name, ())
            if value.isascii() and value.isprintable()
        )
        copy, gzipped = await asyncio.to_thread(
            replies.prepare, router, address, reply.status, headers, body, reply.charset, asked_at
        )
        revived, evicted = await self._store.write(
            lambda session: replies.keep(session, router, address, visit.device, copy, gzipped)
        )
        if revived:
            revived.publish()
            NEGATIVES.add("alive")
        if evicted:
            COLLECTED.add("evicted", amount=evicted)
        return "taken"
