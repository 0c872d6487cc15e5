"""Keeps the secrets that went with a proxied request out of its reply, as it streams."""

import re
import zlib
from collections.abc import AsyncIterable, Iterator

import aiohttp
from multidict import CIMultiDict

from truepage.config.settings import Settings
from truepage.model import urls
from truepage.origin.client import OriginClient
from truepage.origin.redaction import Redactor, StreamRedactor
from truepage.serving.asgi import HeaderList
from truepage.serving.responses import accepts_gzip

_GZIP_WINDOW = 31
_GZIP_MAGIC = b"\x1f\x8b"
_PIECE = 65536
_MEDIA = re.compile(r"(audio|font|image|video)/(?!svg)")
_BODILESS = (204, 304)


class Masking:
    """One proxied exchange. Where no secret was sent, it changes nothing."""

    def __init__(self, settings: Settings, url: urls.Url, method: str) -> None:
        self._settings, self._url, self._method = settings, url, method
        self._reads = method in ("GET", "HEAD")
        self._redactor = Redactor.of(settings, url.origin) if self._reads else Redactor((), 0)
        self._stream: StreamRedactor | None = None
        self._gzipped = self._ignores_the_rest = False
        self._is_empty = True
        self._unzipper = zlib.decompressobj(_GZIP_WINDOW)

    async def request(
        self, client: OriginClient, headers: CIMultiDict[str], body: AsyncIterable[bytes] | None
    ) -> aiohttp.ClientResponse:
        """Asks for a reply in which a secret can be seen: a whole one, in an encoding that we can read."""
        masks = bool(self._redactor.patterns)
        if masks:
            accepted = ",".join(headers.getall("Accept-Encoding", ())).encode()
            headers["Accept-Encoding"] = "gzip" if accepts_gzip(accepted) else "identity"
        reply = await client.request(
            self._settings, self._url, method=self._method, headers=headers, body=body, secrets=self._reads, unzip=False
        )
        if masks and self._method == "GET" and reply.status not in _BODILESS and not _MEDIA.match(reply.content_type):
            # Otherwise a stranger could fetch a secret a few bytes at a time.
            if reply.status == 206 and "Range" in headers:
                del headers["Range"]
                reply.close()
                return await self.request(client, headers, body)
            encoding = reply.headers.get("Content-Encoding", "identity").lower()
            if encoding in ("gzip", "identity") and reply.content_length != 0:
                self._stream, self._gzipped = StreamRedactor(self._redactor), encoding == "gzip"
        if self._gzipped:
            self._zipper = zlib.compressobj(3, wbits=_GZIP_WINDOW)
        return reply

    def headers(self, headers: HeaderList) -> HeaderList:
        """The length is left alone, since a number in it is no echo. It changes only when we zip the body again."""
        return [
            (name, value if name == b"content-length" else self._header(name, value))
            for name, value in headers
            if not (self._gzipped and name == b"content-length")
        ]

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Yields what may be sent of this part of the body."""
        if not self._stream:
            yield chunk
        elif not self._gzipped:
            yield self._stream.feed(chunk)
        else:
            for piece in self._unzipped(chunk):
                yield self._zipper.compress(self._stream.feed(piece)) + self._zipper.flush(zlib.Z_SYNC_FLUSH)

    def end(self) -> bytes:
        """Returns the rest of a body that has come whole."""
        rest = self._stream.feed(b"", last=True) if self._stream else b""
        if not self._gzipped:
            return rest
        if not (self._unzipper.eof or self._is_empty):
            raise aiohttp.ClientPayloadError
        return self._zipper.compress(rest) + self._zipper.flush()

    def _header(self, name: bytes, value: bytes) -> bytes:
        return self._redactor.data(name + b": " + value)[len(name) + 2 :]

    def _unzipped(self, chunk: bytes) -> Iterator[bytes]:
        """Yields small pieces, because a little gzip can hold a great deal."""
        while chunk and not self._ignores_the_rest:
            self._is_empty = False
            if self._unzipper.eof:  # A gzip stream may have several members, or padding that browsers ignore.
                if not _GZIP_MAGIC.startswith(chunk[:2]):
                    self._ignores_the_rest = True
                    return
                self._unzipper = zlib.decompressobj(_GZIP_WINDOW)
            try:
                yield self._unzipper.decompress(chunk, _PIECE)
            except zlib.error:
                raise aiohttp.ClientPayloadError from None
            chunk = self._unzipper.unused_data if self._unzipper.eof else self._unzipper.unconsumed_tail
