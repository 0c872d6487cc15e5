"""Keeps the data requests that a page makes, for `truepage learn`. No other render has a recording.

A rule follows no redirect, and may use any frame's request. That is why the `FetchLog` won't do.
"""

from truepage.checking.inputs.parts import DataRequest
from truepage.rendering.browser.devtools import DevToolsSession, Json, Listener
from truepage.rendering.browser.interception import data_request
from truepage.rendering.browser.traffic import DATA

_MOST_REQUESTS = 300
_DATA_TYPES = ("json", "text/plain", "javascript")


class Recording:
    def __init__(self) -> None:
        self._asked: dict[str, DataRequest] = {}
        self._answered: set[str] = set()

    @property
    def requests(self) -> list[DataRequest]:
        """The requests that got a 2xx of a type that may be JSON. Of one that was redirected, only the last hop."""
        return [request for name, request in self._asked.items() if name in self._answered]

    def before(self, listener: Listener) -> Listener:
        def on_event(session: DevToolsSession, method: str, event: Json) -> None:
            listener(session, method, event)
            if method == "Fetch.requestPaused":
                self._paused(event)
            elif method == "Network.responseReceived":
                reply = event["response"]
                if 200 <= reply["status"] < 300 and any(kind in reply["mimeType"] for kind in _DATA_TYPES):
                    self._answered.add(event["requestId"])

        return on_event

    def _paused(self, paused: Json) -> None:
        is_data = paused["resourceType"] in DATA and paused["request"]["method"] in ("GET", "POST")
        if is_data and "networkId" in paused and len(self._asked) < _MOST_REQUESTS:
            self._asked[paused["networkId"]] = data_request(paused)
