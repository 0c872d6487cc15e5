"""Waits until a page has finished. Its requests are watched from here, and everything else by page/watcher.js."""

import asyncio
from typing import NamedTuple

import msgspec

from truepage.rendering.advice import Remedy
from truepage.rendering.browser import patience, stalls
from truepage.rendering.browser.devtools import Gone, ProtocolError
from truepage.rendering.browser.events import Events
from truepage.rendering.browser.page_state import PageState
from truepage.rendering.browser.render_request import RenderRequest
from truepage.rendering.browser.tab import Tab
from truepage.rendering.browser.web_workers import WebWorkers

REVEAL_ROUNDS = 10
REVEAL_LIMIT = 3.0
_POLL = 0.025
_CONTENT_POLL = 0.1


class Wait(NamedTuple):
    """What a render is still waiting for."""

    words: str
    remedy: Remedy = "endless"


class BadSelector(Exception):
    """A `render.waitFor` selector is not valid CSS."""


class RanAheadUnsafely(Exception):
    """The page's clock was run ahead, and the page may have come out differently for it."""


class Settling:
    def __init__(self, tab: Tab, render_request: RenderRequest, events: Events) -> None:
        self._tab = tab
        self._render_request = render_request
        self._events = events
        self._now = asyncio.get_running_loop().time
        self._workers = WebWorkers(tab, events)
        self._changes_seen = -1
        self._skipped = 0.0
        self._looks_ahead = False
        self.has_hurried = False
        self._lacks: patience.Lack | None = None
        self.unfinished_bodies: list[str] = []
        """The URLs of the replies that the page was still reading when it was last idle."""
        self.url: str | None = None
        """The page's address before it was scrolled, which may change it."""

    async def run(self) -> None:
        navigation = self._events.navigation
        while True:
            while navigation.loading:
                await self._events.next()
            commits = navigation.commits
            try:
                await (self._settle() if navigation.runs_scripts else self._requests_end())
            except Gone:
                raise
            except ProtocolError:
                if not navigation.loading and navigation.commits == commits:
                    raise
            if not navigation.loading and navigation.commits == commits:
                return

    async def unmet(self) -> Wait | None:
        """Returns what the page must still do before it may be read."""
        # Another status stands whatever the page does. Failing instead would keep the copy of a page that is gone.
        found = self._events.navigation.origin_head.status == 200
        selectors = self._render_request.selectors if found else []
        match await self._tab.session.ask("unmet", selectors):
            case ["parsing"]:
                scripts = [one.url for one in self._events.traffic.unanswered() if one.kind in stalls.STOPS_THE_PARSER]
                return Wait("the document was still " + (f"waiting for {scripts[0]}" if scripts else "arriving"))
            case ["flag"] if found:
                return Wait("window.prerenderReady was still not true")
            case ["selector", selector]:
                return Wait(f"nothing matched the render.waitFor selector `{selector}`", "unmatched-selector")
            case ["invalid", selector]:
                raise BadSelector(f"The render.waitFor selector `{selector}` is not valid CSS, so it can never match.")
        return None

    def silent_sockets(self) -> list[str]:
        """Returns the URLs of the sockets of a page that has stayed empty."""
        sockets = self._events.sockets
        return [*sockets.failed, *(one.url for one in sockets.open.values())] if self._lacks == "everything" else []

    async def after_late_timer(self) -> None:
        """Waits for the requests that the timer has led to, but for no timer: what goes wrong now is thrown away."""
        self._looks_ahead = True
        await self._reveal(await self._quiet())

    async def _settle(self) -> None:
        self.url, self._skipped = None, 0
        state = await self._quiet()
        if not state.may_be_unready and await stalls.stop_hung_frames(self._tab, self._events.traffic):
            state = await self._quiet()
        if state.wants_service_worker:
            await self._tab.browser.intercept_service_workers()
            await self._tab.session.ask("startServiceWorkers")
            state = await self._quiet()
        navigation = self._events.navigation
        if navigation.is_away and not navigation.is_the_page(state.url):
            await self._wait_for_content(state)
            return
        # What the page lacks may itself load on scroll, so it is revealed before that is insisted on.
        state = await self._reveal(state)
        if self._render_request.selectors or state.may_be_unready:
            waited = False
            while await self.unmet():
                waited, self.url = True, None
                await asyncio.sleep(_POLL)
            if waited:
                await self._reveal(await self._quiet())
        elif navigation.origin_head.status == 200 and await self._wait_for_content(state):
            await self._reveal(await self._quiet())

    async def _wait_for_content(self, state: PageState) -> bool:
        """Returns whether the page lacked something at first, and may have changed since."""
        if not state.lacks:
            return False
        if state.lacks != "part":
            await self._tab.session.ask("actLikeAVisitor")
            state = await self._quiet()
        traffic, asked = self._events.traffic, 0
        while state.lacks and self._is_worth_waiting(state.lacks, state):
            self.url = None
            before = traffic.data_requests  # The timer's own request may be seen before the skip is answered.
            # A page with a little text may be complete, so it should lose no time to a pop-up's timer.
            if state.lacks == "text" and not traffic.has_written and await self._skip(state):
                asked = asked or before
            else:
                await asyncio.sleep(_CONTENT_POLL)
            state = await self._quiet()
            if 0 < asked < traffic.data_requests:
                raise RanAheadUnsafely  # The site may have needed that pause.
            if not state.lacks:
                traffic.content_came()
        return True

    def _may_skip(self) -> bool:
        """Whether the page is alone with its timers. Otherwise one of them may be a time-out, or a pause to retry."""
        if self._looks_ahead:
            return True
        events = self._events
        has_company = events.traffic.open or events.sockets.open or events.has_frames or self._tab.workers
        return self._render_request.may_skip and not (has_company or events.load_errors.had_an_outage)

    async def _skip(self, state: PageState) -> bool:
        """Moves the page's clock on to its next timer, if that is safe."""
        saved = await self._tab.session.ask("skip", state.progress) if self._may_skip() else 0
        self._skipped += saved
        return bool(saved)

    def _is_worth_waiting(self, lack: patience.Lack, state: PageState) -> bool:
        traffic, now = self._events.traffic, self._now()
        requests, born = traffic.may_bring_content(), self._events.navigation.committed_at - self._skipped
        outlook = patience.Outlook(
            has_requests=bool(requests or state.unfinished_bodies),
            asked_at=max((request.began for request in requests), default=born) - born,
            has_sockets=bool(self._events.sockets.open),
            may_retry=self._events.load_errors.had_an_outage,
            next_wait=state.next_wait,
            wait_ends=state.wait_ends,
            next_repeat=state.next_repeat,
            is_polling=traffic.take_polling(),
        )
        left = self._render_request.read_by - now - stalls.TIME_TO_FAIL
        return patience.is_worth_waiting(lack, outlook, now - born, left)

    async def _reveal(self, state: PageState) -> PageState:
        self.url = self.url or state.url
        if not state.may_load_on_scroll:
            return state
        limit = self._now() + self._skipped + REVEAL_LIMIT
        asked = None if state.lacks else self._events.traffic.data_requests
        is_unready = state.may_be_unready or (self._render_request.selectors and await self.unmet())
        is_complete = not (state.lacks or is_unready)
        self._events.navigation.is_pinned |= is_complete
        for _ in range(REVEAL_ROUNDS):
            if self._now() + self._skipped > limit or not await self._tab.session.ask("reveal", self.url, is_complete):
                break
            state = await self._quiet(skips_while=asked)
        return await self._quiet(skips_while=asked) if await self._tab.session.ask("scrollBack") else state

    async def _quiet(self, skips_while: int | None = None) -> PageState:
        """Returns once the page, its workers and the network have all been idle at the same time.

        Timers are skipped to, and not waited for, while the page has made just `skips_while` data requests.
        """
        traffic = self._events.traffic
        while True:
            await self._requests_end()
            news, self._changes_seen = traffic.changes != self._changes_seen, traffic.changes
            await self._workers.quiet()
            expects_more = bool(traffic.open or self._events.sockets.open)
            may_skip = self._looks_ahead or (traffic.data_requests == skips_while and self._may_skip())
            left = 1000 * (self._render_request.read_by - self._now())
            given = news, expects_more, left, may_skip, self._render_request.may_skip
            state = msgspec.convert(await self._tab.session.ask("quiet", *given), PageState)
            if state.only_timers:
                if traffic.changes == self._changes_seen:
                    await self._skip(state)
                continue
            if state.went_too_far:
                raise RanAheadUnsafely
            await self._workers.attached(state.workers)
            if traffic.changes != self._changes_seen or state.wrote_to_worker:
                continue
            if not state.is_counting:
                self._lacks, self.unfinished_bodies = state.lacks, state.unfinished_bodies.split()
                return state
            if state.lacks and expects_more:  # The number may show how long the page will wait for its content.
                await asyncio.sleep(_CONTENT_POLL)
            else:
                self.has_hurried = self._render_request.may_skip
                await self._tab.session.ask("finishCounts")

    async def _requests_end(self) -> None:
        while True:
            while (until := self._events.traffic.busy_until()) > self._now():
                await self._events.next(until)
            if not await stalls.cut_off_third_parties(
                self._tab, self._events.traffic, self._render_request.settings.sites
            ):
                return
