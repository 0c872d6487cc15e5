"""Handles each request that the page makes: refuses it, answers it, or sends it on with our headers."""

import base64
from collections.abc import Callable

from truepage.checking.inputs.parts import DataRequest
from truepage.model import urls
from truepage.origin.client import headers_for
from truepage.rendering.browser import blocking
from truepage.rendering.browser.devtools import DevToolsSession, Json
from truepage.rendering.browser.render_request import RenderRequest
from truepage.rendering.browser.stand_ins import STAND_INS
from truepage.rendering.snapshot import ANALYTICS

_SHARED_BETWEEN_RENDERS = ("Script", "Stylesheet")
_NEVER_NEEDED = ("Media", "TextTrack", "Manifest", "Ping", "CSPViolationReport", "Prefetch")
_SIMPLE_METHODS = ("GET", "HEAD", "POST")


class Interceptor:
    def __init__(self, render_request: RenderRequest, user_agent: str) -> None:
        self._settings = render_request.settings
        self._wants_images = render_request.screenshot
        self._user_agent = user_agent
        self.sent: set[str] = set()
        """The network ids of the requests that went out."""
        self.blocked: dict[str, str] = {}
        """Why each URL was blocked, for those that an operator might want to know of."""
        self.admits: Callable[[Json], bool] = lambda _: True
        """This has the last word on a request that would go out."""

    def request(self, session: DevToolsSession, paused: Json) -> None:
        url, kind = paused["request"]["url"], paused["resourceType"]
        headers = lower_case(paused["request"]["headers"])
        # A favicon has no kind of its own.
        decorative = kind in ("Image", "Font") or (kind == "Other" and headers.get("accept", "").startswith("image/"))
        withheld = decorative and not self._wants_images
        if withheld and kind in STAND_INS:
            # A failure would have the page swap in a placeholder, or never show what waits for the image or the font.
            content_type, body = STAND_INS[kind]
            stand_in = {"content-type": content_type, "cache-control": "max-age=86400"} | _cors_grant(headers)
            _answer(session, paused, 200, stand_in, body)
        elif withheld or kind in _NEVER_NEEDED or "prefetch" in headers.get("sec-purpose", ""):
            refuse(session, paused)
        elif why := self._why_blocked(url):
            self.blocked[url] = why
            refuse(session, paused)
        elif paused["request"]["method"] == "OPTIONS" and "access-control-request-method" in headers:
            self._preflight(session, paused, headers)
        elif not self.admits(paused):
            refuse(session, paused)
        else:
            self.sent.add(paused.get("networkId", ""))
            self.send_on(session, paused)

    def send_on(self, session: DevToolsSession, paused: Json, *, pause_at_response: bool = False) -> None:
        """Headers set here don't follow a redirect, which pauses again; so a secret can't be led away."""
        request = paused["request"]
        theirs, ours = lower_case(request["headers"]), self._credentials(request["url"])
        if theirs.get("service-worker") == "script":  # The browser asks for this in its own name.
            ours["user-agent"] = self._user_agent
        if request["method"] in ("GET", "HEAD") and paused["resourceType"] not in _SHARED_BETWEEN_RENDERS:
            ours["cache-control"] = "no-cache"  # The browser then ignores what an earlier render left in its cache.
        _proceed(session, paused, theirs | ours if ours else None, pause_at_response)

    def preflight_response(self, session: DevToolsSession, paused: Json) -> None:
        if "responseStatusCode" not in paused:
            session.tell("Fetch.continueRequest", requestId=paused["requestId"])
            return
        headers = response_headers(paused)
        allowed = [headers.get("access-control-allow-headers"), *self._our_names(paused["request"]["url"])]
        headers["access-control-allow-headers"] = ",".join(filter(None, allowed))
        _answer(session, paused, paused["responseStatusCode"], headers)

    def _preflight(self, session: DevToolsSession, paused: Json, headers: dict[str, str]) -> None:
        """Hides our headers from a CORS preflight, in which the browser asks about them as if they were the page's."""
        url = paused["request"]["url"]
        asked = headers.pop("access-control-request-headers", "")
        theirs = [name for name in asked.split(",") if name and name not in self._our_names(url)]
        if not theirs and headers["access-control-request-method"] in _SIMPLE_METHODS:
            _answer(session, paused, 204, _cors_grant(headers) | {"access-control-allow-headers": asked})
            return
        if theirs:
            headers["access-control-request-headers"] = ",".join(theirs)
        _proceed(session, paused, headers | self._credentials(url), pause_at_response=True)

    def _credentials(self, url: str) -> dict[str, str]:
        parsed = urls.parse(url)
        return lower_case(headers_for(self._settings, parsed.origin)) if parsed else {}

    def _our_names(self, url: str) -> list[str]:
        return ["cache-control", *self._credentials(url)]

    def _why_blocked(self, url: str) -> str | None:
        if not url.startswith(("http://", "https://")):
            return "not an http(s) URL"
        if urls.matches_any(self._settings.render.block, url):
            return "matches render.block"
        if blocking.is_analytics(url) and not url.startswith(tuple(f"{site}/" for site in self._settings.sites)):
            return ANALYTICS
        return None


def refuse(session: DevToolsSession, paused: Json, reason: str = "BlockedByClient") -> None:
    session.tell("Fetch.failRequest", requestId=paused["requestId"], errorReason=reason)


def lower_case(headers: dict[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


def data_request(paused: Json) -> DataRequest:
    """A body that the browser doesn't show, such as a file, is given as a NUL."""
    request = paused["request"]
    parts = b"".join(base64.b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
    body = parts.decode(errors="replace") or request.get("postData") or ("\0" if request.get("hasPostData") else None)
    return DataRequest(request["method"], request["url"], lower_case(request["headers"]), body)


def response_headers(paused: Json) -> dict[str, str]:
    """Returns the reply's headers, with the values of a repeated name joined."""
    headers: dict[str, str] = {}
    for header in paused.get("responseHeaders", ()):
        name = header["name"].lower()
        headers[name] = f"{headers[name]}, {header['value']}" if name in headers else header["value"]
    return headers


def _cors_grant(request_headers: dict[str, str]) -> dict[str, str]:
    origin = request_headers.get("origin", "*")
    return {"access-control-allow-origin": origin, "access-control-allow-credentials": "true"}


def _entries(headers: dict[str, str]) -> list[Json]:
    return [{"name": name, "value": value} for name, value in headers.items()]


def _proceed(session: DevToolsSession, paused: Json, headers: dict[str, str] | None, pause_at_response: bool) -> None:
    changes = {"headers": _entries(headers)} if headers else {}
    session.tell("Fetch.continueRequest", requestId=paused["requestId"], interceptResponse=pause_at_response, **changes)


def _answer(session: DevToolsSession, paused: Json, status: int, headers: dict[str, str], body: str = "") -> None:
    session.tell(
        "Fetch.fulfillRequest",
        requestId=paused["requestId"],
        responseCode=status,
        responsePhrase="OK",
        responseHeaders=_entries(headers),
        body=body,
    )
