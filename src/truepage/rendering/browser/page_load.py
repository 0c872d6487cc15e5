"""Loads one page in a tab, waits for it to settle, and reads it."""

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
"""This is kept back from the deadline, so that a page which never becomes idle can still be read."""


class PageLoad:
    def __init__(self, tab: Tab, render_request: RenderRequest) -> None:
        self._tab = tab
        self._render_request = render_request
        self._events = Events(tab, render_request)
        self._navigation = self._events.navigation
        self._settling = Settling(tab, render_request, self._events)
        self._now = asyncio.get_running_loop().time
        self._timings: dict[str, float] = {}
        self._phase_began = render_request.started
        self._unmet: str | None = None

    async def run(self, recording: Recording | None = None) -> Snapshot | NoSnapshot:
        tab, address, answer = self._tab, self._render_request.address, self._navigation.answer
        await tab.prepare(address.site, self._render_request.device, address.route.cookies)
        tab.listener = recording.before(self._events.on_event) if recording else self._events.on_event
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
            return replace(self._render_request.without_secrets(result), timings=self._timings)
        if "ERR_CERT_AUTHORITY_INVALID" in result.message:
            return replace(result, message=f"{result.message} If its CA is private, name it in origin.ca.")
        return result

    def waiting_for(self) -> str:
        """Says what the render was waiting for when its deadline passed."""
        if self._navigation.loading:
            return "the origin had not sent the page"
        return self._render_request.redact(self._unmet or "a script of the page was still running")

    async def _render(self) -> Snapshot | NoSnapshot:
        navigated = await self._tab.session.call("Page.navigate", url=self._render_request.address.key)
        if failure := navigated.get("errorText"):
            self._events.document_failed(failure)
            self._navigation.aborted()
        self._end_phase("load")
        try:
            settled = await self._settle()
        except BadSelector as error:
            return NoSnapshot("timeout", str(error))
        self._end_phase("settle")
        page = await capture(self._tab, self._render_request.address.key)
        if page is None:
            return TOO_LARGE
        head = status.decide(self._navigation.origin_head, page.tags, self._destination(page), page.base)
        html = "" if head.redirects else page.html
        self._end_phase("snapshot")
        traffic, errors, document = self._events.traffic, self._events.load_errors, self._navigation.document
        snapshot = Snapshot(head.status, html, head.headers, head.declared, settled=settled, document=document)
        if not self._navigation.left_for:
            for request in traffic.unanswered():
                errors.failed(request, "never finished" if request.answered else "never answered")
            for request in traffic.cut_short.values():
                errors.cut_short(request)
        if not head.redirects:  # A router cancels the requests of the view that it leaves.
            for request in traffic.given_up():
                errors.failed(request, "never answered")
        if not settled:
            errors.note("outage", "the page was still busy at render.timeout", "busy")
        await self._events.replies.all_read()
        snapshot = errors.added_to(snapshot)
        if self._render_request.router.checks_inputs:
            snapshot = replace(snapshot, fetched=await self._events.log.fetched())
        if self._render_request.screenshot:
            snapshot = replace(snapshot, screenshot=await screenshot(self._tab))
            self._end_phase("screenshot")
        return snapshot

    async def _settle(self) -> bool:
        """Returns False if time ran out first."""
        stop_at = self._render_request.deadline - min(_READING_TIME, self._render_request.settings.render.timeout / 5)
        settling = asyncio.create_task(self._settling.run())
        interrupted = asyncio.create_task(self._events.interrupted.wait())
        tasks = (settling, interrupted)
        try:
            done, _ = await asyncio.wait(tasks, timeout=stop_at - self._now(), return_when=asyncio.FIRST_COMPLETED)
            while not done and (self._navigation.loading or await self._is_unready()):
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

    async def _is_unready(self) -> bool:
        self._unmet = await self._settling.unmet()
        return self._unmet is not None

    def _destination(self, page: Capture) -> str | None:
        """Returns where the page went, by `location`, the history API or a refresh."""
        key, url = self._render_request.address.key, self._settling.url or page.url
        if self._navigation.left_for or not status.same_path(key, url):
            return self._navigation.left_for or url
        header = self._navigation.headers.get("refresh", "")
        refreshes = [header, *(text for name, text in page.tags if name == "refresh")]
        return next(filter(None, (status.refresh_destination(text, page.base, key) for text in refreshes)), None)

    def _end_phase(self, name: str) -> None:
        now = self._now()
        self._timings[name] = self._timings.get(name, 0) + now - self._phase_began
        self._phase_began = now
