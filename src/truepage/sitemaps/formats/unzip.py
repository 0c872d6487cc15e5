"""Unzips a stream in small pieces, if it is gzipped at all."""

from collections.abc import Generator, Iterator

from isal import isal_zlib

from truepage.sitemaps.formats.entry import SitemapError

MAX_BYTES = 100 * 1024 * 1024
PIECE = 64 * 1024

_MAGIC = b"\x1f\x8b"
_GZIP = 16 + isal_zlib.MAX_WBITS
# Joined files have a few members, and block compressors one for each 64 KB.
_MAX_MEMBERS = 100_000


class Unzipper:
    def __init__(self) -> None:
        self._start = b""
        self._plain = False
        self._member: isal_zlib.Decompress | None = None
        self._members = 0
        self._bytes_in = self._bytes_out = 0

    def feed(self, data: bytes) -> Iterator[bytes]:
        self._bytes_in += len(data)
        for piece in self._pieces(data):
            self._bytes_out += len(piece)
            self._check_size(self._bytes_out)
            yield piece
        self._check_size(self._bytes_in)

    def close(self) -> Iterator[bytes]:
        if self._member or (self._members and self._start):
            raise SitemapError("the gzip data ends early: the file is truncated")
        yield self._start

    def _pieces(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._plain:
                yield data
                return
            data = (yield from self._inflate(self._member, data)) if self._member else self._begin(data)

    def _begin(self, data: bytes) -> bytes:
        # Archivers pad the end of a gzip file with zeros.
        data, self._start = self._start + (data.lstrip(b"\0") if self._members else data), b""
        if _MAGIC.startswith(data) and data != _MAGIC:
            self._start = data
            return b""
        if data.startswith(_MAGIC) and self._members < _MAX_MEMBERS:
            self._member = isal_zlib.decompressobj(_GZIP)
            self._members += 1
        elif self._members:
            raise SitemapError("the gzip data is corrupt: something else follows its end")
        else:
            self._plain = True
        return data

    def _inflate(self, member: "isal_zlib.Decompress", data: bytes) -> Generator[bytes, None, bytes]:
        """Returns what follows the member's end."""
        while True:
            try:
                piece = member.decompress(data, PIECE)
            except isal_zlib.IsalError as error:  # type: ignore[misc]  # the stub declares an instance
                raise SitemapError(f"the gzip data is corrupt ({error})") from None
            yield piece
            if member.eof:
                self._member = None
                return member.unused_data
            data = member.unconsumed_tail
            if not data and len(piece) < PIECE:
                return b""

    @staticmethod
    def _check_size(size: int) -> None:
        if size > MAX_BYTES:
            raise SitemapError("the file is over 100 MB unzipped: split it, and list the parts in a sitemap index")
