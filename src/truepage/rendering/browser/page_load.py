"""One page in one tab: load it, let it settle, read it."""

import asyncio
from dataclasses import replace

from truepage.rendering.browser import status
from truepage.rendering.browser.capture import Capture, capture, screenshot
from truepage.rendering.browser.devtools import Gone
from truepage.rendering.browser.events import Events
from truepage.rendering.browser.navigation import TOO_LARGE
from truepage.rendering.browser.recording import Recording
from truepage.rendering.browser.render_request import RenderRequest
from truepage.rendering.browser.settling import BadSelector, Settling
from truepage.rendering.browser.tab import Tab
from truepage.rendering.snapshot import NoSnapshot, Snapshot

_READING_TIME = 1.0
"""Kept back from the deadline, so that a page which is merely restless can still be read."""


class PageLoad:
    def __init__(self, tab: Tab, job: RenderRequest) -> None:
        self._tab = tab
        self._job = job
        self._events = Events(tab, job)
        self._navigation = self._events.navigation
        self._settling = Settling(tab, job, self._events)
        self._now = asyncio.get_running_loop().time
        self._timings: dict[str, float] = {}
        self._phase_began = job.started
        self._unmet: str | None = None

    async def run(self, recording: Recording | None = None) -> Snapshot | NoSnapshot:
        tab, address, answer = self._tab, self._job.address, self._navigation.answer
        await tab.prepare(address.site, self._job.device, address.route.cookies)
        tab.listener = recording.before(self._events.hear) if recording else self._events.hear
        self._end_phase("tab")
        rendering = asyncio.create_task(self._render())
        try:
            await asyncio.wait([rendering, answer], return_when=asyncio.FIRST_COMPLETED)
        finally:
            rendering.cancel()
            rendering.add_done_callback(lambda task: task.cancelled() or task.exception())
        tab.wipeable &= not self._events.may_still_get_cookies()
        if answer.done():
            self._end_phase("load")
        result = answer.result() if answer.done() else rendering.result()
        if isinstance(result, Snapshot):
            return replace(self._job.without_secrets(result), timings=self._timings)
        if "ERR_CERT_AUTHORITY_INVALID" in result.message:
            return replace(result, message=f"{result.message} If its CA is private, name it in origin.ca.")
        return result

    def waiting_for(self) -> str:
        """Why the deadline passed."""
        if self._navigation.loading:
            return "the origin had not sent the page"
        return self._job.redact(self._unmet or "a script of the page was still running")

    async def _render(self) -> Snapshot | NoSnapshot:
        await self._load()
        self._end_phase("load")
        try:
            settled = await self._settle()
        except BadSelector as error:
            return NoSnapshot("timeout", str(error))
        self._end_phase("settle")
        page = await capture(self._tab, self._job.address.key)
        if page is None:
            return TOO_LARGE
        head = status.decide(self._navigation.origin_said, page.tags, self._destination(page), page.base)
        html = "" if head.redirects else page.html
        self._end_phase("snapshot")
        snapshot = Snapshot(
            head.status, html, head.headers, head.declared, settled=settled, document=self._navigation.document
        )
        if not self._navigation.left_for:
            for request in self._events.traffic.unanswered():
                self._events.load_errors.failed(request, "never finished" if request.answered else "never answered")
            for request in self._events.traffic.cut_short.values():
                self._events.load_errors.cut_short(request)
        if not head.redirects:  # A router cancels the requests of the view that it leaves.
            for request in self._events.traffic.given_up():
                self._events.load_errors.failed(request, "never answered")
        if not settled:
            self._events.load_errors.note("outage", "the page was still busy at render.timeout", "busy")
        await self._events.replies.all_read()
        snapshot = self._events.load_errors.added_to(snapshot)
        if self._job.screenshot:
            snapshot = replace(snapshot, screenshot=await screenshot(self._tab))
            self._end_phase("screenshot")
        return snapshot

    async def _load(self) -> None:
        key = self._job.address.key
        if error := (await self._tab.session.call("Page.navigate", url=key)).get("errorText"):
            self._events.document_failed(error)
            self._navigation.aborted()

    async def _settle(self) -> bool:
        """False if time ran out first."""
        job = self._job
        last_call = job.deadline - min(_READING_TIME, job.settings.render.timeout / 5)
        settling = asyncio.create_task(self._settling.run())
        interrupted = asyncio.create_task(self._events.interrupted.wait())
        tasks = (settling, interrupted)
        try:
            done, _ = await asyncio.wait(tasks, timeout=last_call - self._now(), return_when=asyncio.FIRST_COMPLETED)
            while not done and (self._navigation.loading or await self._is_held()):
                done, _ = await asyncio.wait(tasks, timeout=0.05, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            settling.add_done_callback(lambda task: task.cancelled() or task.exception())
        if self._tab.session.ended:
            raise Gone("its process crashed")
        if settling in done:
            settling.result()
        return bool(done)

    async def _is_held(self) -> bool:
        self._unmet = await self._settling.unmet()
        return self._unmet is not None

    def _destination(self, page: Capture) -> str | None:
        """Where the page went, by `location`, the history API or a refresh."""
        key, url = self._job.address.key, self._settling.url or page.url
        if self._navigation.left_for or not status.same_path(key, url):
            return self._navigation.left_for or url
        refreshes = [
            self._navigation.headers.get("refresh", ""),
            *(text for name, text in page.tags if name == "refresh"),
        ]
        return next(filter(None, (status.refresh_destination(text, page.base, key) for text in refreshes)), None)

    def _end_phase(self, name: str) -> None:
        now = self._now()
        self._timings[name] = self._timings.get(name, 0) + now - self._phase_began
        self._phase_began = now
