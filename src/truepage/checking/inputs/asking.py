"""Asks an input again, as its render did, and reads the reply."""

import asyncio
import math
from collections.abc import Callable
from typing import Protocol

import aiohttp
from w3lib.encoding import html_to_unicode, resolve_encoding

from truepage.checking.inputs import answers
from truepage.checking.inputs.answers import LARGEST_REPLY, Answer
from truepage.checking.inputs.requests import Request
from truepage.config.settings import DEFAULT_ROUTE
from truepage.model import urls
from truepage.model.copy import KEPT_HEADERS
from truepage.model.routes import Router, RouteSettings
from truepage.model.structs import Frozen, replace
from truepage.origin import client as origin
from truepage.origin.client import OriginClient, Unreachable, is_an_outage
from truepage.origin.redaction import secret_mask

TIMEOUT = 10
_IN_ALL = aiohttp.ClientTimeout(total=TIMEOUT, ceil_threshold=math.inf)
_MOST_REDIRECTS = 5
_LARGEST_ASSET = 20_000_000
_READ_INLINE = 20_000
_DIGEST = "#digest"
"""This validator is our own. It is never sent, and spares reading a reply whose bytes are the same."""
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class Reply(Frozen, frozen=True):
    """It has an answer or an error, unless the server said that nothing has changed."""

    asked_at: float
    """This is not dated back if a cache answered, since a render would have had the same answer from it."""
    answer: Answer | None = None
    validators: dict[str, str] = {}
    error: str | None = None
    struggling: bool = False
    retry_after: float | None = None


class Asker(Protocol):
    async def ask(
        self, router: Router, request: Request, validators: dict[str, str], *, by_bytes: bool = True
    ) -> Reply:
        """This never raises. `by_bytes` is false for an asset whose render knew only its validator."""


class HttpAsker:
    def __init__(self, client: OriginClient, clock: Callable[[], float], at_once: int = 48) -> None:
        self._slots = asyncio.Semaphore(at_once)
        self._client = client
        self._clock = clock

    async def ask(
        self, router: Router, request: Request, validators: dict[str, str], *, by_bytes: bool = True
    ) -> Reply:
        asked_at = self._clock()
        try:
            async with self._slots, asyncio.timeout(TIMEOUT), await self._send(router, request, validators) as reply:
                most = _LARGEST_ASSET if request.kind == "asset" else 4 * LARGEST_REPLY
                body = await origin.read_at_most(reply, most) if by_bytes else b""
        except Unreachable as error:
            return Reply(asked_at, error=origin.in_words(error), struggling=True)
        if is_an_outage(reply.status):
            wait = origin.retry_after(reply.headers.get("Retry-After"))
            return Reply(asked_at, error=f"it answered {reply.status}", struggling=True, retry_after=wait)
        if reply.status == 304 and validators:
            return Reply(asked_at, validators=validators)
        try:
            if body is None:
                raise answers.TooLarge
            found = _validators(request, reply, body if by_bytes else None)
            if _DIGEST in found and found[_DIGEST] == validators.get(_DIGEST):
                return Reply(asked_at, validators=found)
            arguments = router, request, reply, body if by_bytes else None, asked_at
            answer = _read(*arguments) if len(body) < _READ_INLINE else await asyncio.to_thread(_read, *arguments)
        except answers.TooLarge:
            return Reply(asked_at, error="its reply is too large to compare")
        return Reply(asked_at, answer, found)

    async def _send(self, router: Router, request: Request, validators: dict[str, str]) -> aiohttp.ClientResponse:
        """A document's redirect is its answer. Any other request follows one, as the browser did."""
        conditions = {name: value for name, value in validators.items() if name != _DIGEST}
        for _ in range(_MOST_REDIRECTS):
            is_left_out = urls.matches_any(router.settings.change_probe.inputs.exclude, request.url)
            if is_left_out or not (url := urls.as_sent(request.url)):
                break
            reply = await self._client.request(
                router.settings,
                url,
                method=request.method,
                headers=_headers(router, request, url.origin) | conditions,
                body=None if request.body is None else request.body.encode(errors="replace"),
                timeout=_IN_ALL,
                guarded=True,
            )
            location = reply.headers.get("Location") if reply.status in (301, 302, 303, 307, 308) else None
            if not (location and request.kind in ("data", "asset") and (to := urls.parse(location, request.url))):
                return reply
            reply.close()
            kept = {
                name: value
                for name, value in request.headers.items()
                if name != "authorization" or to.origin == url.origin
            }
            request = replace(request, url=str(to), headers=kept)
            if reply.status < 307:
                request = replace(request, method="GET", body=None)
        raise aiohttp.ClientError


def _route(router: Router, request: Request) -> RouteSettings:
    return router.routes.get(request.route) or router.routes[DEFAULT_ROUTE]


def _headers(router: Router, request: Request, to: str) -> dict[str, str]:
    as_a_render = origin.page_headers(_route(router, request))
    headers = {name.lower(): value for name, value in as_a_render.items() if name != "Cookie" or to == request.site}
    if request.kind in ("data", "asset"):
        headers |= {"accept": "*/*", "referer": f"{request.site}/"} | request.headers
    ours = origin.CHECK_HEADERS | {"User-Agent": origin.user_agent(request.device)}
    return headers | {name.lower(): value for name, value in ours.items()}


def _validators(request: Request, reply: aiohttp.ClientResponse, body: bytes | None) -> dict[str, str]:
    """A date counts whole seconds, so one from this very second could hide an edit that follows it."""
    headers = reply.headers
    names = ["etag"] if "ETag" in headers else ["last-modified"] * (headers.get("Last-Modified") != headers.get("Date"))
    values = {_CONDITIONS[name]: headers.get(name, "") for name in names if request.method == "GET"}
    if body is not None:
        kept = [headers.getall(name, ()) for name in ("content-type", *KEPT_HEADERS)]
        values[_DIGEST] = urls.digest(ascii(kept).encode() + body)[:16]
    usable = {name: value for name, value in values.items() if value and value.isascii() and value.isprintable()}
    return usable if reply.status == 200 else {}


def _read(router: Router, request: Request, reply: aiohttp.ClientResponse, body: bytes | None, now: float) -> Answer:
    status, mask = reply.status, secret_mask(router.settings, _route(router, request))
    encoding = resolve_encoding(reply.charset or "") or "utf-8"
    if request.kind == "asset" or body is None:
        text = body.decode(encoding, errors="backslashreplace").removeprefix("\ufeff") if body is not None else None
        content = None if text is None else answers.digest(text)
        return answers.of_asset(status, content, {name.lower(): value for name, value in reply.headers.items()})
    if request.kind == "data":
        return answers.of_data(status, mask(body.decode(encoding, errors="backslashreplace")))
    headers = [(name, mask(value)) for name in KEPT_HEADERS for value in reply.headers.getall(name, ())]
    html = mask(html_to_unicode(reply.headers.get("Content-Type"), body)[1])
    answer = answers.of_document(status, headers, html, request.url, now)
    return answers.of_build(answer) if request.kind == "build" else answer
