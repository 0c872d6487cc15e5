"""Which kinds of listed page a learned rule leaves out."""

import re
from collections import defaultdict
from collections.abc import Sequence

from truepage.learn.choosing import Listing
from truepage.model.routes import Address

_MOST_KINDS = 10
_LANGUAGE = re.compile(r"/[a-z]{2}(?:[-_][A-Za-z]{2})?(?=/|$)")


def coverage_remarks(listing: Listing, site: str, pattern: str) -> list[str]:
    owned = {page.key for page in listing.pages if page.site == site and re.search(pattern, page.path)}
    remarks = []
    if left_out := [page for page in listing.pages if page.key not in owned]:
        remarks.append(f"This rule does not cover {len(left_out)} of the sitemap's {len(listing.pages)} pages:")
        remarks += _kinds(left_out, site)
    if doubtful := [page for page in listing.pages if page.key in owned and page.key in listing.without_product]:
        remarks.append("Its pathPattern also matches pages that seem to be no products, and its calls may fail there:")
        remarks += _kinds(doubtful, site)
    if listing.unread_files:
        remarks.append(f"{listing.unread_files} of the sitemap's files went unread, and may list other kinds of page.")
    return remarks


def _kinds(pages: Sequence[Address], site: str) -> list[str]:
    """One line for each kind. The home page comes first, so that a long list never hides it."""
    kinds = defaultdict(list)
    for page in pages:
        kinds[_kind(page.path) if page.site == site else f"on {page.site}"].append(page)
    ranked = sorted(kinds.items(), key=lambda kind: (kind[0] != _kind("/"), -len(kind[1])))
    lines = [f"  {name}: {len(listed)}, such as {listed[0].path}" for name, listed in ranked[:_MOST_KINDS]]
    if rest := [page for _, listed in ranked[_MOST_KINDS:] for page in listed]:
        lines.append(f"  other kinds: {len(rest)}, such as {rest[0].path}")
    return lines


def _kind(path: str) -> str:
    if path == "/":
        return "the home page"
    # A first segment such as /en says nothing about the kind, so the next one counts too.
    prefix = language[0] if (language := _LANGUAGE.match(path)) else ""
    folder, nested, _ = path.removeprefix(prefix).strip("/").partition("/")
    if nested:
        return f"under {prefix}/{folder}/"
    return f"directly under {prefix}/" if prefix and folder else "at the top level"
