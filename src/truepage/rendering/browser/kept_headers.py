"""Chooses the headers that a copy keeps, and makes them safe to send through any proxy."""

from collections.abc import Iterable
from urllib.parse import quote

from truepage.extract.link_header import HeaderLink, links_in
from truepage.model.copy import KEPT_HEADERS
from truepage.rendering.browser.moves import absolute
from truepage.rendering.snapshot import Headers

_LONGEST_HEADER = 8192
# Apache refuses a line of over 8,190 bytes. Node.js, and nginx with our recipe, refuse over 16 KB of headers in all.
_LONGEST_LINK_LINE = 8000
_ALL_HEADERS = 14_000
_HINTS = frozenset({"preload", "modulepreload", "prefetch", "preconnect", "dns-prefetch", "prerender"})
_PRINTABLE = "".join(map(chr, range(0x20, 0x7F)))


def with_raw_bytes(headers: Iterable[tuple[str, str]], raw: dict[str, str]) -> list[tuple[str, str]]:
    """Restores the bytes that the browser leaves out of a header which isn't UTF-8, and escapes them as it would.

    `raw` is from `Network.responseReceivedExtraInfo`, which has a character for each byte and a line for each value.
    """
    damaged = {name.lower(): value for name, value in raw.items() if not value.isascii()}
    return [(name, value) for name, value in headers if name.lower() not in damaged] + [
        (name, quote(line, safe=_PRINTABLE + "\t", encoding="latin-1", errors="replace"))
        for name, value in damaged.items()
        for line in value.split("\n")
    ]


def kept(headers: Iterable[tuple[str, str]], base: str) -> Headers:
    """Returns the headers that a copy keeps, made safe to send."""
    found: dict[tuple[str, str], None] = {}
    for written, value in headers:
        name, text = written.strip().lower(), " ".join(value.split())
        if name == "location" and text:
            text = absolute(text, base) or ""
        if name in KEPT_HEADERS and text and (name == "link" or len(text) <= _LONGEST_HEADER):
            found[name, quote(text, safe=_PRINTABLE, errors="replace")] = None
    locations = [header for header in found if header[0] == "location"]
    return _with_links_that_fit(tuple(header for header in found if header not in locations[:-1]))


def _with_links_that_fit(headers: Headers) -> Headers:
    """Cuts long `Link` headers down to what proxies pass on. The links that matter most to a crawler stay."""
    if sum(len(value) for name, value in headers if name == "link") <= _LONGEST_LINK_LINE:
        return headers
    others = [header for header in headers if header[0] != "link"]
    room, lines = _ALL_HEADERS - sum(len(name) + len(value) for name, value in others), list[str]()
    for link in sorted(dict.fromkeys(links_in(headers)), key=_importance, reverse=True):
        size = len(link.written) + len(", ")
        if _importance(link) and size <= min(room, _LONGEST_LINK_LINE):
            room -= size
            if lines and len(lines[-1]) + size <= _LONGEST_LINK_LINE:
                lines[-1] += f", {link.written}"
            else:
                lines.append(link.written)
    return (*others, *(("link", line) for line in lines))


def _importance(link: HeaderLink) -> int:
    """A hint to load something early has none, since it says nothing about the page."""
    if "canonical" in link.relations:
        return 3
    return 2 if "alternate" in link.relations else int(not link.relations <= _HINTS)
