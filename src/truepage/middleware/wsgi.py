"""For Flask, Django and other WSGI applications."""

from collections.abc import Iterable
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from truepage.middleware import routing, stranger
from truepage.middleware.service import DEFAULT_ADDRESS, FORWARDED, TIMEOUT, Page, Service


class WsgiMiddleware:
    """`site` is the public origin, for when the request's own scheme and host are a proxy's."""

    def __init__(
        self,
        app: WSGIApplication,
        service: str = DEFAULT_ADDRESS,
        *,
        token: str | None = None,
        site: str | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        self._app = app
        self._service = Service(service, token, site, timeout)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        page = self._page(environ)
        if page is None:
            _make_stranger(environ)
            return self._app(environ, start_response)
        start_response(f"{page.status} {page.reason or 'Unknown'}", page.headers)
        return [page.body]

    def _page(self, environ: WSGIEnvironment) -> Page | None:
        method, path = environ["REQUEST_METHOD"], environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")
        agent = environ.get("HTTP_USER_AGENT", "")
        if not routing.wanted(method, path, agent, from_truepage="HTTP_X_PRERENDER" in environ):
            return None
        headers = {name: environ.get(f"HTTP_{name.upper().replace('-', '_')}", "") for name in FORWARDED}
        scheme, host = environ["wsgi.url_scheme"], environ.get("HTTP_HOST", "")
        return self._service.page(method, scheme, host, _target(environ, path), headers)


def _make_stranger(environ: WSGIEnvironment) -> None:
    """Changes only truepage's own requests."""
    agent, forwarded_for = environ.get("HTTP_USER_AGENT", ""), environ.get("HTTP_X_FORWARDED_FOR", "")
    if stranger.needed(agent, forwarded_for, environ.get("REMOTE_ADDR", ""), marked="HTTP_X_PRERENDER" in environ):
        environ.update(dict.fromkeys(("REMOTE_ADDR", "HTTP_X_FORWARDED_FOR", "HTTP_X_REAL_IP"), stranger.ADDRESS))
        environ.pop("REMOTE_HOST", None)


def _target(environ: WSGIEnvironment, path: str) -> bytes:
    # WSGI itself gives only the decoded path, in which `%2F` has become `/`. Most servers add the raw one.
    raw: str | None = environ.get("RAW_URI") or environ.get("REQUEST_URI")
    if not raw:
        query = environ.get("QUERY_STRING")
        raw = quote(path or "/", "/:@!$&'()*+,;=", "latin-1") + (f"?{query}" if query else "")
    return raw.encode("latin-1")
