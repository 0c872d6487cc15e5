"""Normalises URLs, so that each page has one key however its URL was written."""

import fnmatch
import glob
import hashlib
import re
import string
from collections.abc import Collection, Iterable
from functools import lru_cache
from urllib.parse import quote_from_bytes, unquote_plus, unquote_to_bytes

import ada_url

from truepage.model.structs import Frozen, replace

MAX_URL_BYTES = 4096

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_STRUCTURAL = frozenset(";/?:@&=+$,#%")
_ESCAPE = re.compile(r"%([0-9A-Fa-f]{2})")
_OPEN_ESCAPE = re.compile(r"%[0-9A-Fa-f]?$")
_PARTS = re.compile(r"(https?://)(?:[^/@]*@)?([^/]+)([^?#]*)\??([^#]*)(#!.*)?")
_ESCAPED_FRAGMENT = "_escaped_fragment_"
_ORIGIN = re.compile(r"https?://[\w.:-]{1,260}(?=/)", re.ASCII)  # Bounded, since these are remembered.
_PLAIN = re.compile(rf"({_ORIGIN.pattern})?(/(?!/)[\w~.,+=:@/-]*)(?:\?([\w~.,+=:@/&-]*))?", re.ASCII)
_TRACKING = re.compile(
    r"utm_.*|gclid|gclsrc|gbraid|wbraid|dclid|gad_source|gad_campaignid|srsltid|_ga|_gl|fbclid|igshid|msclkid"
    r"|twclid|ttclid|yclid|ysclid|li_fat_id|epik|mc_cid|mc_eid|mkt_tok|_hsenc|_hsmi|_kx|irclickid|s_kwcid",
    re.IGNORECASE,
)


class Url(Frozen, frozen=True, gc=False):
    origin: str
    path: str
    query: str
    hashbang: str

    def __str__(self) -> str:
        return f"{self.origin}{self.path}{'?' if self.query else ''}{self.query}{self.hashbang}"

    def keeping(self, names: Collection[str] | None) -> "Url":
        """Keeps only these query parameters. With None, it keeps all but the tracking ones."""
        if not self.query:
            return self

        def stays(pair: str) -> bool:
            name = unquote_plus(pair.partition("=")[0])
            return not _TRACKING.fullmatch(name) if names is None else name in names

        return replace(self, query="&".join(filter(stays, self.query.split("&"))))


def parse(text: str, base: str | None = None) -> Url | None:
    """Reads an http(s) URL as a browser does, with tidy escapes and no credentials or plain fragment."""
    # Most URLs need no tidying, and the parser gives up the interpreter's lock, which is slow to get back.
    if (plain := _PLAIN.fullmatch(text)) and "/." not in text:
        start, path, query = plain.groups("")
        if not start and (of_base := _ORIGIN.match(base or "")):
            start = of_base[0]
        if origin := _origin(start):
            return Url(origin, path, query, "")
    return _as_a_browser(text, base)


@lru_cache(1024)
def _origin(start: str) -> str | None:
    return url.origin if (url := _as_a_browser(start, None)) else None


def _as_a_browser(text: str, base: str | None) -> Url | None:
    try:
        href = ada_url.URL(text, base).href
    except ValueError:
        return None
    found = _PARTS.match(_ESCAPE.sub(_tidy_escape, href) if "%" in href else href)
    return Url(found[1] + found[2], found[3], found[4], found[5] or "") if found else None


def as_sent(text: str) -> Url | None:
    """Splits a URL that a browser has sent, and changes none of its escapes, since a signature may cover them."""
    found = _PARTS.match(text)
    return Url(found[1] + found[2], found[3], found[4], "") if found else None


def from_bytes(raw: bytes) -> str:
    """Escapes what a URL can't hold as it is, whatever its encoding, and changes nothing else."""
    if raw.isascii() and (text := raw.decode()).isprintable() and " " not in text:
        return text
    return quote_from_bytes(raw, string.punctuation)


def with_hashbang(url: Url) -> Url:
    """`?_escaped_fragment_=x` is how crawlers once asked for `#!x`. An empty one only asked for a render."""
    if _ESCAPED_FRAGMENT not in url.query:
        return url
    kept, hashbang = [], url.hashbang
    for pair in url.query.split("&"):
        name, _, value = pair.partition("=")
        if name != _ESCAPED_FRAGMENT:
            kept.append(pair)
        elif value:
            hashbang = f"#!{from_bytes(unquote_to_bytes(value))}"
    return parse(str(replace(url, query="&".join(kept), hashbang=hashbang))) or url


def _tidy_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    # After a stray `%`, a decoded hex digit would spell a new escape.
    completes = character in string.hexdigits and _OPEN_ESCAPE.search(
        escape.string, max(0, escape.start() - 2), escape.start()
    )
    return character if character in _UNRESERVED and not completes else escape[0].upper()


def document(url: str) -> str:
    """The result is equal for two keys that name the same document, such as `men's` and `men%27s`."""
    return _ESCAPE.sub(_decoded, url) if "%" in url else url


def _decoded(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return escape[0].upper() if character in _STRUCTURAL else character


def document_id(key: str) -> str:
    return digest(document(key))


def digest(content: str | bytes) -> str:
    """Returns the id of a key or a body. Keys can be longer than PostgreSQL will index."""
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:32]


@lru_cache(1024)
def wildcard(*pieces: str) -> re.Pattern[str]:
    """Matches these pieces with any text between them. What fnmatch writes doesn't backtrack, however many they are."""
    return re.compile(fnmatch.translate("*".join(map(glob.escape, pieces))))


def matches_any(patterns: Iterable[str], url: str) -> bool:
    """Whether one of the patterns is found anywhere in the URL. In a pattern, `*` stands for any text."""
    return any(wildcard("", *pattern.split("*"), "").match(url) for pattern in patterns if pattern)
