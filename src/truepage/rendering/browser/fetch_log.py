"""Keeps what a page fetched and what it got, so that a check can ask for the same again."""

import asyncio
import base64
import re
from dataclasses import dataclass
from functools import partial
from typing import Literal
from urllib.parse import urlsplit

from truepage.checking.inputs.answers import digest
from truepage.checking.inputs.parts import DataRequest
from truepage.checking.inputs.requests import Fetched, is_hashed, may_repeat
from truepage.rendering.browser.devtools import DevToolsSession, Json
from truepage.rendering.browser.interception import data_request
from truepage.rendering.browser.render_request import RenderRequest
from truepage.rendering.browser.traffic import DATA, STREAMS

_MOST_REQUESTS = 400
_LONGEST_STREAM = 200_000
READ_TIMEOUT = 1.0
_MOST_DIGESTS = 500
_STREAMS = (*STREAMS, "application/x-ndjson")
_DATA_TYPE = re.compile(r"/(?:.*\+)?json$|/(?:xml|plain|csv|markdown|x-component)$")
_UTF_8 = re.compile("html|script|json|css|xml")
"""DevTools reads any other text that states no character set as Windows-1252, although a script gets UTF-8."""
_AS_BYTES = {ord(bytes([n]).decode("cp1252", "ignore") or chr(n)): n for n in range(0x80, 0xA0)}
Digests = dict[tuple[str, float], str]
"""The digest of each script and style sheet in a tab's cache, by its URL and the time at which it arrived."""


@dataclass
class _Entry:
    kind: Literal["document", "data", "asset", "stream"]
    request: DataRequest
    status: int = 0
    headers: tuple[tuple[str, str], ...] = ()
    reply: str | None = None
    arrived_at: float = 0
    is_finished: bool = False
    may_be_no_data: bool = False
    """The browser gives preloaded data the same type as an icon or a worker's script."""
    is_read_as_latin: bool = False


