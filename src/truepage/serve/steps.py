"""A request for a page takes these steps, and ends at the first that answers it:

`answer`     what is only proxied
`_look_up`   the URL's own render, checked with the origin first if it is due for that
`_stand_in`  the render of the product's canonical URL; or a brief, raw or negative copy
`_miss`      a shared render, or the origin's reply
`_fall_back` when no render can be had
"""

from collections.abc import Awaitable
from typing import Literal

import aiohttp
import structlog

from truepage.core.misses import NoRender
from truepage.core.pages import Copy
from truepage.core.standing import RENDERED, SERVABLE, standing
from truepage.metrics.declared import FALLBACKS, SERVES
from truepage.origin.client import OriginClient
from truepage.origin.probing import HttpProber
from truepage.serve import asgi
from truepage.serve.captures import Captures, is_page
from truepage.serve.checks import Checks
from truepage.serve.clears import Clears
from truepage.serve.copies import cache_status, send_copy
from truepage.serve.discovery import Discovery
from truepage.serve.entities import EntityServe
from truepage.serve.limits import LimitedProber, limits
from truepage.serve.misses import Misses
from truepage.serve.negatives import Negatives
from truepage.serve.proxy import Proxy
from truepage.serve.sinks import Sink
from truepage.serve.tally import Tally
from truepage.serve.visit import Visit
from truepage.store.database import StoreUnavailable
from truepage.store.store import Hit, Store

log = structlog.get_logger()

_RETRY_AFTER = (b"retry-after", b"30")
_CACHE_STATUS = {detail: cache_status(detail) for detail in (*SERVABLE, "entity")}
_CACHE_STATUS["render"] = cache_status("render", "miss")


class Steps:
    def __init__(self, store: Store, client: OriginClient, tally: Tally, clears: Clears) -> None:
        self._tally = tally
        self._clears = clears
        self._store = store
        self._proxy = Proxy(client)
        self._discovery = Discovery(store)
        self._misses = Misses(store, self._discovery)
        self._checks = Checks(store, LimitedProber(HttpProber(client, store.now), limits().checks))
        self._entities = EntityServe(store, self._checks, self._tally)
        self._captures = Captures(store)
        self._negatives = Negatives(store, client)

    def answer(self, visit: Visit) -> Awaitable[None]:
        if visit.address.route.passthrough or visit.method not in ("GET", "HEAD"):
            _count(visit, "origin")
            return self._proxy.untouched(visit)
        return self._look_up(visit)

    async def _look_up(self, visit: Visit, *, checked: bool = False) -> None:
        address, router = visit.address, visit.router
        try:
            if self._clears.running:
                await self._clears.hurry(address, visit.device)
            hit = await self._store.hit(address, visit.device)
        except StoreUnavailable:
            return await self._fall_back(visit, "store-unavailable")
        if hit is None:
            return await self._stand_in(visit, None, None)
        copy, invalidated, body = hit
        detail = standing(copy, self._store.now(), address.route, router.settings, invalidated)
        due = router.rules and not checked and self._checks.due(visit, address.id, copy, detail, invalidated[1])
        if due and (check := self._checks.start(visit, address, invalidated[1])):
            await self._checks.verdict(visit, check)
            return await self._look_up(visit, checked=True)
        if detail in RENDERED:
            return await self._send(visit, address.id, copy, body, detail)
        return await self._stand_in(visit, hit, detail)

    async def _stand_in(self, visit: Visit, hit: Hit | None, detail: str | None) -> None:
        if visit.address.route.serves_entities and (sibling := await self._entities.answer(visit)):
            assert sibling.copy
            if not self._clears.may_take(sibling.copy):
                return await self._send(visit, sibling.id, sibling.copy, sibling.body, "entity")
        if hit and detail in SERVABLE and (detail != "negative" or self._negatives.answers(visit, hit[0])):
            return await self._send(visit, visit.address.id, hit[0], hit[2], detail)
        visit.had_negative = bool(hit and hit[0].kind == "negative")
        return await self._miss(visit)

    async def _miss(self, visit: Visit) -> None:
        if not visit.address.route.renders_on_miss:
            return await self._from_origin(visit, "origin")
        rendered = await self._misses.render(visit)
        if isinstance(rendered, str):
            return await self._fall_back(visit, rendered)
        return await self._send(visit, visit.address.id, rendered[0], rendered[2], "render")

    async def _fall_back(self, visit: Visit, reason: NoRender) -> None:
        FALLBACKS.add(reason)
        if visit.router.settings.ingress.fallback == "origin":
            return await self._from_origin(visit, reason)
        self._tally.add(visit, visit.address.id, None, reason)
        text = f"No render is to be had now ({reason}).\n"
        return await asgi.say(visit.send, 503, text, cache_status(reason, "miss"), _RETRY_AFTER, *visit.ids)

    def _send(self, visit: Visit, url_id: str, copy: Copy, body: bytes | None, detail: str) -> Awaitable[None]:
        if body is None:
            return self._from_origin(visit, "origin")
        self._tally.add(visit, url_id, copy, detail)
        _count(visit, detail)
        return send_copy(visit, copy, body, _CACHE_STATUS[detail])

    async def _from_origin(self, visit: Visit, why: NoRender | Literal["origin"]) -> None:
        self._tally.add(visit, visit.address.id, None, why)
        _count(visit, "origin")
        asked_at = self._store.now()

        def watch(reply: aiohttp.ClientResponse) -> list[Sink]:
            if visit.had_negative:
                self._negatives.fetched(visit, reply.status, asked_at)
            if is_page(reply):
                self._discovery.found_alive(visit, may_discover=why == "origin" and not visit.address.route.keeps_raw)
            return self._captures.sinks(visit, reply, asked_at)

        await self._proxy.page(visit, None if why == "store-unavailable" else watch)


def _count(visit: Visit, detail: str) -> None:
    address = visit.address
    SERVES.add(detail, visit.bot, address.site, address.route.label)
    if visit.router.settings.log_level == "debug":
        log.debug("served", url=address.key, detail=detail, bot=visit.bot, device=visit.device)
