"""Loads one page in a tab, waits for it to settle, and reads it."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from truepage.origin.guard import endpoint
from truepage.rendering.browser import moves, stalls, status
from truepage.rendering.browser.capture import SerialisedPage, capture, screenshot
from truepage.rendering.browser.devtools import Gone, ProtocolError
from truepage.rendering.browser.events import Events
from truepage.rendering.browser.look_ahead import LOOK_LIMIT, LookAhead
from truepage.rendering.browser.navigation import TOO_LARGE
from truepage.rendering.browser.proxy import ConnectFailure
from truepage.rendering.browser.recording import Recording
from truepage.rendering.browser.render_request import RenderRequest
from truepage.rendering.browser.settling import BadSelector, RanAheadUnsafely, Settling, Wait
from truepage.rendering.browser.tab import Tab
from truepage.rendering.snapshot import NoSnapshot, Snapshot

_SILENCE = ConnectFailure("brought no content")


class PageLoad:
    def __init__(self, tab: Tab, render_request: RenderRequest, url: str, referrer: str = "") -> None:
        self._tab = tab
        self._referrer = referrer
        self._render_request = render_request
        self._events = Events(tab, render_request, url)
        self._navigation = self._events.navigation
        self._settling = Settling(tab, render_request, self._events)
        self._now = asyncio.get_running_loop().time
        self._timings: dict[str, float] = {}
        self._phase_began = render_request.started
        self._unmet: Wait | None = None
        self.is_the_page = not self._navigation.is_away
        """This is false for a stop on a round trip, unless it has turned into the page that was asked for."""
        self._moved_in_place = False
        self._has_late_timers = False

    @property
    def may_have_stored(self) -> bool:
        """Whether a script or a cookie could have kept the way back."""
        navigation = self._navigation
        return navigation.commits > 0 or "set-cookie" in map(str.lower, navigation.raw_headers | navigation.headers)

    @property
    def can_be_followed(self) -> bool:
        """An app that has moved by the history API has arrived already, and a form is never sent."""
        return not (self._moved_in_place or self._navigation.sent_a_form)

    async def run(self, recording: Recording | None = None) -> Snapshot | NoSnapshot:
        tab, answer = self._tab, self._navigation.answer
        tab.listener = recording.before(self._events.on_event) if recording else self._events.on_event
        self._end_phase("tab")
        rendering = asyncio.create_task(self._render())
        try:
            await asyncio.wait([rendering, answer], return_when=asyncio.FIRST_COMPLETED)
        finally:
            rendering.cancel()
            rendering.add_done_callback(lambda task: task.cancelled() or task.exception())
        if answer.done():
            self._end_phase("load")
        result = answer.result() if answer.done() else rendering.result()
        if isinstance(result, Snapshot) and self._may_look_ahead(result):
            result = await self._with_late_content(result)
        tab.wipeable &= not self._events.may_still_get_cookies()
        if isinstance(result, Snapshot):
            return replace(self._render_request.without_secrets(result), timings=self._timings)
        return result

    def waiting_for(self) -> Wait:
        """Says what the render was waiting for when its deadline passed."""
        if self._navigation.loading:
            return Wait("the origin had not sent the page", "slow-document")
        return self._unmet or Wait("a script of the page was still running")

    async def _render(self) -> Snapshot | NoSnapshot:
        navigated = await self._tab.session.call("Page.navigate", url=self._navigation.url, referrer=self._referrer)
        if failure := navigated.get("errorText"):
            self._events.document_failed(failure)
            self._navigation.aborted()
        self._end_phase("load")
        try:
            settled = await self._settle()
        except BadSelector as error:
            return NoSnapshot("timeout", str(error), "invalid-selector")
        if self._navigation.left_for and self._settling.has_hurried:
            raise RanAheadUnsafely
        self._end_phase("settle")
        page = await capture(self._tab, self._render_request.address.key, self._settling.url)
        if page is None:
            return TOO_LARGE
        head = status.decide(self._navigation.origin_head, page.tags, self._destination(page), page.base)
        html = "" if head.redirects else page.html
        self._end_phase("snapshot")
        document = self._navigation.document
        snapshot = Snapshot(head.status, html, head.headers, head.declared, settled=settled, document=document)
        self._note_unfinished_work(redirects=head.redirects, settled=settled)
        await self._events.replies.all_read()
        self._has_late_timers = page.has_late_timers
        return await self._with_inputs_and_screenshot(self._events.load_errors.added_to(snapshot))

    def _may_look_ahead(self, snapshot: Snapshot) -> bool:
        request, events = self._render_request, self._events
        is_finished = snapshot.status == 200 and snapshot.settled and not events.traffic.unanswered()
        # What a worker sends on a socket can't be held back.
        is_safe = request.may_skip and not (self._tab.workers and events.sockets.open)
        is_there = self.is_the_page and not self._navigation.answer.done()
        return self._has_late_timers and is_finished and is_safe and is_there and not request.selectors

    async def _with_late_content(self, snapshot: Snapshot) -> Snapshot:
        """Returns the snapshot itself, unless a slow timer adds content to the page."""
        address = self._render_request.address
        ahead = LookAhead(self._tab, self._events, self._settling, address.path)
        limit = min(self._now() + LOOK_LIMIT, self._render_request.read_by - stalls.TIME_TO_FAIL)
        with suppress(TimeoutError, ProtocolError, RanAheadUnsafely):
            async with asyncio.timeout_at(limit):
                while await ahead.finds_more() and (page := await capture(self._tab, address.key, self._settling.url)):
                    snapshot = await self._with_inputs_and_screenshot(replace(snapshot, html=page.html))
        self._end_phase("settle")
        return snapshot

    async def _with_inputs_and_screenshot(self, snapshot: Snapshot) -> Snapshot:
        if self._render_request.router.checks_inputs:
            snapshot = replace(snapshot, fetched=await self._events.log.fetched())
        if self._render_request.screenshot:
            snapshot = replace(snapshot, screenshot=await screenshot(self._tab))
            self._end_phase("screenshot")
        return snapshot

    def _note_unfinished_work(self, *, redirects: bool, settled: bool) -> None:
        traffic, errors = self._events.traffic, self._events.load_errors
        if not self._navigation.left_for:
            for request in traffic.unanswered():
                errors.timed_out(request, is_aside=not self._events.replies.is_for_the_page(request))
            for request in traffic.cut_short.values():
                errors.cut_short(request)
            for url in self._settling.unfinished_bodies:
                errors.note("outage", f"data request {url}: never finished", url)
            for url in self._settling.silent_sockets():
                errors.socket_failed(url, self._tab.proxy.failures.get(endpoint(url), _SILENCE))
        if not redirects:  # A router cancels the requests of the view that it leaves.
            for request in traffic.given_up():
                errors.failed(request, "never answered")
        if not settled:
            errors.note("outage", "the page was still busy at render.timeout", "busy")

    async def _settle(self) -> bool:
        """Returns False if time ran out first."""
        stop_at = self._render_request.read_by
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

    def _destination(self, page: SerialisedPage) -> str | None:
        """Returns where the page went, by `location`, the history API or a refresh."""
        key, url = self._navigation.key, self._settling.url or page.url
        if self._navigation.left_for:
            return self._navigation.left_for
        if self._navigation.is_away and self._navigation.is_the_page(url):
            key, self.is_the_page = url, True
        if not moves.same_path(key, url):
            self._moved_in_place = True
            return url
        header = self._navigation.headers.get("refresh", "")
        refreshes = [header, *(text for name, text in page.tags if name == "refresh")]
        return next(filter(None, (moves.refresh_destination(text, page.base, key) for text in refreshes)), None)

    def _end_phase(self, name: str) -> None:
        now = self._now()
        self._timings[name] = self._timings.get(name, 0) + now - self._phase_began
        self._phase_began = now
