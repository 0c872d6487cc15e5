"""The crawler port. A request takes these steps, and ends at the first that answers it:

`__call__`   health checks, refusals, and what is only proxied
`_look_up`   the URL's own copy, checked with the origin first if it is due for that
`_miss`      a shared render, or the origin's reply
`_fall_back` when no render can be had
"""

import hmac

import aiohttp
import structlog

from truepage.core import urls
from truepage.core.misses import NoRender
from truepage.core.pages import Copy
from truepage.core.routes import WHY_BAD, Router
from truepage.core.standing import SERVABLE, standing
from truepage.metrics.declared import FALLBACKS, REFUSALS, SERVES
from truepage.origin.client import OriginClient
from truepage.origin.probing import HttpProber
from truepage.serve import asgi, crawlers
from truepage.serve.asgi import Message, Receive, Send
from truepage.serve.checks import Checks
from truepage.serve.copies import cache_status, send_copy
from truepage.serve.dialects import requested_url
from truepage.serve.misses import Misses
from truepage.serve.proxy import Proxy
from truepage.serve.tally import Tally
from truepage.serve.visit import Visit
from truepage.store.database import StoreUnavailable
from truepage.store.store import Store

log = structlog.get_logger()

_HEALTH_CHECKS = (b"/healthz", b"/readyz")
# The first four are Prerender.io's, whose clients expect these statuses and an empty body.
_REFUSALS = {
    "no-x-prerender-token-provided": (403, ""),
    "invalid-x-prerender-token-provided": (401, ""),
    "url-invalid": (404, ""),
    "ignored-domain": (504, ""),
    "url-too-long": (414, f"The URL is {WHY_BAD['url-too-long']}.\n"),
    "loop": (508, "This request came from truepage itself. Send requests that carry X-Prerender to the site.\n"),
}
_RETRY_AFTER = (b"retry-after", b"30")


class CrawlerPort:
    def __init__(self, store: Store, client: OriginClient, router: Router) -> None:
        self.router = router
        self.ready = False
        self.tally = Tally(store, lambda: self.router)
        self._store = store
        self._proxy = Proxy(client)
        self._misses = Misses(store)
        self._checks = Checks(store, HttpProber(client, store.now))

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        router, headers, target = self.router, dict(scope["headers"]), scope["raw_path"]
        settings = router.settings
        if target in _HEALTH_CHECKS and b"x-forwarded-host" not in headers:
            well = self.ready or target == b"/healthz"
            return await asgi.say(send, 200 if well else 503, "ok\n" if well else "not ready\n")
        if token := settings.ingress.token:
            if not (given := headers.get(b"x-prerender-token")):
                return await _refuse(send, "no-x-prerender-token-provided")
            if not hmac.compare_digest(given, token.get_secret_value().encode()):
                return await _refuse(send, "invalid-x-prerender-token-provided")
        if query := scope["query_string"]:
            target += b"?" + query
        url = requested_url(target.decode(errors="replace"), headers, settings.sites)
        address = router.locate(url)
        if isinstance(address, str):
            return await _refuse(send, address, url)
        if b"x-prerender" in headers:
            return await _refuse(send, "loop", url)
        bot, device = crawlers.identify(
            headers.get(b"user-agent", b""), headers.get(b"x-device-type"), settings.devices
        )
        visit = Visit(router, address, url, device, bot, scope["method"], headers, scope, receive, send)
        if address.route.passthrough or visit.method not in ("GET", "HEAD"):
            _count(visit, "origin")
            return await self._proxy.untouched(visit)
        return await self._look_up(visit)

    async def _look_up(self, visit: Visit, *, checked: bool = False) -> None:
        address = visit.address
        try:
            hit = await self._store.hit(address, visit.device)
        except StoreUnavailable:
            return await self._fall_back(visit, "store-unavailable")
        if hit:
            copy, invalidated, body = hit
            router, now = visit.router, self._store.now()
            detail = standing(copy, now, address.route.interval, router.settings.page.max_age, invalidated)
            if router.rules and not checked and (rule := self._checks.wanted(visit, copy, detail, invalidated[1], now)):
                await self._checks.verdict(visit, rule, invalidated[1])
                return await self._look_up(visit, checked=True)
            if detail in SERVABLE:
                return await self._send(visit, copy, body, detail)
        return await self._miss(visit)

    async def _miss(self, visit: Visit) -> None:
        if not visit.address.route.renders_on_miss:
            return await self._from_origin(visit)
        rendered = await self._misses.render(visit)
        if isinstance(rendered, str):
            return await self._fall_back(visit, rendered)
        return await self._send(visit, rendered[0], rendered[2], "render")

    async def _fall_back(self, visit: Visit, reason: NoRender) -> None:
        FALLBACKS.add(reason)
        self.tally.add(visit.address.id, visit.device, 0, reason)
        if visit.router.settings.ingress.fallback == "origin":
            _count(visit, "origin")
            return await self._proxy.page(visit)
        status = b"cache-status", f"truepage; fwd=miss; detail={reason}".encode()
        return await asgi.say(visit.send, 503, f"No render is to be had now ({reason}).\n", status, _RETRY_AFTER)

    async def _send(self, visit: Visit, copy: Copy, body: bytes | None, detail: str) -> None:
        if body is None:
            return await self._from_origin(visit)
        self.tally.add(visit.address.id, visit.device, copy.right_at, detail)
        _count(visit, detail)
        return await send_copy(visit, copy, body, cache_status(detail, "miss" if detail == "render" else None))

    async def _from_origin(self, visit: Visit) -> None:
        self.tally.add(visit.address.id, visit.device, 0, "origin")
        _count(visit, "origin")
        await self._proxy.page(visit, self._watch_origin)

    def _watch_origin(self, visit: Visit, reply: aiohttp.ClientResponse) -> None:
        if reply.status == 200 and reply.content_type in ("text/html", "application/xhtml+xml"):
            self._misses.found_alive(visit)


def _count(visit: Visit, detail: str) -> None:
    address = visit.address
    SERVES.add(detail, visit.bot, address.site, address.route.label)
    if visit.router.settings.log_level == "debug":
        log.debug("served", url=address.key, detail=detail, bot=visit.bot, device=visit.device)


async def _refuse(send: Send, reason: str, url: str = "") -> None:
    REFUSALS.add(reason)
    log.debug("refused", reason=reason, url=str(urls.parse(url[: urls.MAX_URL_BYTES]) or ""))
    status, text = _REFUSALS[reason]
    await asgi.say(send, status, text, (b"x-prerender-reject-reason", reason.encode()))
