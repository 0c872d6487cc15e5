"""Provides the middleware for Flask, Django and other WSGI applications."""

from collections.abc import Iterable
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from truepage.middleware import client_address, routing
from truepage.middleware.service import DEFAULT_ADDRESS, TIMEOUT, Service, ServiceReply


class WsgiMiddleware:
    """Hands crawlers to truepage. Set `site` to the public origin if a request's scheme and host are a proxy's."""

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
        reply = self._fetch(environ)
        if reply is None:
            _set_public_address(environ)
            return self._app(environ, start_response)
        start_response(f"{reply.status} {reply.reason or 'Unknown'}", reply.headers)
        return [reply.body]

    def _fetch(self, environ: WSGIEnvironment) -> ServiceReply | None:
        method, path = environ["REQUEST_METHOD"], environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")
        headers = {key[5:].lower().replace("_", "-"): environ[key] for key in environ if key.startswith("HTTP_")}
        if not routing.wanted(method, path, headers):
            return None
        scheme, host = environ["wsgi.url_scheme"], environ.get("HTTP_HOST", "")
        return self._service.page(method, scheme, host, _target(environ, path), headers)


def _set_public_address(environ: WSGIEnvironment) -> None:
    """Gives truepage's own requests a public client address, and leaves all others as they are."""
    agent, forwarded_for = environ.get("HTTP_USER_AGENT", ""), environ.get("HTTP_X_FORWARDED_FOR", "")
    peer, marked = environ.get("REMOTE_ADDR", ""), "HTTP_X_PRERENDER" in environ
    if client_address.should_replace(agent, forwarded_for, peer, marked=marked):
        environ.update(dict.fromkeys(("REMOTE_ADDR", "HTTP_X_FORWARDED_FOR", "HTTP_X_REAL_IP"), client_address.ADDRESS))
        environ.pop("REMOTE_HOST", None)


def _target(environ: WSGIEnvironment, path: str) -> bytes:
    # WSGI itself gives only the decoded path, in which `%2F` has become `/`. Most servers add the raw one.
    raw: str | None = environ.get("RAW_URI") or environ.get("REQUEST_URI")
    if not raw:
        query = environ.get("QUERY_STRING")
        raw = quote(path or "/", "/:@!$&'()*+,;=", "latin-1") + (f"?{query}" if query else "")
    return raw.encode("latin-1")
