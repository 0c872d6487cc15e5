"""Resolves the URLs that a document states, as a browser would."""

import ada_url
from selectolax.lexbor import LexborHTMLParser

from truepage.extract.record import whole
from truepage.model import urls


def base_of(tree: LexborHTMLParser, url: str | None) -> str | None:
    base = tree.css_first("base[href]")
    return (base and absolute(base.attrs.get("href") or "", url)) or (url and absolute(url, None))


def canonical_of(tree: LexborHTMLParser, base: str | None) -> str | None:
    """A link in the body counts if the head has none, since a stray tag in the head pushes the rest into the body."""
    for part in (tree.head, tree.body):
        links = part.css("link[rel~=canonical i][href]") if part else []
        if written := [href for link in links if (href := (link.attrs.get("href") or "").strip())]:
            resolved = [absolute(href, base) for href in dict.fromkeys(written)]
            return whole(resolved[0]) if len({page_of(url) for url in resolved}) == 1 else None
    return None


def absolute(reference: str, base: str | None) -> str | None:
    """Returns the resolved URL, if it is http(s) and short enough to be stored."""
    try:
        href = ada_url.URL(reference, base).href
    except ValueError:
        return None
    return href if href.startswith(("http://", "https://")) and len(href) <= urls.MAX_URL_BYTES else None


def page_of(reference: str | None, base: str | None = None) -> str | None:
    """Returns a value that is equal for all URLs that name the same document."""
    url = urls.parse(reference, base) if reference else None
    return urls.document(str(url)) if url else None
