"""Looks for content that a finished page would draw after a slow timer, such as reviews that are put off for 3 s.

The page has been saved by then, so nothing here can fail a render. page/late_timers.js runs the timers.
"""

import re

from truepage.checking.inputs.requests import may_repeat
from truepage.rendering.browser import blocking
from truepage.rendering.browser.devtools import Json
from truepage.rendering.browser.events import Events
from truepage.rendering.browser.interception import data_request
from truepage.rendering.browser.settling import Settling
from truepage.rendering.browser.tab import Tab
from truepage.rendering.browser.traffic import DATA

LOOK_LIMIT = 5.0
_MOST_TIMERS = 50
_CODE = ("Script", "Stylesheet")
_A_FILE = re.compile(r"[^?]*\.(?:m?js|css)(?:$|\?(?!.*(?:callback|jsonp)))", re.IGNORECASE)
"""A file of code may have any name, such as `cart.js`. Any other script may be a call by JSONP."""


class LookAhead:
    """From its making on, the page can neither leave nor write to the site."""

    def __init__(self, tab: Tab, events: Events, settling: Settling, path: str) -> None:
        self._tab = tab
        self._events = events
        self._settling = settling
        self._path = path
        self._asked = {(made.url, made.body) for made in events.log.requests}
        self._missing = events.load_errors.missing_subjects
        self._timers_left = _MOST_TIMERS
        self._was_refused = False
        events.navigation.is_pinned, events.navigation.tried_to_leave = True, False
        events.interceptor.admits = self._admits

    async def finds_more(self) -> bool:
        """Runs timers until one has added content. Returns False if none does, or if the page fails or leaves."""
        page, events = self._tab.session, self._events
        while self._timers_left:
            self._timers_left -= 1
            self._was_refused = False
            changes, errors = events.traffic.changes, len(events.load_errors.kinds)
            if (did_something := await page.ask("runLateTimer")) is None:
                break
            if did_something or events.traffic.changes != changes:
                await self._settling.after_late_timer()
                await events.replies.all_read()
            new_errors = set(events.load_errors.kinds[errors:])
            if events.navigation.tried_to_leave or events.traffic.unanswered() or self._settling.unfinished_bodies:
                break
            if new_errors - {"blocked"} or events.load_errors.missing_subjects > self._missing:
                break
            if (change := await page.ask("endLateTimer", self._was_refused or bool(new_errors))) != "same":
                return bool(change == "gained")
        return False

    def _admits(self, paused: Json) -> bool:
        made, kind = data_request(paused), paused["resourceType"]
        if blocking.only_floats(made.url):
            return False
        # To ask for the same again is to refresh.
        is_a_read = may_repeat(made, self._path) and (made.url, made.body) not in self._asked
        if is_a_read or (kind in _CODE and _A_FILE.match(made.url)):
            return True
        # The page may now draw an error that a visitor would not get.
        self._was_refused |= kind in (*DATA, *_CODE) and paused["frameId"] == self._tab.frame
        return False
