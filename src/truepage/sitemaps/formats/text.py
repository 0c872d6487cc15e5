"""Parses plain-text sitemaps, which have a URL on each line."""

import re
from collections.abc import Iterator

from truepage.sitemaps.formats.entry import MAX_TOKEN, WEB_ADDRESS, Entry, SitemapError

_MAX_OTHER_LINES = 1000
# A tab ends the URL, since a list pasted from a spreadsheet brings its other columns.
_LINE = re.compile(rb"\s*+([^\n\t]*+)[^\n]*+")


class TextSitemap:
    """Headings and comments are skipped, but a file with nothing else is no sitemap."""

    def __init__(self, line: int) -> None:
        self._line = line
        self._unfinished = b""
        self._any_url = False
        self._other_lines = 0
        self._complaint = ""

    def feed(self, data: bytes) -> Iterator[Entry]:
        lines, newline, self._unfinished = (self._unfinished + data).rpartition(b"\n")
        yield from self._entries(lines + newline)
        if len(self._unfinished) > MAX_TOKEN:
            raise SitemapError(f"line {self._line} is over 1 MB long: a text sitemap has one URL on each line")

    def close(self) -> Iterator[Entry]:
        yield from self._entries(self._unfinished)
        if not self._any_url:
            raise SitemapError(f"not a sitemap: it is neither XML nor a list of URLs{self._complaint}")

    def _entries(self, lines: bytes) -> Iterator[Entry]:
        position = 0
        for found in _LINE.finditer(lines):
            self._line += lines.count(b"\n", position, found.end())
            position = found.end()
            if found[1]:
                yield from self._entry(found[1].decode(errors="replace").strip().lstrip("\ufeff"))

    def _entry(self, text: str) -> Iterator[Entry]:
        url = text[1:-1] if text.startswith('"') and text.endswith('"') else text
        if WEB_ADDRESS.match(url):
            if "\ufffd" in url:
                raise SitemapError(f"line {self._line} isn't UTF-8: save the file as UTF-8")
            self._any_url, self._other_lines = True, 0
            yield Entry("page", url)
            return
        if not self._other_lines:
            self._complaint = f" (line {self._line} reads {text[:60]!r})"
        self._other_lines += 1
        if self._other_lines > _MAX_OTHER_LINES:
            raise SitemapError(f"not a sitemap: over {_MAX_OTHER_LINES:,} lines in a row aren't URLs{self._complaint}")
