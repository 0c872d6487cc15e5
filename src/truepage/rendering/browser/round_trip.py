"""Follows a page that leaves and comes straight back, as in a silent sign-in check. Any other move is a redirect.

Each stop is a `PageLoad` of its own in the same tab, which ends where that document tries to go next.
"""

import asyncio
import re
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from truepage.model import urls
from truepage.rendering.browser import moves, status
from truepage.rendering.browser.devtools import ProtocolError
from truepage.rendering.browser.page_load import PageLoad
from truepage.rendering.browser.recording import Recording
from truepage.rendering.browser.render_request import RenderRequest
from truepage.rendering.browser.settling import Wait
from truepage.rendering.browser.tab import Tab
from truepage.rendering.snapshot import NoSnapshot, Snapshot

_MOST_TRIPS = 2
_MOST_STOPS = 8
_TEMPORARY = (302, 303, 307)


def may_come_back(key: str, destination: str, *, may_have_stored: bool) -> bool:
    """The site can keep the way back in storage or a cookie. Another site has to be told it."""
    page, there = urls.parse(key), urls.parse(destination)
    if not (page and there):
        return False
    return _names(destination, page.origin, page.path) or (may_have_stored and there.origin == page.origin)


def _names(url: str, start: str, path: str) -> bool:
    """Whether the URL's query holds the start of an address, or a path."""
    told = unquote(unquote(url.partition("?")[2]))
    return unquote(start) in told or f"={unquote(path)}" in told


class RoundTrips:
    def __init__(self, tab: Tab, render_request: RenderRequest, recording: Recording | None) -> None:
        self._tab = tab
        self._render_request = render_request
        self._recording = recording
        self._key = render_request.address.key
        self._load = PageLoad(tab, render_request, self._key)

    def waiting_for(self) -> Wait:
        return self._load.waiting_for()

    async def run(self) -> Snapshot | NoSnapshot:
        address = self._render_request.address
        await self._tab.prepare(address.site, self._render_request.device, address.route.cookies)
        result = await self._load.run(self._recording)
        for _ in range(_MOST_TRIPS):
            destination = self._departure(result)
            if not (isinstance(result, Snapshot) and destination and result.status in _TEMPORARY):
                break
            if not may_come_back(self._key, destination, may_have_stored=self._load.may_have_stored):
                break
            if not (back := await self._trip(destination)):
                break
            # What the page fetched before it left may have been kept for its return.
            kept = tuple(fetched for fetched in result.fetched if fetched.kind == "data")
            result = replace(back, fetched=back.fetched + kept) if isinstance(back, Snapshot) and back.fetched else back
        return result

    async def _trip(self, first_stop: str) -> Snapshot | NoSnapshot | None:
        """Returns the page as it is on its return, or None if it stays away."""
        self._tab.wipeable = False  # Only the last document would be asked what it has stored.
        url = first_stop
        for _ in range(_MOST_STOPS):
            if urls.matches_any(self._render_request.settings.render.block, url):
                break
            if "#" in url:  # The browser would otherwise only scroll the page that is still in the tab.
                await self._tab.leave_page()
            self._load = PageLoad(self._tab, self._render_request, url, referrer=self._key)
            if self._load.is_the_page:
                return await self._load.run(self._recording)
            has_an_answer = moves.adds_parameters(self._key, url)
            try:
                async with asyncio.timeout_at(self._render_request.read_by):
                    stop = await self._load.run(self._recording)
            except TimeoutError:
                # A redirect to a one-time URL would replace a page that was only slow to come back.
                if may_come_back(self._key, first_stop, may_have_stored=False):
                    raise
                break
            except ProtocolError:
                break
            # A sign-in's callback turns into the page by the history API. Any other stop that does so is in disguise.
            is_the_callback = has_an_answer or _names(first_stop, re.split("[?#]", url)[0], urlsplit(url).path)
            if self._load.is_the_page and is_the_callback:
                return stop
            # An answer in the query may be a refusal, unless the page is now content to stay without it.
            if not (following := self._departure(stop) or (has_an_answer and self._key)):
                break
            url = following
        return None

    def _departure(self, result: Snapshot | NoSnapshot) -> str | None:
        if not isinstance(result, Snapshot) or result.declared or not self._load.can_be_followed:
            return None
        head = status.ResponseHead(result.status, result.headers)
        return dict(head.headers)["location"] if head.redirects else None
