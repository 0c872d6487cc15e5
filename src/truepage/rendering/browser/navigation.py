"""Follows the top frame's documents, and decides which are fetched, which are rendered, and which need no render."""

import asyncio
import base64

from aiohttp.helpers import parse_mimetype

from truepage.model import urls
from truepage.model.routes import Address
from truepage.origin.client import retry_after
from truepage.rendering.advice import remedy_for_network_error
from truepage.rendering.browser import kept_headers, moves, status
from truepage.rendering.browser.devtools import DevToolsSession, Json
from truepage.rendering.browser.interception import Interceptor, refuse, response_headers
from truepage.rendering.browser.render_request import RenderRequest
from truepage.rendering.snapshot import MAX_PAGE_BYTES, REDIRECTS, NoSnapshot, Snapshot

TOO_LARGE = NoSnapshot("too-large", "The page is larger than the limit of 20 MB.", "size")
_MOST_REQUESTS = 6


class Navigation:
    def __init__(self, render_request: RenderRequest, interceptor: Interceptor, url: str) -> None:
        self._render_request = render_request
        self._interceptor = interceptor
        self._requests = 0
        self.request_id: str | None = None
        self._received = 0
        self.url, key = url, render_request.address.key
        self.is_away = not self.is_the_page(url)
        """The document is a stop on a round trip."""
        self.key = url if self.is_away else key
        """Any other address than this is a move."""
        self.origin_head = status.ResponseHead(0, ())
        self.headers: dict[str, str] = {}
        self.raw_headers: dict[str, str] = {}
        self.document: tuple[bytes, str | None] | None = None
        self.commits = 0
        self.committed_at = 0.0
        self.loading = True
        """A document has been asked for and is not yet in the tab."""
        self.left_for: str | None = None
        """Where a script tried to go. It was stopped, so its page is still there to read."""
        self.sent_a_form = False
        self.is_pinned = False
        """The page was complete when we began to scroll it, so wherever it goes now is our doing, and no redirect."""
        self.tried_to_leave = False
        """It did so while it was pinned."""
        self.answer: asyncio.Future[Snapshot | NoSnapshot] = asyncio.get_running_loop().create_future()
        """This is set when there is nothing to render."""

    def request(self, session: DevToolsSession, paused: Json) -> None:
        url = paused["request"]["url"] + paused["request"].get("urlFragment", "")
        by_script = self._requests > 0 and "redirectedRequestId" not in paused
        if by_script and self.is_pinned:
            self.tried_to_leave = True
            refuse(session, paused, "Aborted")
        elif by_script and not self._stays(url):
            self.left_for = self.left_for or url
            self.sent_a_form |= paused["request"]["method"] != "GET"
            refuse(session, paused, "Aborted")
        elif self._requests >= _MOST_REQUESTS:
            self.end(NoSnapshot("unreachable", "The page redirects to itself without end.", "redirect"))
            refuse(session, paused, "Aborted")
        else:
            self._requests += 1
            self.request_id, self._received = paused.get("networkId"), 0
            self.raw_headers = {}
            self.url, self.loading = url, True
            self._interceptor.send_on(session, paused, pause_at_response=True)

    def response(self, session: DevToolsSession, paused: Json) -> None:
        if "responseStatusCode" in paused:
            self.headers = response_headers(paused)
            pairs = [(header["name"], header["value"]) for header in paused.get("responseHeaders", ())]
            pairs = kept_headers.with_raw_bytes(pairs, self.raw_headers)
            self.origin_head = status.ResponseHead(paused["responseStatusCode"], kept_headers.kept(pairs, self.url))
            if answer := self._answer_by_headers():
                self.end(answer)
                refuse(session, paused, "Aborted")
                return
            rule = self._render_request.router.rule_for(self._render_request.address)
            if rule and rule.written.source == "document" and not self.origin_head.redirects:
                reading = session.call("Fetch.getResponseBody", requestId=paused["requestId"])
                reading.add_done_callback(lambda read: self._keep_document(session, paused, read))
                return
        session.tell("Fetch.continueRequest", requestId=paused["requestId"])

    def _keep_document(self, session: DevToolsSession, paused: Json, read: asyncio.Future[Json]) -> None:
        if not (read.cancelled() or read.exception()):
            body = read.result()["body"]
            content = base64.b64decode(body) if read.result()["base64Encoded"] else body.encode(errors="replace")
            self.document = content, parse_mimetype(self.headers.get("content-type", "")).parameters.get("charset")
        session.tell("Fetch.continueRequest", requestId=paused["requestId"])

    def committed(self, frame: Json) -> None:
        self.commits += 1
        self.committed_at = asyncio.get_running_loop().time()
        self.loading = False
        if frame["mimeType"] not in status.HTML_TYPES:
            self.end(self._unrendered(None))
        elif not urls.parse(frame["url"]) and "unreachableUrl" not in frame:
            self.end(
                NoSnapshot(
                    "crash", f"The page left for {frame['url'].partition(':')[0]}:, which is no web page.", "look"
                )
            )

    def received(self, size: int) -> None:
        self._received += size
        if self._received > MAX_PAGE_BYTES:
            self.end(TOO_LARGE)

    def failed(self, error: str, why: str) -> None:
        if error == "net::ERR_HTTP_RESPONSE_CODE_FAILURE":  # The reply has an error status and an empty body.
            self.end(self._unrendered(""))
        else:
            message = self._render_request.redact(f"The page could not be fetched: {why}.")
            if error == "net::ERR_CERT_AUTHORITY_INVALID":
                message += " If its CA is private, name it in origin.ca."
            self.end(NoSnapshot("unreachable", message, remedy_for_network_error(error)))

    def aborted(self) -> None:
        """The browser would not show the reply, having sniffed it to be a download."""
        refused = NoSnapshot("unreachable", "The browser gave up on the page before its reply came.", "site-log")
        self.end(self._unrendered(None) if self.origin_head.status else refused)

    def end(self, answer: Snapshot | NoSnapshot) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)

    @property
    def runs_scripts(self) -> bool:
        policy = self.headers.get("content-security-policy", "").replace(",", ";")
        directives = [directive.split() for directive in policy.lower().split(";")]
        return not any(words[:1] == ["sandbox"] and "allow-scripts" not in words for words in directives)

    def is_the_page(self, url: str) -> bool:
        key = self._render_request.address.key
        found = self._render_request.router.locate(url)
        return url == key or (isinstance(found, Address) and urls.document(found.key) == urls.document(key))

    def _stays(self, url: str) -> bool:
        return not self.left_for and (moves.is_tidying(self.key, url) or (not self.is_away and self.is_the_page(url)))

    def _answer_by_headers(self) -> Snapshot | NoSnapshot | None:
        head = self.origin_head
        if head.redirects:
            stays = not self.is_away and self.is_the_page(dict(head.headers)["location"])
            return None if stays else self._unrendered("")
        if head.status in REDIRECTS:
            return NoSnapshot("unreachable", f"The origin answered {head.status} with no usable Location.", "redirect")
        if not status.is_renderable(head.status, self.headers):
            return self._unrendered(None)
        length = self.headers.get("content-length", "")
        return TOO_LARGE if length.isdecimal() and float(length) > MAX_PAGE_BYTES else None

    def _unrendered(self, html: str | None) -> Snapshot:
        throttled = self.origin_head.status in (429, 503)
        wait = retry_after(self.headers.get("retry-after")) if throttled else None
        return Snapshot(self.origin_head.status, html, self.origin_head.headers, throttled=throttled, retry_after=wait)
