"""Asks truepage for a page, on behalf of either middleware."""

import contextlib
import http.client
import logging
import re
import string
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from truepage.middleware import routing

log = logging.getLogger("truepage.middleware")

DEFAULT_ADDRESS = "http://127.0.0.1:3000"
TIMEOUT = 15.0
"""This is longer than the default `ingress.renderWait`, after which truepage answers by itself."""

_FORWARDED = (*routing.FORWARDED, "accept-encoding")
_CONNECT_TIMEOUT = 2.0
_MOST_BYTES = 32_000_000
_FAILED = (502, 504)
# A client that doesn't name itself may be taken for an nginx that has encoded the URL again.
_NOT_ENCODED = {"x-prerender-int-type": "truepage"}
_HOST = re.compile(r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{0,5})?")
# The application's own server writes these.
_NOT_RELAYED = frozenset({"connection", "keep-alive", "transfer-encoding", "date", "server"})


class ServiceReply(NamedTuple):
    status: int
    reason: str
    headers: list[tuple[str, str]]
    body: bytes


class Service:
    def __init__(self, address: str, token: str | None, site: str | None, timeout: float) -> None:
        self._address = urlsplit(_origin("service", address))
        self._site = site and _origin("site", site)
        if token and not (token.isascii() and token.isprintable()):
            raise ValueError("token must be printable ASCII; check it for a trailing newline")
        self._token = {"x-prerender-token": token} if token else {}
        self._timeout = timeout

    def page(
        self, method: str, scheme: str, host: str, target: bytes, headers: Mapping[str, str]
    ) -> ServiceReply | None:
        """Returns truepage's reply, or None if the site should answer. `target` is the raw path and query."""
        if not target.startswith(b"/") or routing.AMBIGUOUS_TARGET.search(target.decode("latin-1")):
            return None
        if not (self._site or _HOST.fullmatch(host)):
            return None
        url = (self._site or f"{scheme}://{host}") + quote(target, string.punctuation)
        try:
            page = self._fetch(method, url, {name: headers[name] for name in _FORWARDED if headers.get(name)})
        except (OSError, ValueError, http.client.HTTPException) as error:
            log.warning("truepage did not answer (%s), so the site does", type(error).__name__)
            return None
        named = dict(page.headers)
        if "x-prerender-requestid" not in named:
            log.warning("something in front of truepage answered %s, so the site does", page.status)
            return None
        if refusal := named.get("x-prerender-reject-reason"):
            log.warning("truepage refused %s (%s), so the site answers", url.partition("?")[0][:200], refusal)
        return None if refusal or page.status in _FAILED or len(page.body) > _MOST_BYTES else page

    def _fetch(self, method: str, url: str, headers: dict[str, str]) -> ServiceReply:
        kind = http.client.HTTPSConnection if self._address.scheme == "https" else http.client.HTTPConnection
        connection = kind(self._address.netloc, timeout=min(_CONNECT_TIMEOUT, self._timeout))
        with contextlib.closing(connection):
            connection.connect()
            connection.sock.settimeout(self._timeout)
            connection.request(method, f"/{url}", headers=headers | _NOT_ENCODED | self._token)
            reply = connection.getresponse()
            body = reply.read(_MOST_BYTES + 1)
            if reply.length and len(body) <= _MOST_BYTES:
                raise http.client.IncompleteRead(body)
            named = [(name.lower(), value) for name, value in reply.getheaders()]
            return ServiceReply(
                reply.status, reply.reason, [pair for pair in named if pair[0] not in _NOT_RELAYED], body
            )


def _origin(name: str, text: str) -> str:
    scheme, _, host = text.removesuffix("/").partition("://")
    if scheme not in ("http", "https") or not _HOST.fullmatch(host):
        raise ValueError(f"{name} must be a scheme and a host with no path, such as https://www.example.com")
    return f"{scheme}://{host}"
