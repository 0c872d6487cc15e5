"""Hands each of the browser's events to the part of a render that it concerns."""

import asyncio
from contextlib import suppress

from truepage.origin import guard
from truepage.rendering.browser.data_replies import DataReplies
from truepage.rendering.browser.devtools import DevToolsSession, Json
from truepage.rendering.browser.fetch_log import FetchLog
from truepage.rendering.browser.interception import Interceptor, refuse
from truepage.rendering.browser.load_errors import LoadErrors
from truepage.rendering.browser.navigation import Navigation
from truepage.rendering.browser.proxy import ConnectFailure
from truepage.rendering.browser.render_request import RenderRequest
from truepage.rendering.browser.sockets import Sockets
from truepage.rendering.browser.tab import Tab
from truepage.rendering.browser.traffic import REPEAT_LIMIT, REQUEST_LIMIT, STREAMS, Traffic
from truepage.rendering.snapshot import ANALYTICS


class Events:
    def __init__(self, tab: Tab, render_request: RenderRequest, url: str) -> None:
        self._tab = tab
        self._now = asyncio.get_running_loop().time
        self.interceptor = Interceptor(render_request, tab.identity["userAgent"])
        self._top_context: int | None = None
        self._event_arrived = asyncio.Event()
        self._answered_or_failed: set[str] = set()
        self.navigation = Navigation(render_request, self.interceptor, url)
        self.traffic = Traffic()
        self.sockets = Sockets(self.traffic)
        self.load_errors = LoadErrors(render_request)
        self.log = FetchLog(render_request, tab.digests)
        self.replies = DataReplies(render_request.address.key, self.load_errors, self.log)
        self.has_frames = False
        self.interrupted = asyncio.Event()
        """This is set when the page has tried to leave or its tab has gone, so that waiting for it is pointless."""

    async def next(self, until: float | None = None) -> None:
        self._event_arrived.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout_at(until):
                await self._event_arrived.wait()

    def may_still_get_cookies(self) -> bool:
        """A keepalive request looks like any other, and goes on after its page has left or given it up."""
        return not self.interceptor.sent <= self._answered_or_failed

    def on_event(self, session: DevToolsSession, method: str, event: Json) -> None:
        match method:
            case "Fetch.requestPaused":
                self._paused(session, event)
            case "Network.requestWillBeSent":
                self._started(session, event)
            case "Network.responseReceived":
                self._answered(event["requestId"], event["response"])
            case "Network.responseReceivedExtraInfo" if event["requestId"] == self.navigation.request_id:
                self.navigation.raw_headers = event["headers"]
                return
            case "Network.dataReceived" if event["requestId"] == self.navigation.request_id:
                self.navigation.received(event["dataLength"])
            case "Network.dataReceived" if event["requestId"] in self.sockets.open:
                self.sockets.received(event["requestId"], self._now())
            case "Network.webSocketCreated" if session is self._tab.session or session in self._tab.workers:
                self.log.started(event["requestId"], "WebSocket", "GET", event["url"])
                self.sockets.created(event["requestId"], event["url"], self._now())
            case "Network.webSocketHandshakeResponseReceived":
                self.sockets.connected(event["requestId"], self._now())
            case "Network.webSocketFrameSent":
                self.sockets.sent(event["requestId"], event["response"]["payloadData"], self._now())
            case "Network.webSocketFrameReceived":
                frame = event["response"]
                self.log.streamed(event["requestId"], frame["payloadData"] if frame["opcode"] == 1 else None)
                self.sockets.received(event["requestId"], self._now())
            case "Network.webSocketClosed":
                self.sockets.closed(event["requestId"])
            case "Network.eventSourceMessageReceived":
                self.log.streamed(event["requestId"], event["data"])
                return
            case "Network.loadingFinished":
                self.log.finished(session, event["requestId"])
                self.sockets.closed(event["requestId"])
                if request := self.traffic.ended(event["requestId"]):
                    self.replies.finished(session, event["requestId"], request)
            case "Network.loadingFailed":
                self.sockets.closed(event["requestId"])
                self._failed(event)
            case "Page.frameRequestedNavigation" if event["disposition"] == "currentTab":
                if event["url"].startswith("http"):
                    self.traffic.expect(event["frameId"], self._now() + REPEAT_LIMIT)
            case "Page.navigatedWithinDocument" | "Page.frameDetached" | "Page.downloadWillBegin":
                self.traffic.arrived(event["frameId"])
            case "Page.frameAttached":
                self.has_frames = True
            case "Page.frameNavigated" if event["frame"]["id"] == self._tab.frame:
                self._committed(event["frame"])
            case "Target.attachedToTarget" if event["targetInfo"]["type"].endswith("worker"):
                self.traffic.expect(event["sessionId"], self._now() + REQUEST_LIMIT)
            case "Runtime.executionContextCreated":
                about = event["context"].get("auxData", {})
                if about.get("frameId") == self._tab.frame and about.get("isDefault"):
                    self._top_context = event["context"]["id"]
            case "Runtime.exceptionThrown":
                if self._is_the_pages(session, event["exceptionDetails"].get("executionContextId")):
                    self.load_errors.thrown(event["exceptionDetails"])
            case "Runtime.consoleAPICalled" if event["type"] == "error":
                if self._is_the_pages(session, event["executionContextId"]):
                    self.load_errors.logged(event["args"])
            case "Runtime.exceptionRevoked":
                self.load_errors.handled(event["exceptionId"])
            case "ended" if session is self._tab.session:
                self.interrupted.set()
            case "Debugger.paused" | "Inspector.workerScriptLoaded" | "ended":
                self.traffic.arrived(session.name or "")  # The worker now has its watcher, or never will.
            case _:
                return
        self._event_arrived.set()

    def _is_the_pages(self, session: DevToolsSession, context: int | None) -> bool:
        """Whether a script is the top document's or a worker's, and not an embedded frame's."""
        return (session is self._tab.session and context == self._top_context) or session in self._tab.workers

    def _paused(self, session: DevToolsSession, paused: Json) -> None:
        is_document = paused["resourceType"] == "Document"
        is_top = is_document and paused["frameId"] == self._tab.frame
        if is_top and "networkId" not in paused:  # This is a link's download, which leaves the page where it is.
            refuse(session, paused)
            return
        if "responseStatusCode" in paused or "responseErrorReason" in paused:
            (self.navigation.response if is_top else self.interceptor.preflight_response)(session, paused)
            return
        if is_document:
            self.traffic.arrived(paused["frameId"])
        self.log.sent(paused)
        (self.navigation.request if is_top else self.interceptor.request)(session, paused)
        if self.navigation.left_for:
            self.interrupted.set()

    def _started(self, session: DevToolsSession, event: Json) -> None:
        in_top = event.get("frameId") == self._tab.frame
        kind, request = event.get("type", ""), event["request"]
        if in_top and kind == "Document" and self.navigation.is_pinned:
            return
        is_the_pages = in_top or (session in self._tab.workers and kind != "Document")
        self.log.started(event["requestId"], kind, request["method"], request["url"], in_top=is_the_pages)
        if is_the_pages and kind == "EventSource":
            self.sockets.created(event["requestId"], request["url"], self._now())
        if not (in_top and event.get("type") == "Document"):
            self.traffic.started(event, self._now(), essential=in_top or session in self._tab.workers)

    def _answered(self, name: str, response: Json) -> None:
        self._answered_or_failed.add(name)
        self.log.answered(name, response)
        if not (request := self.traffic.open.get(name)):
            return
        self.load_errors.answered(request, response)
        self.replies.answered(name, request, response)
        self.traffic.answered(name, response["mimeType"])
        if request.essential and response["mimeType"] in STREAMS:
            self.sockets.created(name, request.url, self._now())
            self.sockets.connected(name, self._now())

    def _committed(self, frame: Json) -> None:
        if self.navigation.commits:  # The page reloaded itself, and its requests went with it.
            self._tab.wipeable = False
            self.traffic.page_reloaded()
            self.sockets.open.clear()
        self.traffic.changes += 1
        self.navigation.committed(frame)

    def _failed(self, event: Json) -> None:
        if event["requestId"] == self.navigation.request_id:
            self.document_failed(event["errorText"])
            return
        if event.get("canceled") or "BLOCKED_BY_CLIENT" in event["errorText"] or event.get("blockedReason"):
            self.log.dropped(event["requestId"])
        if event.get("canceled"):
            self.traffic.cancelled(event["requestId"], self._now())
            return
        self._answered_or_failed.add(event["requestId"])
        request = self.traffic.ended(event["requestId"])
        if not request or request.kind == "Preflight":
            return
        if (why := self.interceptor.blocked.get(request.url)) == ANALYTICS:
            self.load_errors.missed(request.url, why, blocked=True)
        elif why:
            self.load_errors.failed(request, why, "blocked")
        elif "BLOCKED_BY_CLIENT" not in event["errorText"]:
            cors = event.get("corsErrorStatus", {}).get("corsError")
            error = f"refused by CORS ({cors})" if cors else event["errorText"] or event.get("blockedReason", "failed")
            failure = self._explain(request.url, error)
            if failure.is_private:
                self.log.dropped(event["requestId"])
            self.load_errors.not_connected(request, failure)

    def document_failed(self, error: str) -> None:
        if error != "net::ERR_ABORTED":
            self._tab.wipeable = False  # The browser's error page is on its way.
            self.navigation.failed(error, self._explain(self.navigation.url, error).why)

    def _explain(self, url: str, error: str) -> ConnectFailure:
        known = self._tab.proxy.failures.get(guard.endpoint(url)) if "SOCKS" in error else None
        return known or ConnectFailure(error)
