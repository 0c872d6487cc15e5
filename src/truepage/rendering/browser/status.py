"""Decides a copy's status and headers from the origin's reply and the page's own tags."""

import re
from dataclasses import dataclass

from truepage.rendering.browser.kept_headers import kept
from truepage.rendering.snapshot import REDIRECTS, Headers

HTML_TYPES = ("text/html", "application/xhtml+xml")
_BODILESS = (204, 205, 304)
_FAILURES = (401, 403, 407, 408, 429)
_STATUS_TAGS = ("prerender-status-code", "render:status_code")
_HEADER_TAGS = ("prerender-header", "render:header")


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
