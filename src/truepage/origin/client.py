"""Sends HTTP requests to the site. The browser's requests get their user agent and our headers from here too."""

import asyncio
import errno
import os
import re
import ssl
from collections.abc import AsyncIterable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache

import aiohttp
from aiohttp.helpers import is_ip_address
from multidict import CIMultiDict
from yarl import URL

from truepage.config.settings import Settings
from truepage.config.values import Device
from truepage.middleware import client_address
from truepage.model import urls
from truepage.model.routes import RouteSettings
from truepage.model.structs import replace
from truepage.origin.guard import GuardedResolver, NetworkGuard, endpoint, is_public

_TIMEOUT = aiohttp.ClientTimeout(connect=10, sock_read=30)
_HEADER_BYTES = 65536
_MOST_HEADERS = 1000
_SECONDS = re.compile(r"[0-9]{1,9}")
_ENGINE = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0"
_PLATFORMS: dict[Device, str] = {
    "desktop": f"Mozilla/5.0 (X11; Linux x86_64) {_ENGINE} Safari/537.36",
    "mobile": f"Mozilla/5.0 (Linux; Android 10; K) {_ENGINE} Mobile Safari/537.36",
}

CHECK_HEADERS = {"Cache-Control": "no-cache", "X-Truepage-Check": "1"}
"""These mark a request that asks whether something has changed, so that caches pass it on and logs can tell."""

Unreachable = (aiohttp.ClientError, TimeoutError)
"""A request, or the reading of its reply, raises one of these when the origin fails."""


@lru_cache(16)
def user_agent(device: Device, chrome_version: int = 156) -> str:
    """Names no crawler, so that the site's edge never sends our own request back to us."""
    return f"{_PLATFORMS[device].format(version=chrome_version)} Prerender (truepage)"


def headers_for(settings: Settings, origin: str, *, secrets: bool = True) -> dict[str, str]:
    """Returns the headers that are added to each request to this origin. One that no setting names gets none."""
    headers = {}
    if secrets and (host := settings.origin.hosts.get(origin)):
        headers = {name: value.get_secret_value() for name, value in host.headers.items()}
    if origin in settings.sites:
        headers["X-Prerender"] = "1"
        configured = {name.lower() for name in headers}
        headers |= {name: value for name, value in client_address.HEADERS.items() if name.lower() not in configured}
        bypass = settings.origin.bypass
        if secrets and bypass.header and bypass.value:
            headers[bypass.header] = bypass.value.get_secret_value()
    return headers


def page_headers(route: RouteSettings) -> dict[str, str]:
    """Asks for a document as a render would, so that the two have the same language and currency."""
    headers = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8", "Accept-Language": route.locale}
    if route.cookies:
        headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in route.cookies.items())
    return headers


class OriginClient:
    """Keeps no cookies and follows no redirect, so that a secret goes only where it was sent."""

    def __init__(self) -> None:
        self._session = _new_session()
        self._public_session: aiohttp.ClientSession | None = None

    async def __aenter__(self) -> "OriginClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()
        if self._public_session:
            await self._public_session.close()

    async def request(
        self,
        settings: Settings,
        url: urls.Url,
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: bytes | AsyncIterable[bytes] | None = None,
        secrets: bool = True,
        unzip: bool = True,
        timeout: aiohttp.ClientTimeout = _TIMEOUT,
        guarded: bool = False,
    ) -> aiohttp.ClientResponse:
        """Returns as soon as the reply's headers have arrived. Use the reply as a context manager.

        A `guarded` request is to a URL that a page chose, so it may go only where the browser may.
        """
        session = self._session
        if guarded and endpoint(url.origin) not in NetworkGuard.of(settings).trusted:
            session = self._public_session = self._public_session or _new_session(GuardedResolver())
            # aiohttp doesn't ask the resolver about a host that is an address already.
            if is_ip_address(host_name := endpoint(url.origin).host) and not is_public(host_name):
                raise aiohttp.ClientConnectionError
        sent = CIMultiDict(headers or {})
        sent.setdefault("User-Agent", user_agent("desktop"))
        if unzip:
            sent.setdefault("Accept-Encoding", "gzip")
        sent.update(headers_for(settings, url.origin, secrets=secrets))
        target, tls_name = URL(str(replace(url, hashbang="") if url.hashbang else url), encoded=True), None
        if (host := settings.origin.hosts.get(url.origin)) and host.connect_to:
            sent["Host"], tls_name = url.origin.partition("://")[2], target.host if target.scheme == "https" else None
            target = URL(str(replace(url, origin=f"{target.scheme}://{host.connect_to}", hashbang="")), encoded=True)
        # Requests that are ready together are then sent together. That keeps the processor's caches warm.
        await asyncio.sleep(0)
        return await session.request(
            method,
            target,
            headers=sent,
            data=body,
            allow_redirects=False,
            auto_decompress=unzip,
            server_hostname=tls_name,
            ssl=_trusting(settings.origin.ca) if settings.origin.ca else True,
            timeout=timeout,
        )


def _new_session(resolver: GuardedResolver | None = None) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, limit_per_host=512, keepalive_timeout=4, resolver=resolver),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=_TIMEOUT,
        skip_auto_headers=("Accept-Encoding", "Content-Type"),
        max_line_size=_HEADER_BYTES,
        max_field_size=_HEADER_BYTES,
        max_headers=_MOST_HEADERS,
    )


async def read_at_most(reply: aiohttp.ClientResponse, most: int) -> bytes | None:
    """Returns None if the body is longer."""
    chunks, size = [], 0
    while chunk := await reply.content.readany():
        chunks.append(chunk)
        size += len(chunk)
        if max(size, reply.content_length or 0) > most:
            return None
    return b"".join(chunks)


@lru_cache(maxsize=4)
def _trusting(ca: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(cadata=ca)
    # As in the browser, an intermediate authority is trusted without its root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def asked_url(reply: aiohttp.ClientResponse) -> str:
    """Returns the URL that was asked for. With `connectTo`, the reply's own names the address that was connected to."""
    return f"{reply.url.scheme}://{reply.request_info.headers['Host']}{reply.url.raw_path_qs}"


def in_words(error: BaseException) -> str:
    """Says why the origin failed. aiohttp's own text is not used, since it can quote request headers."""
    match error:
        case TimeoutError():
            return "it did not answer in time"
        case aiohttp.ClientConnectorCertificateError():
            return f"its certificate was rejected ({getattr(error.certificate_error, 'verify_message', 'invalid')})"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
        case aiohttp.ClientConnectorDNSError():
            return "its host name does not resolve"
        case OSError() if error.errno in errno.errorcode:
            return os.strerror(error.errno or 0).lower()
        case aiohttp.ServerDisconnectedError() | aiohttp.ClientPayloadError():
            return "it broke off its reply"
        case aiohttp.ClientResponseError() if "Too many headers" in error.message:
            return f"its reply has more than {_MOST_HEADERS:,} headers"
        case aiohttp.ClientResponseError():
            return "its reply is not valid HTTP"
    return "the connection failed"


def age(reply: aiohttp.ClientResponse) -> float:
    """Returns the number of seconds that the reply has spent in a cache."""
    stated = _SECONDS.match(reply.headers.get("Age", ""))
    return float(stated[0]) if stated else 0


def is_an_outage(status: int) -> bool:
    """Whether the status says that the server is in trouble, and nothing about what was asked for."""
    return status in (408, 429) or status >= 500


def retry_after(value: str | None) -> float | None:
    if value is None:
        return None
    if _SECONDS.fullmatch(value.strip()):
        return float(value)
    try:
        when = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return max(0.0, (when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
