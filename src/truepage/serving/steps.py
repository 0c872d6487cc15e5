"""Carries out the plan for a crawler's request."""

from collections.abc import Awaitable

import aiohttp
import structlog

from truepage.checking.serve_check_runner import ServeChecks
from truepage.db.database import StoreUnavailable
from truepage.db.store import Store
from truepage.invalidation.clears import ClearRunner
from truepage.metrics.declared import FALLBACKS, NEGATIVES, SERVES
from truepage.model.freshness import SERVABLE, Hit
from truepage.model.structs import replace
from truepage.origin.client import OriginClient
from truepage.serving import asgi, dates
from truepage.serving.access_counts import AccessCounter
from truepage.serving.discovery import Discoverer
from truepage.serving.entity_serve import EntityServer
from truepage.serving.markdown.conversions import ETAG_SUFFIX, Conversions, is_html
from truepage.serving.markdown.negotiation import prefers_markdown
from truepage.serving.miss import Misses
from truepage.serving.origin_cache.capture import Captures, is_page
from truepage.serving.origin_cache.negative import Negatives
from truepage.serving.plan import Facts, PlannedReply, Step, next_step
from truepage.serving.proxy import Proxy
from truepage.serving.request import CrawlerRequest
from truepage.serving.response_buffer import ResponseBuffer
from truepage.serving.responses import cache_status, send_copy

log = structlog.get_logger()
_RETRY_AFTER = (b"retry-after", b"30")
_CACHE_STATUS = {detail: cache_status(detail) for detail in (*SERVABLE, "entity")}
_CACHE_STATUS["render"] = cache_status("render", "miss")


