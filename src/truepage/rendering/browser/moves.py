"""Tells a page that has moved from one that has only tidied its address."""

import re

import ada_url

from truepage.model import urls

_REFRESH = re.compile(r"""\s*(\d{1,9})[\d.]*\s*[;, ]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.IGNORECASE)
_LONGEST_REFRESH = 2


def absolute(reference: str, base: str) -> str | None:
    try:
        return ada_url.URL(reference.encode(errors="replace").decode(), base).href
    except ValueError:
        return None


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
