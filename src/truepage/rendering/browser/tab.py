"""A `Tab` has a browser context and a proxy of its own, and loads one page after another."""

import asyncio
import math
from contextlib import suppress
from dataclasses import dataclass

from truepage.config.settings import Settings
from truepage.config.values import Device
from truepage.model.routes import RouteSettings
from truepage.origin.guard import NetworkGuard
from truepage.rendering.browser import emulation, scripts
from truepage.rendering.browser.chromium import ANSWER_LIMIT, Browser
from truepage.rendering.browser.devtools import DevToolsSession, Json, Listener, ProtocolError
from truepage.rendering.browser.foreign_frames import ForeignFrames
from truepage.rendering.browser.proxy import SocksProxy

_EVERY_REQUEST = [{"urlPattern": "*"}]
_KEPT_REPLIES = {"maxTotalBufferSize": 8_000_000, "maxResourceBufferSize": 1_000_000}
_WORKERS = ("worker", "shared_worker", "service_worker")


@dataclass(frozen=True)
class TabSetup:
    """The settings that a tab's connections and caches depend on. A render with another setup needs another tab."""

    guard: NetworkGuard
    block: tuple[str, ...]
    locale: str
    timezone: str
    images: bool

    @classmethod
    def of(cls, settings: Settings, route: RouteSettings, *, images: bool = False) -> "TabSetup":
        return cls(NetworkGuard.of(settings), settings.render.block, route.locale, route.timezone, images)


