"""Sends a stored copy."""

import asyncio
import re
from collections.abc import Iterator
from functools import lru_cache
from wsgiref.handlers import format_date_time

from isal import igzip, isal_zlib

from truepage.model.copy import Copy
from truepage.serving.asgi import NOT_FOR_SHARED_CACHES, PIECE, HeaderList, until_client_leaves
from truepage.serving.request import CrawlerRequest

_HTML = (b"content-type", b"text/html; charset=utf-8")
_GZIPPED = (b"content-encoding", b"gzip")
_VARY = (b"vary", b"accept, accept-encoding, user-agent")
_SENT_WHOLE = 512 * 1024
_GZIP_WINDOW = 31
_CODING = re.compile(rb"(?:^|,)\s*(gzip|x-gzip|\*)\s*(?:(;\s*q\s*=\s*0(?:\.0*)?\s*)|;[^,]*)?(?=,|$)")


@lru_cache(256)
def accepts_gzip(accept_encoding: bytes) -> bool:
    refused = {coding: bool(zero) for coding, zero in _CODING.findall(accept_encoding.lower())}
    return not refused.get(b"gzip", refused.get(b"x-gzip", refused.get(b"*", True)))


def cache_status(detail: str, forwarded: str | None = None) -> tuple[bytes, bytes]:
    return b"cache-status", f"truepage; {f'fwd={forwarded}' if forwarded else 'hit'}; detail={detail}".encode()


@lru_cache(16384)
def _last_modified(at: float) -> tuple[bytes, bytes]:
    return b"last-modified", format_date_time(at).encode()


async def send_copy(request: CrawlerRequest, copy: Copy, gzipped: bytes, status: tuple[bytes, bytes]) -> None:
    # Weak, because the gzipped and the plain reply share it.
    etag = f'W/"{copy.body}"'.encode()
    headers: HeaderList = [status, NOT_FOR_SHARED_CACHES, _VARY, (b"etag", etag), *request.ids]
    if copy.headers:
        headers += [
            (name, value) for name, _, value in (line.partition(b": ") for line in copy.headers.encode().splitlines())
        ]
    if copy.kind in ("render", "brief"):
        headers.append(_HTML)
    if copy.modified_at:
        headers.append(_last_modified(copy.modified_at))
    code, body = copy.status, b""
    if code == 200 and (cached := request.headers.get(b"if-none-match")) and (etag[2:] in cached or cached == b"*"):
        code = 304
    elif accepts_gzip(request.headers.get(b"accept-encoding", b"")):
        headers.append(_GZIPPED)
        if len(gzipped) > _SENT_WHOLE:
            return await _send_in_pieces(request, code, headers, len(gzipped), _pieces(gzipped))
        body = gzipped
    # A gzip file ends with the length of its content.
    elif (length := int.from_bytes(gzipped[-4:], "little")) > _SENT_WHOLE:
        return await _send_in_pieces(request, code, headers, length, _unzipped_pieces(gzipped))
    else:
        body = igzip.decompress(gzipped)
    if request.method == "HEAD" and code != 304:
        headers.append((b"content-length", b"%d" % len(body)))
        body = b""
    await request.send({"type": "http.response.start", "status": code, "headers": headers})
    return await request.send({"type": "http.response.body", "body": body})


async def _send_in_pieces(
    request: CrawlerRequest, code: int, headers: HeaderList, length: int, pieces: Iterator[bytes]
) -> None:
    """The server copies what it is given, so a crawler that stops reading must not have been given a large page."""
    headers.append((b"content-length", b"%d" % length))

    async def stream() -> None:
        await request.send({"type": "http.response.start", "status": code, "headers": headers})
        for piece in () if request.method == "HEAD" else pieces:
            await request.send({"type": "http.response.body", "body": piece, "more_body": True})
            # Sending need not wait, and other hits must get their turn.
            await asyncio.sleep(0)
        await request.send({"type": "http.response.body", "body": b""})

    await until_client_leaves(request.receive, stream())


def _pieces(data: bytes) -> Iterator[bytes]:
    return (data[start : start + PIECE] for start in range(0, len(data), PIECE))


def _unzipped_pieces(gzipped: bytes) -> Iterator[bytes]:
    unzipper = isal_zlib.decompressobj(_GZIP_WINDOW)
    for zipped in _pieces(gzipped):
        piece = unzipper.decompress(zipped, PIECE)
        while piece:
            yield piece
            piece = unzipper.decompress(unzipper.unconsumed_tail, PIECE)
