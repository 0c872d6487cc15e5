"""Decides a copy's status and headers from the origin's reply and the page's own tags."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote

import ada_url

from truepage.extract.link_header import Link, links_in
from truepage.model import urls
from truepage.model.page import KEPT_HEADERS
from truepage.rendering.snapshot import REDIRECTS, Headers

HTML_TYPES = ("text/html", "application/xhtml+xml")
_BODILESS = (204, 205, 304)
_FAILURES = (401, 403, 407, 408, 429)
_STATUS_TAGS = ("prerender-status-code", "render:status_code")
_HEADER_TAGS = ("prerender-header", "render:header")
_REFRESH = re.compile(r"""\s*(\d{1,9})[\d.]*\s*[;, ]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.IGNORECASE)
_LONGEST_REFRESH = 2
_LONGEST_HEADER = 8192
# Apache refuses a line of over 8,190 bytes. Node.js, and nginx with our recipe, refuse over 16 KB of headers in all.
_LONGEST_LINK_LINE = 8000
_ALL_HEADERS = 14_000
_HINTS = frozenset({"preload", "modulepreload", "prefetch", "preconnect", "dns-prefetch", "prerender"})
_PRINTABLE = "".join(map(chr, range(0x20, 0x7F)))


@dataclass(frozen=True)
class ResponseHead:
    """A reply's status and headers."""

    status: int
    headers: Headers
    declared: bool = False

    @property
    def redirects(self) -> bool:
        return self.status in REDIRECTS and "location" in dict(self.headers)


def is_renderable(status: int, headers: dict[str, str]) -> bool:
    """Whether the reply is a page to render. One with no type counts as such until the browser has sniffed it."""
    kind = re.split("[;,]", headers.get("content-type", ""))[0].strip().lower()
    download = headers.get("content-disposition", "").lower().startswith("attachment")
    return kind in (*HTML_TYPES, "") and not download and status < 500 and status not in (*_BODILESS, *_FAILURES)


def absolute(reference: str, base: str) -> str | None:
    try:
        return ada_url.URL(reference.encode(errors="replace").decode(), base).href
    except ValueError:
        return None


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


def _importance(link: Link) -> int:
    """A hint to load something early has none, since it says nothing about the page."""
    if "canonical" in link.relations:
        return 3
    return 2 if "alternate" in link.relations else int(not link.relations <= _HINTS)


def same_path(one: str, other: str) -> bool:
    """Whether two URLs have the same origin and path, apart from a trailing slash and how escapes are written."""
    first, second = urls.parse(one), urls.parse(other)
    if not first or not second or first.origin != second.origin:
        return False
    return urls.document(first.path).rstrip("/") == urls.document(second.path).rstrip("/")


def adds_parameters(key: str, url: str) -> bool:
    """Whether the URL has the key's path and all of its parameters, in any order."""
    if not same_path(key, url):
        return False
    own, found = (set(ada_url.URLSearchParams(ada_url.URL(one).search).items()) for one in (key, url))
    return own <= found


def is_tidying(key: str, destination: str) -> bool:
    """Whether only parameters were added, dropped or reordered. Giving one another value is a redirect."""
    return adds_parameters(key, destination) or adds_parameters(destination, key)


def refresh_destination(content: str, base: str, key: str) -> str | None:
    """Returns where a `Refresh` header or tag leads, if it does so too soon for the page to be read."""
    found = _REFRESH.match(content)
    destination = absolute(found[2], base) if found and int(found[1]) <= _LONGEST_REFRESH else None
    return destination if destination and urls.parse(destination) and not is_tidying(key, destination) else None


def decide(origin: ResponseHead, tags: list[tuple[str, str]], left_for: str | None, base: str) -> ResponseHead:
    """Lets the page's meta `tags`, each a name and its content, override the origin's reply if that is a 200."""
    if origin.status != 200:
        return origin
    codes = [int(text) for name, text in tags if name in _STATUS_TAGS and re.fullmatch(r"\s*[2-5][0-9][0-9]\s*", text)]
    stated = [text.partition(":")[::2] for name, text in tags if name in _HEADER_TAGS]
    moved = [("location", left_for)] if left_for else []
    headers = kept([*(header for header in origin.headers if header[0] != "location"), *moved, *stated], base)
    declared = ResponseHead(codes[-1], headers, declared=True) if codes and codes[-1] not in _BODILESS else None
    if declared and declared.redirects:
        return declared
    unmoved = tuple(header for header in headers if header[0] != "location")
    # A 200 tag is usually the shell's default, and says nothing about a move.
    if declared and declared.status not in REDIRECTS and not (left_for and declared.status == 200):
        return ResponseHead(declared.status, unmoved, declared=True)
    return ResponseHead(302, headers) if left_for else ResponseHead(200, unmoved)
