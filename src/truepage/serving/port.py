"""Reads a request to the crawler port. It answers health checks and calls, and hands pages to `Steps`."""

import itertools
import re
import uuid

from truepage.checking.inputs.asking import HttpAsker
from truepage.checking.inputs.checker import InputChecker
from truepage.checking.rules.probe import HttpProber
from truepage.checking.serve_check_runner import ServeChecks
from truepage.db.database import StoreUnavailable
from truepage.db.store import Store
from truepage.invalidation.clears import ClearRunner
from truepage.model.routes import Router
from truepage.origin.client import OriginClient
from truepage.serving import asgi, crawlers
from truepage.serving.access_counts import AccessCounter
from truepage.serving.asgi import HeaderList, Message, Receive, Send
from truepage.serving.compat import dialects
from truepage.serving.compat.management import Management, ManagementCall
from truepage.serving.hook import RESERVED, HookEndpoint, reserved_part
from truepage.serving.limited_prober import LimitedProber
from truepage.serving.limits import limits
from truepage.serving.refusals import Refusal, check_token, read_body
from truepage.serving.request import CrawlerRequest
from truepage.serving.request_bodies import RequestBodies
from truepage.serving.steps import Steps

_HEALTH_CHECKS = {b"/healthz": "ok\n", b"/readyz": "ok\n", b"/_ah/health": "OK"}
_USER_ID = (b"x-prerender-user-id", b"truepage")
_FIT_TO_ECHO = re.compile(rb"[ -~]{1,200}").fullmatch
_MOST_POSTED = 65536
_LISTS = (b"accept", b"accept-encoding", b"if-none-match", b"x-forwarded-host", b"x-forwarded-proto")


class CrawlerPort:
    def __init__(self, store: Store, client: OriginClient, router: Router) -> None:
        self.router = router
        self.ready = False
        self.access = AccessCounter(store, lambda: self.router)
        self.clears = ClearRunner(store)
        prober = LimitedProber(HttpProber(client, store.now), limits().checks)
        checker = InputChecker(store, HttpAsker(client, store.now, limits().checks))
        checks = ServeChecks(store, lambda: self.router, prober, checker)
        self._steps = Steps(store, client, self.access, self.clears, checks)
        self.jobs = self.access.run, self.clears.run, checks.run
        self._management = Management(store, self.clears)
        self._bodies = RequestBodies()
        self._hook = HookEndpoint(store, self._bodies)
        # Shaped like a UUID, without the cost of making one for each hit.
        self._request_ids = map(f"{str(uuid.uuid4())[:24]}%012x".encode().__mod__, itertools.count())

    @property
    def router(self) -> Router:
        return self._router

    @router.setter
    def router(self, router: Router) -> None:
        token = router.settings.ingress.token
        self._router = router
        self._token = token.get_secret_value().encode() if token else None

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        router, token = self._router, self._token
        headers, path, method = dict(lines := scope["headers"]), scope["raw_path"], scope["method"]
        if len(headers) < len(lines):
            headers |= _joined_lists(lines)
        given = headers.get(b"x-prerender-request-id")
        ids = [
            (b"x-prerender-requestid", given if given and _FIT_TO_ECHO(given) else next(self._request_ids)),
            _USER_ID,
        ]
        try:
            if path.find(RESERVED) >= 0 and (rest := reserved_part(path)) is not None:
                return await self._hook.answer(router, rest, receive, send, ids)
            # A reverse proxy's paths are the site's, even those that are also ours. None of ours begins as a URL does.
            if ours := not (path.startswith(b"/http") or headers.get(b"x-forwarded-host")):
                if path in _HEALTH_CHECKS:
                    return await self._health(path, send, ids)
                if manage := self._management.handler(method, path):
                    return await manage(ManagementCall(router, token, path, headers, self._bodies, receive, send, ids))
            if token:
                check_token(headers.get(b"x-prerender-token"), token)
            if ours and method == "POST" and path == b"/render":
                asked, method = dialects.posted(await read_body(self._bodies, receive, _MOST_POSTED, "64 KB")), "GET"
            else:
                asked = dialects.read(path, scope["query_string"], headers, router.settings.sites)
            if isinstance(address := router.locate(asked.url), str):
                raise Refusal(address, url=asked.url)
            if b"x-prerender" in headers:
                raise Refusal("loop", url=asked.url)
            if asked.refresh:
                check_token(headers.get(b"x-prerender-token"), token)
                await self.clears.one(address)
        except Refusal as refusal:
            return await refusal.send(send, ids)
        except StoreUnavailable:
            return await asgi.say(send, 503, "The store is unavailable. Try again.\n", (b"retry-after", b"30"), *ids)
        bot, device = crawlers.identify(
            asked.agent or headers.get(b"user-agent", b""),
            asked.device or headers.get(b"x-device-type"),
            router.settings.devices,
        )
        return await self._steps.answer(
            CrawlerRequest(router, address, asked.url, device, bot, method, headers, scope, receive, send, ids)
        )

    async def _health(self, path: bytes, send: Send, ids: HeaderList) -> None:
        well = self.ready or path != b"/readyz"
        await asgi.say(send, 200 if well else 503, _HEALTH_CHECKS[path] if well else "not ready\n", *ids)


def _joined_lists(lines: HeaderList) -> dict[bytes, bytes]:
    """A list on several lines means the same as on one. Of any other header that we read, the last line counts."""
    values = {wanted: [value for name, value in lines if name == wanted] for wanted in _LISTS}
    return {name: b", ".join(parts) for name, parts in values.items() if parts}
