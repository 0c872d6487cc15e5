"""Names the file that a static host answers a URL with."""

import re
from urllib.parse import unquote

from truepage.model import urls
from truepage.whole_site.addresses import Addresses

_LONGEST_NAME, _LONGEST_PATH = 255, 1024
_NOT_IN_A_NAME = re.compile(r"[/\\\x00-\x1f\x7f]")
_PRIVATE = re.compile(r"\.git|\.env(\..*)?|truepage\.yaml|truepage-data", re.IGNORECASE)


class NoFile(Exception):
    """Says why a URL can't be a file."""


def is_private(name: str) -> bool:
    return any(map(_PRIVATE.fullmatch, name.split("/")))


def file_of(addresses: Addresses, url: urls.Url) -> str:
    """Returns the name of the file that a static host answers this URL with, or raises `NoFile`."""
    if not addresses.holds(url):
        raise NoFile(f"it is outside {addresses.path}")
    try:
        parts = [unquote(part, errors="strict") for part in url.path[len(addresses.path) :].split("/")]
    except UnicodeDecodeError:
        raise NoFile("its path is not UTF-8") from None
    for part in parts:
        if part.lower() in ("", ".", "..", ".git") or _NOT_IN_A_NAME.search(part):
            raise NoFile("its path can't be a file's name")
    name = "/".join(parts)
    if len(name.encode()) > _LONGEST_PATH or any(len(part.encode()) > _LONGEST_NAME for part in parts):
        raise NoFile("its path is too long for a file's name")
    return name


def page_file_of(addresses: Addresses, url: urls.Url) -> str:
    if url.query or url.hashbang:
        raise NoFile(f"a static host ignores its {'query' if url.query else 'fragment'}")
    is_file = url.path.lower().endswith((".html", ".htm"))
    path = url.path if is_file else f"{url.path.removesuffix('/')}/index.html"
    return file_of(addresses, urls.Url(url.origin, path, "", ""))


def page_file_at(addresses: Addresses, address: str | None) -> str | None:
    """Returns the file that a host would answer with, if any. The address may be a published one with a query."""
    try:
        url = urls.parse(addresses.rendered(address or ""))
        return page_file_of(addresses, urls.Url(url.origin, url.path, "", "")) if url else None
    except NoFile:
        return None
