"""Keeps the start of a reply as it streams by, without ever holding the stream up."""

import asyncio

from isal import isal_zlib

_GZIP_WINDOW = 31


class ResponseBuffer:
    def __init__(self, limit: int, *, gzipped: bool) -> None:
        self._limit = limit
        self._gzipped = gzipped
        self._data = bytearray()
        self._whole = False
        self._finished = asyncio.Event()

    def feed(self, chunk: bytes) -> None:
        if not self._finished.is_set():
            self._data += chunk[: self._limit + 1 - len(self._data)]
            if len(self._data) > self._limit:
                self._finished.set()

    def end(self, *, whole: bool) -> None:
        self._whole = whole
        self._finished.set()

    async def content(self) -> tuple[bytes, bool] | None:
        """Returns the first `limit` bytes, unzipped, and whether there were more, or None if the reply broke off."""
        await self._finished.wait()
        data, more = bytes(self._data[: self._limit]), len(self._data) > self._limit
        complete = self._whole
        if self._gzipped:
            unzipper = isal_zlib.decompressobj(_GZIP_WINDOW)
            try:
                data = unzipper.decompress(data, self._limit + 1)
            except isal_zlib.error:  # type: ignore[misc]
                return None
            more, complete = more or len(data) > self._limit, complete and unzipper.eof and not unzipper.unused_data
        return (data[: self._limit], more) if more or complete else None