class Steps:
    def __init__(
        self, store: Store, client: OriginClient, access: AccessCounter, clears: ClearRunner, checks: ServeChecks
    ) -> None:
        self._access = access
        self._clears = clears
        self._store = store
        self._proxy = Proxy(client)
        self._discovery = Discoverer(store)
        self._misses = Misses(store, self._discovery)
        self._checks = checks
        self._entities = EntityServer(store, self._checks, access)
        self._captures = Captures(store)
        self._negatives = Negatives(store, client)
        self._conversions = Conversions()

    async def answer(self, request: CrawlerRequest) -> None:
        address, store = request.address, self._store
        facts = Facts(request.router, address, request.method, mass_change_at=self._checks.mass_changes[address.site])
        while isinstance(step := next_step(facts), str):
            facts.done += (step,)
            try:
                # Every step that can have changed the copy ends by looking it up.
                if step == "look-up" or await self._take(step, request, facts):
                    # A clear that ends during the read may have reached the copy after it was read.
                    clear = self._clears.running
                    facts.hit, facts.now = await store.hit(address, request.device), store.now()
                    facts.clear = self._clears.running or clear
                    facts.check_is_pending = address.id in self._checks.pending
            except StoreUnavailable:
                facts.no_render = "store-unavailable"
        if facts.hit and facts.hit.copy.kind == "negative":
            self._note_negative(request, facts, step)
        if step.action == "send":
            if b"if-modified-since" in request.headers:
                await self._read_date(request, step)
            if prefers_markdown(request.headers.get(b"accept", b"")):
                return await self._send_markdown(request, step)
            return await self._send(request, step, step.hit)
        if step.action == "bypass":
            _count(request, "origin")
            return await self._proxy.untouched(request)
        return await self._without_a_copy(request, facts, step)

    async def _take(self, step: Step, request: CrawlerRequest, facts: Facts) -> bool:
        """Returns whether the copy may have changed."""
        if step == "clear" and facts.clear:
            await self._clears.one(request.address, facts.clear[0])
        elif step == "check" and facts.hit:
            if check := self._checks.start(request.router, request.address, request.device, facts.hit):
                await self._checks.wait_for(check)
                facts.waited_for_check = self._store.now() - facts.now
                facts.mass_change_at = min(facts.mass_change_at, self._checks.mass_changes[request.address.site])
        elif step == "find-sibling":
            facts.sibling = await self._entities.find(request)
        elif isinstance(rendered := await self._misses.render(request, facts.waited_for_check), str):
            facts.no_render = rendered
        else:
            facts.rendered = rendered
        return step in ("clear", "check") or (facts.no_render is not None and facts.freshness() == "outdated")

    def _note_negative(self, request: CrawlerRequest, facts: Facts, answer: PlannedReply) -> None:
        if answer.detail == "negative" and answer.hit:
            self._negatives.recheck_if_due(request, answer.hit.copy)
        elif answer.detail != "entity" and facts.freshness() == "negative":
            NEGATIVES.add("would-serve")

    async def _read_date(self, request: CrawlerRequest, answer: PlannedReply) -> None:
        """A date that matches stands for the copy's ETags, so it can't match a newer copy that is sent instead."""
        headers = request.headers
        if answer.hit and answer.detail != "entity" and b"if-none-match" not in headers:
            copy = answer.hit.copy
            if await dates.has_content(self._store, request, copy, headers[b"if-modified-since"]):
                headers[b"if-none-match"] = f'"{copy.body}", "{copy.body}{ETAG_SUFFIX}"'.encode()

    def _send(self, request: CrawlerRequest, answer: PlannedReply, sent: Hit | None) -> Awaitable[None]:
        """`sent` is the answer's copy, in the form that the crawler gets."""
        assert answer.hit and sent and sent.gzipped
        detail = answer.detail
        # The date of another URL's copy says nothing about what this URL last gave.
        copy = replace(sent.copy, modified_at=None) if detail == "entity" else sent.copy
        self._access.add(request, answer.url_id, answer.hit.copy, detail)
        _count(request, detail)
        return send_copy(request, copy, sent.gzipped, _CACHE_STATUS[detail])

    async def _send_markdown(self, request: CrawlerRequest, answer: PlannedReply) -> None:
        hit, address = answer.hit, request.address
        assert hit
        if ready := self._conversions.ready(hit, address.key) if is_html(hit.copy) else hit:
            return await self._send(request, answer, ready)
        converted = await self._conversions.convert(hit, address.key, address.site)
        # The copy may have been found wrong during the wait, so the plan runs again. It would not know a new render.
        if answer.detail == "render" and await self._still_stands(request, hit):
            return await self._send(request, answer, converted or hit)
        if not converted:
            del request.headers[b"accept"]
        return await self.answer(request)

    async def _still_stands(self, request: CrawlerRequest, hit: Hit) -> bool:
        try:
            now = await self._store.hit(request.address, request.device)
        except StoreUnavailable:
            return False
        return bool(now and (now.gzipped, now.invalidated) == (hit.gzipped, hit.invalidated))

    async def _without_a_copy(self, request: CrawlerRequest, facts: Facts, answer: PlannedReply) -> None:
        why, asked_at = answer.detail, self._store.now()
        self._access.add(request, request.address.id, None, why)
        if facts.no_render:
            FALLBACKS.add(why)
        if answer.action == "refuse":
            text = f"No render is to be had now ({why}).\n"
            return await asgi.say(request.send, 503, text, cache_status(why, "miss"), _RETRY_AFTER, *request.ids)

        def watch(reply: aiohttp.ClientResponse) -> list[ResponseBuffer]:
            if facts.hit and facts.hit.copy.kind == "negative":
                self._negatives.fetched(request, reply.status, asked_at)
            if is_page(reply):
                may_discover = why == "origin" and not request.address.route.keeps_raw
                self._discovery.found_alive(request, may_discover=may_discover)
            return self._captures.buffers(request, reply, asked_at)

        _count(request, "origin")
        return await self._proxy.page(request, None if why == "store-unavailable" else watch)


def _count(request: CrawlerRequest, detail: str) -> None:
    address = request.address
    SERVES.add(detail, request.bot, address.site, address.route.label)
    if request.router.settings.log_level == "debug":
        log.debug("served", url=address.key, detail=detail, bot=request.bot, device=request.device)
