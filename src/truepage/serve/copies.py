"""Sending a stored copy."""

import asyncio
import re
from functools import lru_cache

from isal import igzip

from truepage.core.pages import Copy
from truepage.serve.asgi import NOT_FOR_SHARED_CACHES, HeaderList
from truepage.serve.visit import Visit

_HTML = (b"content-type", b"text/html; charset=utf-8")
_GZIPPED = (b"content-encoding", b"gzip")
_VARY = (b"vary", b"accept-encoding, user-agent")
_UNZIP_INLINE = 200_000
_CODING = re.compile(rb"(?:^|,)\s*(gzip|x-gzip|\*)\s*(?:(;\s*q\s*=\s*0(?:\.0*)?\s*)|;[^,]*)?(?=,|$)")


@lru_cache(256)
def accepts_gzip(accept_encoding: bytes) -> bool:
    refused = {coding: bool(zero) for coding, zero in _CODING.findall(accept_encoding.lower())}
    return not refused.get(b"gzip", refused.get(b"x-gzip", refused.get(b"*", True)))


def cache_status(detail: str, forwarded: str | None = None) -> tuple[bytes, bytes]:
    return b"cache-status", f"truepage; {f'fwd={forwarded}' if forwarded else 'hit'}; detail={detail}".encode()


async def send_copy(visit: Visit, copy: Copy, gzipped: bytes, status: tuple[bytes, bytes]) -> None:
    # Weak, because the gzipped and the plain reply share it.
    etag = f'W/"{copy.body}"'.encode()
    headers: HeaderList = [status, NOT_FOR_SHARED_CACHES, _VARY, (b"etag", etag), *visit.ids]
    if copy.headers:
        headers += [
            (name, value) for name, _, value in (line.partition(b": ") for line in copy.headers.encode().splitlines())
        ]
    if copy.kind in ("render", "brief"):
        headers.append(_HTML)
    code, body = copy.status, b""
    if code == 200 and (held := visit.headers.get(b"if-none-match")) and (etag[2:] in held or held == b"*"):
        code = 304
    elif accepts_gzip(visit.headers.get(b"accept-encoding", b"")):
        headers.append(_GZIPPED)
        body = gzipped
    else:
        small = len(gzipped) < _UNZIP_INLINE
        body = igzip.decompress(gzipped) if small else await asyncio.to_thread(igzip.decompress, gzipped)
    if visit.method == "HEAD" and code != 304:
        headers.append((b"content-length", b"%d" % len(body)))
        body = b""
    await visit.send({"type": "http.response.start", "status": code, "headers": headers})
    await visit.send({"type": "http.response.body", "body": body})
