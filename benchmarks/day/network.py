"""Stands in for the browser and for the HTTP client, and counts what they ask of the shop."""

import asyncio
import math

from benchmarks.day import clock
from benchmarks.day.shop import SITE, Shop, page_at
from truepage.checking.inputs import answers
from truepage.checking.inputs.asking import Reply
from truepage.checking.inputs.parts import DataRequest
from truepage.checking.inputs.requests import Fetched, Request
from truepage.checking.rules.observation import Observation
from truepage.checking.rules.probe import Call, values_in_reply
from truepage.config.values import Device
from truepage.model.routes import Address, Router, Rule
from truepage.rendering.snapshot import Snapshot

_CALL_SECONDS = 0.05
_NOT_FOUND = "<!doctype html><html><body><h1>Not found</h1></body></html>"


class Browser:
    def __init__(self, shop: Shop, seconds: float) -> None:
        self._shop = shop
        self._seconds = seconds
        self.renders = self.requests = 0

    async def render(
        self, router: Router, address: Address, device: Device, *, max_cache_age: float = math.inf
    ) -> Snapshot:
        """The page reads the shop as the render begins."""
        shop, page = self._shop, page_at(address.path)
        fetched = [Fetched("document", DataRequest("GET", SITE + address.path, {}), 200, shop.document())]
        for url in () if page is None else shop.requests_of(page):
            fetched.append(Fetched("data", DataRequest("GET", url, {}), 200, shop.reply(url)))
        html = _NOT_FOUND if page is None else shop.html(page)
        self.renders, self.requests = self.renders + 1, self.requests + len(fetched)
        await asyncio.sleep(self._seconds)
        return Snapshot(200, html, fetched=tuple(fetched) if router.checks_inputs else ())


class Asker:
    def __init__(self, shop: Shop) -> None:
        self._shop = shop
        self.calls = 0

    async def ask(
        self, router: Router, request: Request, validators: dict[str, str], *, by_bytes: bool = True
    ) -> Reply:
        self.calls += 1
        asked_at = clock.now()
        if request.kind == "data":
            answer = answers.of_data(200, self._shop.reply(request.url))
        else:
            answer = answers.of_document(200, (), self._shop.document(), request.url, asked_at)
        await asyncio.sleep(_CALL_SECONDS)
        return Reply(asked_at, answers.of_build(answer) if request.kind == "build" else answer)


class Prober:
    def __init__(self, shop: Shop) -> None:
        self._shop = shop
        self.calls = 0

    async def ask(self, router: Router, address: Address, rule: Rule, call: Call | None) -> Observation:
        assert call
        self.calls += 1
        asked_at, values = clock.now(), values_in_reply(rule, self._shop.reply(call.url).encode())
        await asyncio.sleep(_CALL_SECONDS)
        return Observation(asked_at, clock.now(), call.signature, values)