class Tab:
    session: DevToolsSession
    frame: str

    def __init__(self, browser: Browser, setup: TabSetup) -> None:
        self.browser = browser
        self.setup = setup
        self.proxy = SocksProxy(setup.guard)
        self.listener: Listener | None = None
        """The listener of the render in progress."""
        self.device: Device = "desktop"
        self.workers: list[DevToolsSession] = []
        """The workers that the page has started, running or not."""
        self.pages = 0
        self.digests: dict[tuple[str, float], str] = {}
        """These spare later pages the reading of scripts that come from the cache."""
        self.cached_since = math.inf
        """When its first page began, on the event loop's clock."""
        self.wipeable = True
        """This is false once the page may have left state that wiping misses. The whole context is then closed."""
        self.origin: str | None = None
        self.frames = ForeignFrames("")
        self.committed = asyncio.Event()
        """This is set when a document has come into the tab."""
        self._context: str | None = None
        self._sessions: list[DevToolsSession] = []

    async def open(self) -> None:
        root = self.browser.session
        context = await root.call(
            "Target.createBrowserContext", proxyServer=await self.proxy.start(), proxyBypassList="<-loopback>"
        )
        self._context = name = context["browserContextId"]
        self.browser.contexts[name] = self._on_event
        root.tell("Browser.setDownloadBehavior", behavior="deny", browserContextId=name)
        self.frame = (await root.call("Target.createTarget", url="about:blank", browserContextId=name))["targetId"]
        attached = await root.call("Target.attachToTarget", targetId=self.frame, flatten=True)
        page = self.session = root.connection.attach(attached["sessionId"], self._on_event)
        self._sessions.append(page)
        await asyncio.gather(
            *self._watch(page),
            page.call("Page.enable"),
            page.call("Page.addScriptToEvaluateOnNewDocument", source=scripts.WATCHER),
            page.call("Emulation.setFocusEmulationEnabled", enabled=True),
            page.call("Emulation.setLocaleOverride", locale=self.setup.locale),
            page.call("Emulation.setTimezoneOverride", timezoneId=self.setup.timezone),
            *self._emulate(),
        )

    async def prepare(self, site: str, device: Device, cookies: dict[str, str]) -> None:
        self.pages += 1
        self.cached_since = min(self.cached_since, asyncio.get_running_loop().time())
        self.origin, self.frames = site, ForeignFrames(site)
        self.committed.clear()
        if device != self.device:
            self.device = device
            await asyncio.gather(*self._emulate())
        if cookies:
            jar = [{"name": name, "value": value, "url": site, "path": "/"} for name, value in cookies.items()]
            await self.session.call("Network.setCookies", cookies=jar)

    async def leave_page(self) -> None:
        """Keeps all that the page has stored."""
        self.listener = None
        self.committed.clear()
        await self.session.call("Page.navigate", url="about:blank")
        await self.committed.wait()

    def forget_workers(self) -> None:
        """Call this once their page has gone."""
        workers, self.workers, self._sessions = self.workers, [], [self.session]
        for worker in workers:
            worker.end()

    async def close(self) -> None:
        """Ends whatever runs in the tab, an endless script included."""
        self.listener = None
        await self.proxy.close()
        try:
            if self._context:
                async with asyncio.timeout(ANSWER_LIMIT):
                    with suppress(ProtocolError):
                        await self.browser.session.call("Target.disposeBrowserContext", browserContextId=self._context)
        except TimeoutError:
            await self.browser.check()
        finally:
            self.browser.contexts.pop(self._context or "", None)
            for session in self._sessions:
                session.end()

    async def isolated_world(self, frame: str | None) -> int:
        """Returns the id of a new context that shares the frame's DOM but not its JavaScript."""
        world = await self.session.call("Page.createIsolatedWorld", frameId=frame, worldName="truepage")
        return int(world["executionContextId"])

    @property
    def identity(self) -> Json:
        return emulation.identity(self.device, self.setup.locale, self.browser.version)

    def _emulate(self) -> list[asyncio.Future[Json]]:
        return [
            self.session.call("Emulation.setUserAgentOverride", **self.identity),
            self.session.call(
                "Emulation.setDeviceMetricsOverride", **emulation.viewport(self.device, is_drawn=self.setup.images)
            ),
            self.session.call("Emulation.setTouchEmulationEnabled", enabled=self.device == "mobile"),
        ]

    def _watch(self, target: DevToolsSession) -> list[asyncio.Future[Json]]:
        return [
            target.call("Fetch.enable", patterns=_EVERY_REQUEST),
            target.call("Network.enable", **_KEPT_REPLIES, maxPostDataSize=4096),
            target.call("Runtime.enable"),
            target.call("Runtime.setMaxCallStackSizeToCapture", size=0),  # Each request would carry a long stack.
            target.call(
                "Target.setAutoAttach",
                autoAttach=True,
                waitForDebuggerOnStart=True,
                flatten=True,
                filter=[{"type": "service_worker", "exclude": True}, {}],
            ),
        ]

    def _adopt(self, event: Json) -> None:
        """Watches a new worker or out-of-process frame before its first line runs."""
        kind = event["targetInfo"]["type"]
        child = self.session.connection.attach(event["sessionId"], self._on_event)
        self._sessions.append(child)
        # Shared and service workers outlive their page.
        self.wipeable &= kind == "worker" and self.listener is not None
        self._watch(child)
        child.tell("Network.setUserAgentOverride", **self.identity)
        if kind in _WORKERS:
            self.workers.append(child)
            # A worker has no timers to watch until the moment before its script runs.
            child.tell("Debugger.enable")
            child.tell("Debugger.setInstrumentationBreakpoint", instrumentation="beforeScriptExecution")
        child.tell("Runtime.runIfWaitingForDebugger")

    def _note_commit(self, frame: Json) -> None:
        if frame["id"] == self.frame:
            self.committed.set()
            self.wipeable &= not frame["url"].startswith("http") or frame["url"].startswith(f"{self.origin}/")
        else:
            self.frames.navigated(frame)

    def _on_event(self, session: DevToolsSession, method: str, event: Json) -> None:
        match method:
            case "Target.attachedToTarget":
                self._adopt(event)
            case "Debugger.paused":
                # Sent at once, the command that resumes the worker could overtake the watcher.
                watching = session.call("Runtime.evaluate", expression=scripts.WATCHER, disableBreaks=True)
                watching.add_done_callback(lambda _: session.tell("Debugger.disable"))
            case "Page.frameNavigated":
                self._note_commit(event["frame"])
            case "Page.frameDetached":
                self.frames.detached(event["frameId"])
            case "Page.javascriptDialogOpening":
                session.tell("Page.handleJavaScriptDialog", accept=True)
            case "Page.windowOpen":
                self.wipeable = False
            case "Network.responseReceived" if event["type"] == "Script" and "json" in event["response"]["mimeType"]:
                self.wipeable = False  # Data imported as a module stays in the process's memory, as scripts do.
            case "Fetch.requestPaused" if not self.listener:
                session.tell("Fetch.failRequest", requestId=event["requestId"], errorReason="Aborted")
        if self.listener:
            self.listener(session, method, event)
