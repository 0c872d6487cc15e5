"""Tracks a page's requests, and decides from events and the time which are worth waiting for, and until when."""

import re
from collections import Counter
from dataclasses import dataclass

from truepage.rendering.browser.devtools import Json

REQUEST_LIMIT = 5.0
REPEAT_LIMIT = 2.0
DATA = ("XHR", "Fetch")
_SHORTEST_TIME_OUT = 1.0  # A page that aborts a request sooner has changed its mind.
_UNAWAITED = ("EventSource", "WebSocket", "Ping", "Media", "Prefetch", "Preflight", "CSPViolationReport", "Manifest")
STREAMS = ("text/event-stream", "multipart/x-mixed-replace")
_QUERY_VALUES = re.compile(r"=[^&]*")
_NUMBERS = re.compile(r"\d+")


def without_numbers(text: str) -> str:
    """The rounds of a poll or a heartbeat often differ only in a count or a time."""
    return _NUMBERS.sub("", text)


@dataclass
class PageRequest:
    url: str
    kind: str
    """The protocol's resource type."""
    frame: str | None
    essential: bool
    """The top document or a worker made it, not an embedded frame."""
    exact: str
    alike: str
    """This is equal for the rounds of a poll, whose cursor or cache-buster differs."""
    began: float
    awaited_until: float | None
    is_poll: bool = False
    answered: bool = False
    times_cut: int = 0


class Traffic:
    def __init__(self) -> None:
        self.open: dict[str, PageRequest] = {}
        self.changes = 0
        """Counts what may give the page more to do."""
        self.data_requests = 0
        self.has_written = False
        """A data request may have changed something, so it should not be sent again."""
        self.cut_short: dict[str, PageRequest] = {}
        """The first of each series of similar requests that was not waited for. It may not have been a poll."""
        self._poll_has_ended = False
        self._cancelled: dict[str, PageRequest] = {}
        self._replied: set[str] = set()
        self._expected: dict[str, float] = {}
        self._first_asked: dict[str, float] = {}
        self._times_answered: Counter[str] = Counter()

    def busy_until(self) -> float:
        limits = (request.awaited_until or 0.0 for request in self.open.values())
        return max([0.0, *limits, *self._expected.values()])

    def expect(self, name: str, until: float) -> None:
        """Waits for something that is not yet a request, such as a navigation that a script has asked for."""
        self._expected[name] = until
        self.changes += 1

    def arrived(self, name: str) -> None:
        if self._expected.pop(name, None):
            self.changes += 1

    def started(self, event: Json, now: float, *, essential: bool) -> None:
        asked, kind = event["request"], event.get("type", "Other")
        url, body = asked["url"], asked.get("postData", "")
        if redirected := self.open.get(event["requestId"]):
            redirected.url = url
            return
        if url.startswith("data:"):
            return
        # The browser doesn't show a long or binary body, so such a request isn't known to be a repeat.
        unseen = asked.get("hasPostData") and "postData" not in asked
        exact = f"{asked['method']} {url} {event['requestId'] if unseen else body}"
        alike = without_numbers(f"like {asked['method']} {_QUERY_VALUES.sub('', url)} {body}")
        polls = self._repeats(exact, 2, REPEAT_LIMIT, now)
        may_poll = self._repeats(alike, 3, REQUEST_LIMIT, now)
        awaited = kind not in _UNAWAITED and not ((polls or may_poll) and kind not in ("Script", "Stylesheet"))
        limit = now + REQUEST_LIMIT if awaited else None
        request = PageRequest(url, kind, event.get("frameId"), essential, exact, alike, now, limit)
        request.is_poll = kind in DATA and not awaited
        self.open[event["requestId"]] = request
        if may_poll and not polls and kind in DATA:
            self.cut_short.setdefault(alike, request)
        self.changes += awaited
        self.data_requests += kind in DATA
        self.has_written |= kind in DATA and asked["method"] not in ("GET", "HEAD")

    def answered(self, name: str, mime_type: str) -> None:
        if request := self.open.get(name):
            request.answered = True
            self._replied.add(request.alike)
            # A fetch's body that nobody reads never finishes. If it is read, the page's watcher waits for that.
            if request.kind == "Fetch" or mime_type in STREAMS:
                self._release(request)

    def ended(self, name: str) -> PageRequest | None:
        if request := self.open.pop(name, None):
            self._release(request)
            self._poll_has_ended |= request.is_poll
        return request

    def cancelled(self, name: str, now: float) -> None:
        request = self.open.get(name)
        if request and request.awaited_until and request.kind in DATA and now - request.began >= _SHORTEST_TIME_OUT:
            self._cancelled.setdefault(request.alike, request)
        self.ended(name)

    def page_reloaded(self) -> None:
        for requests in (self.open, self.cut_short, self._cancelled):
            requests.clear()

    def given_up(self) -> list[PageRequest]:
        """Returns the data requests that the page itself timed out, unless a similar one was answered."""
        return [request for alike, request in self._cancelled.items() if alike not in self._replied]

    def unanswered(self) -> list[PageRequest]:
        return [request for request in self.open.values() if request.awaited_until]

    def may_bring_content(self) -> list[PageRequest]:
        """Returns the page's unanswered script and data requests, however old they are. A poll doesn't count."""
        return [request for request in self.unanswered() if request.essential and request.kind in ("Script", *DATA)]

    def take_polling(self) -> bool:
        """Whether a poll is open, or one has ended since the last call, so that the page may yet act on it."""
        ended, self._poll_has_ended = self._poll_has_ended, False
        return ended or any(request.is_poll and not request.answered for request in self.open.values())

    def content_came(self) -> None:
        """A series that has ended while the page was waited for anyway was not cut short."""
        going_on = {request.alike for request in self.open.values()}
        self.cut_short = {alike: request for alike, request in self.cut_short.items() if alike in going_on}

    def _release(self, request: PageRequest) -> None:
        if request.awaited_until:
            request.awaited_until = None
            self._times_answered.update((request.exact, request.alike))
            self.changes += 1

    def _repeats(self, series: str, times: int, seconds: float, now: float) -> bool:
        return now - self._first_asked.setdefault(series, now) > seconds and self._times_answered[series] >= times
