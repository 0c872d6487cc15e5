"""Keeps the data requests that a page makes, for `truepage learn`. No other render has a recording."""

import base64

from truepage.checking.inputs.parts import DataRequest
from truepage.rendering.browser.devtools import DevToolsSession, Json, Listener
from truepage.rendering.browser.interception import lower_case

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
        request = paused["request"]
        is_data = paused["resourceType"] in ("XHR", "Fetch") and request["method"] in ("GET", "POST")
        if is_data and "networkId" in paused and len(self._asked) < _MOST_REQUESTS:
            parts = b"".join(base64.b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
            body = parts.decode(errors="replace") or request.get("postData")
            asked = DataRequest(request["method"], request["url"], lower_case(request["headers"]), body)
            self._asked[paused["networkId"]] = asked
