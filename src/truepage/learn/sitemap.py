"""Chooses sample pages from a sitemap, and says which of its other pages a learned rule leaves out."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from truepage.errors import UserError
from truepage.learn.samples import SamplePage, Sampler
from truepage.model.routes import Address, Router
from truepage.origin.client import OriginClient
from truepage.sitemaps.walker import Walker

_MOST_KINDS = 10
_LANGUAGE = re.compile(r"/[a-z]{2}(?:[-_][A-Za-z]{2})?(?=/|$)")
_MOST_FILES = 10
_MOST_URLS = 50_000
_KINDS_TRIED = 6


@dataclass
class Listing:
    """What a sitemap lists, as far as it was read."""

    pages: list[Address] = field(default_factory=list)
    unread_files: int = 0
    without_product: set[str] = field(default_factory=set)
    """The URLs of each kind whose one rendered page stated no product, where another kind's did."""


async def from_sitemap(client: OriginClient, sampler: Sampler, url: str, size: int) -> tuple[list[Address], Listing]:
    """Chooses pages of the kinds that state a product, or else of the commonest kind."""
    sampler.progress("Reading the sitemap")
    listing = await _listed(client, sampler.router, url)
    kinds = _by_kind(listing.pages)[:_KINDS_TRIED]
    if not kinds:
        raise UserError("the sitemap lists no page of `sites`")
    sampler.progress("Looking for product pages")
    products: list[Address] = []
    others: list[Address] = []
    for kind in kinds if len(kinds) > 1 else ():
        if not products or _site_and_depth(kind[0]) == _site_and_depth(products[0]):
            tried = await sampler.render(kind[len(kind) // 2])
            if isinstance(tried, SamplePage):
                (products if tried.record.product else others).extend(kind)
    if products:
        listing.without_product = {page.key for page in others}
    return _spread(products or kinds[0], size), listing


async def _listed(client: OriginClient, router: Router, url: str) -> Listing:
    walker, read, failed = Walker(client, router, [url], prefer="product"), 0, 0
    pages: dict[str, Address] = {}
    while not walker.pending.empty() and read < _MOST_FILES and len(pages) < _MOST_URLS:
        *_, file = walker.pending.get_nowait()
        read += 1
        try:
            async for batch in walker.pages_in(file):
                pages |= {page.key: page for page, _ in batch}
        except UserError as error:
            if file == url:
                raise UserError(f"{url.partition('?')[0]}: {error}") from None
            failed += 1
    return Listing(list(pages.values()), walker.pending.qsize() + walker.skipped_files + failed)


def _site_and_depth(page: Address) -> tuple[str, int]:
    return page.site, page.path.count("/")


def _by_kind(pages: Sequence[Address]) -> list[list[Address]]:
    kinds = defaultdict(list)
    for page in pages:
        folder, nested, _ = page.path.strip("/").partition("/")
        kinds[_site_and_depth(page), nested and folder, any(map(str.isdigit, page.path))].append(page)
    return sorted(kinds.values(), key=len, reverse=True)


def _spread(pages: Sequence[Address], size: int) -> list[Address]:
    """Neighbours tend to share a brand and a category, which would prove less."""
    size = min(size, len(pages))
    return [pages[number * len(pages) // size] for number in range(size)]


def coverage_remarks(listing: Listing, site: str, pattern: str) -> list[str]:
    owned = {page.key for page in listing.pages if page.site == site and re.search(pattern, page.path)}
    remarks = []
    if left_out := [page for page in listing.pages if page.key not in owned]:
        remarks.append(f"This rule does not cover {len(left_out)} of the sitemap's {len(listing.pages)} pages:")
        remarks += _describe_kinds(left_out, site)
    if doubtful := [page for page in listing.pages if page.key in owned and page.key in listing.without_product]:
        remarks.append("Its pathPattern also matches pages that seem not to be products, and its calls may fail there:")
        remarks += _describe_kinds(doubtful, site)
    if listing.unread_files:
        remarks.append(f"{listing.unread_files} of the sitemap's files went unread, and may list other kinds of page.")
    return remarks


def _describe_kinds(pages: Sequence[Address], site: str) -> list[str]:
    """Returns a line for each kind. The home page comes first, so that a long list never hides it."""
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
