"""Turns chunks of bytes into entries. The content decides the format, never the name or the media type."""

import codecs
import json
from collections.abc import Iterable, Iterator

from truepage.sitemaps.formats.entry import Entry, SitemapError
from truepage.sitemaps.formats.markup import XmlSitemap
from truepage.sitemaps.formats.text import TextSitemap
from truepage.sitemaps.formats.unzip import PIECE, Unzipper

_OTHER_FORMATS = {b"{": "JSON", b"[": "JSON", b"PK\x03\x04": "a ZIP archive (only gzip is read)"}
_ENOUGH_TO_TELL = 4


class SitemapReader:
    """A push parser for one file. Exhaust each iterator before the next call, and stop at the first error."""

    def __init__(self) -> None:
        # Servers often gzip a .gz file again.
        self._outer, self._inner = Unzipper(), Unzipper()
        self._start = b""
        self._encoding = ""
        self._decoder: codecs.IncrementalDecoder | None = None
        self._after_return = False
        self._line = 1
        self._format: XmlSitemap | TextSitemap | None = None

    def feed(self, chunk: bytes) -> Iterator[Entry]:
        for start in range(0, len(chunk), PIECE):
            yield from self._unzipped(self._outer.feed(chunk[start : start + PIECE]))

    def close(self) -> Iterator[Entry]:
        yield from self._unzipped(self._outer.close())
        yield from self._read(b"".join(self._inner.close()), final=True)
        if not self._format:
            raise SitemapError("not a sitemap: the file is empty")
        yield from self._format.close()

    def _unzipped(self, pieces: Iterable[bytes]) -> Iterator[Entry]:
        for piece in pieces:
            for data in self._inner.feed(piece):
                yield from self._read(data, final=False)

    def _read(self, data: bytes, *, final: bool) -> Iterator[Entry]:
        if not self._encoding:
            self._start = data = self._start + data
            if len(data) < _ENOUGH_TO_TELL and not final:
                return
            # This reads the BOM. Without one the bytes pass unchanged, since XML may declare their encoding.
            self._encoding = json.detect_encoding(data)
            if self._encoding != "utf-8":
                self._decoder = codecs.getincrementaldecoder(self._encoding)("replace")
        data = self._with_plain_newlines(self._decoder.decode(data, final).encode() if self._decoder else data)
        if not self._format:
            content = data.lstrip()
            self._line += data.count(b"\n", 0, len(data) - len(content))
            if not (data := content):
                return
            self._format = self._format_of(data)
        yield from self._format.feed(data)

    def _with_plain_newlines(self, data: bytes) -> bytes:
        if not data:
            return data
        rest = data.removeprefix(b"\n") if self._after_return else data
        self._after_return = data.endswith(b"\r")
        return rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in rest else rest

    def _format_of(self, start: bytes) -> XmlSitemap | TextSitemap:
        if start.startswith(b"<"):
            return XmlSitemap(self._line, "utf-8" if self._decoder else None)
        for opening, name in _OTHER_FORMATS.items():
            if start.startswith(opening):
                raise SitemapError(f"not a sitemap: it is {name}")
        return TextSitemap(self._line)