class FetchLog:
    def __init__(self, render_request: RenderRequest, digests: Digests) -> None:
        self._request = render_request
        self._digests = digests
        self._entries: dict[str, _Entry] = {}
        self._sent: dict[str, DataRequest] = {}
        self._reads: dict[str, asyncio.Future[Json]] = {}
        self._is_full = False

    def sent(self, paused: Json) -> None:
        """Only here does the browser show a long body. Of a request that is redirected, the first hop is kept."""
        name = paused.get("networkId", "")
        if paused["resourceType"] in DATA and name not in self._sent and len(self._sent) < _MOST_REQUESTS:
            self._sent[name] = data_request(paused)

    @property
    def requests(self) -> list[DataRequest]:
        return list(self._sent.values())

    def body_of(self, name: str) -> str:
        return (self._sent[name].body or "") if name in self._sent else ""

    def started(self, name: str, kind: str, method: str, url: str, *, in_top: bool = True) -> None:
        """Of a frame's requests, only those for the site's own data are kept."""
        if not (in_top or (kind in DATA and self._is_the_sites(url))):
            return
        if kind == "Document":
            # What a page fetched before it reloaded itself may have been kept for this load.
            kept = {other: one for other, one in self._entries.items() if one.kind == "data" and one.status}
            self._entries = {name: _Entry("document", DataRequest("GET", self._request.address.key, {}))} | kept
        elif len(self._entries) >= _MOST_REQUESTS:
            self._is_full |= kind in DATA
        elif kind in ("WebSocket", "EventSource"):
            self._entries[name] = _Entry("stream", DataRequest(method, url, {}), 200, reply="")
        elif kind == "Other" and url.startswith("http") and method == "GET":
            self._entries.setdefault(name, _Entry("data", DataRequest(method, url, {}), may_be_no_data=True))
        elif url.startswith("http") and (
            kind in DATA or (kind in ("Script", "Stylesheet") and self._is_the_sites(url))
        ):
            self._entries.setdefault(name, _Entry("data" if kind in DATA else "asset", DataRequest(method, url, {})))

    def answered(self, name: str, response: Json) -> None:
        if (entry := self._entries.get(name)) and entry.kind != "stream":
            lines = (
                (header.lower(), line) for header, value in response["headers"].items() for line in value.split("\n")
            )
            entry.status = 200 if response["status"] == 304 else response["status"]
            entry.headers, entry.arrived_at = tuple(lines), response.get("responseTime", 0)
            mime = response["mimeType"]
            states_a_charset = "charset=" in dict(entry.headers).get("content-type", "").lower()
            entry.is_read_as_latin = mime.startswith("text/") and not (states_a_charset or _UTF_8.search(mime))
            if entry.may_be_no_data and not _DATA_TYPE.search(mime):
                del self._entries[name]
            entry.kind = "stream" if mime in _STREAMS else entry.kind

    def dropped(self, name: str) -> None:
        """The page cancelled the request or we blocked it, so it would be no different in another render."""
        if (entry := self._entries.get(name)) and not entry.status:
            del self._entries[name]

    def streamed(self, name: str, text: str | None) -> None:
        """`text` is None for a message that is not text."""
        if (entry := self._entries.get(name)) and entry.reply is not None:
            entry.reply = None if text is None or len(entry.reply) > _LONGEST_STREAM else f"{entry.reply}\n{text}"

    def finished(self, session: DevToolsSession, name: str) -> None:
        if not (entry := self._entries.get(name)) or entry.reply is not None:
            return
        entry.is_finished = True
        if entry.kind == "asset":
            entry.reply = self._digests.get((entry.request.url, entry.arrived_at))
            if entry.reply or is_hashed(entry.request.url, dict(entry.headers)):
                return
        if entry.status == 204 or not 200 <= entry.status < 300:
            entry.reply = ""
        elif self._request.router.checks_inputs:
            self.read(session, name).add_done_callback(partial(self._keep, entry))

    def read(self, session: DevToolsSession, name: str) -> asyncio.Future[Json]:
        if name not in self._reads:
            self._reads[name] = session.call("Network.getResponseBody", requestId=name)
        return self._reads[name]

    def _keep(self, entry: _Entry, read: asyncio.Future[Json]) -> None:
        """The browser keeps no reply that is larger than its buffer."""
        if read.cancelled() or read.exception():
            return
        body: str = read.result()["body"]
        if read.result()["base64Encoded"]:
            entry.reply = base64.b64decode(body).decode(errors="backslashreplace")
        elif entry.is_read_as_latin and entry.kind != "document":
            entry.reply = body.translate(_AS_BYTES).encode("latin-1", "replace").decode(errors="backslashreplace")
        else:
            entry.reply = body
        if not body and entry.kind == "data" and dict(entry.headers).get("content-length") != "0":
            # The browser shows nothing of a reply that the page read as a blob.
            entry.reply = None
        elif entry.kind == "asset":
            entry.reply = digest(entry.reply.removeprefix("\ufeff"))
            if entry.arrived_at and len(self._digests) < _MOST_DIGESTS:
                self._digests[entry.request.url, entry.arrived_at] = entry.reply

    async def fetched(self) -> tuple[Fetched, ...]:
        if self._reads:
            await asyncio.wait(self._reads.values(), timeout=READ_TIMEOUT)
        await asyncio.sleep(0)
        found = [Fetched("stream", DataRequest("GET", self._request.address.key, {}))] if self._is_full else []
        for name, entry in self._entries.items():
            request = self._sent.get(name, entry.request) if entry.kind == "data" else entry.request
            # A write whose reply never finished is one that the page didn't read.
            if entry.status and (entry.is_finished or entry.kind != "data" or may_repeat(request)):
                found.append(Fetched(entry.kind, request, entry.status, entry.reply, entry.headers))
            elif not entry.status and entry.kind == "data" and not entry.may_be_no_data and may_repeat(request):
                # The copy lacks what this would have brought, so nothing may confirm it.
                found.append(Fetched("data", request))
        return tuple(found)

    def _is_the_sites(self, url: str) -> bool:
        """Other people's scripts change all the time, and are not ours to ask for every minute."""
        asked, site = urlsplit(url), urlsplit(self._request.address.site)
        domain = (site.hostname or "").removeprefix("www.")
        origin = f"{asked.scheme}://{asked.netloc}"
        is_named = origin == self._request.address.site or origin in self._request.settings.origin.hosts
        return is_named or (asked.port == site.port and f".{asked.hostname}".endswith(f".{domain}"))
