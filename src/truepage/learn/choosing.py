"""Choosing sample pages from a sitemap, which also lists categories, articles and the like."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from truepage.errors import UserError
from truepage.learn.samples import Sample, Sampler
from truepage.model import urls
from truepage.model.routes import Address, Router
from truepage.origin.client import OriginClient
from truepage.origin.downloads import download
from truepage.sitemaps.walk import entries_in

_MOST_FILES = 10
_MOST_URLS = 50_000
_KINDS_TRIED = 6


@dataclass
class Listing:
    """What a sitemap lists, as far as it was read."""

    pages: list[Address] = field(default_factory=list)
    unread_files: int = 0
    without_product: set[str] = field(default_factory=set)
    """The keys of the pages of each kind whose one rendered page stated no product, where another kind's did."""


async def from_sitemap(client: OriginClient, sampler: Sampler, url: str, size: int) -> tuple[list[Address], Listing]:
    """Chooses pages of the kinds that state a product; failing that, of the commonest kind."""
    sampler.progress("Reading the sitemap")
    listing = await _listed(client, sampler.router, url)
    kinds = _by_kind(listing.pages)[:_KINDS_TRIED]
    if not kinds:
        raise UserError("the sitemap lists no page of `sites`")
    sampler.progress("Looking for product pages")
    products: list[Address] = []
    others: list[Address] = []
    for kind in kinds if len(kinds) > 1 else ():
        if not products or _place(kind[0]) == _place(products[0]):
            tried = await sampler.one(kind[len(kind) // 2])
            if isinstance(tried, Sample):
                (products if tried.record.product else others).extend(kind)
    if products:
        listing.without_product = {page.key for page in others}
    return _spread(products or kinds[0], size), listing


async def _listed(client: OriginClient, router: Router, url: str) -> Listing:
    trusted = {*router.settings.sites, (first := urls.parse(url)) and first.origin}
    waiting, read, failed = [url], set[str](), 0
    pages: dict[str, Address] = {}
    while waiting and len(read) < _MOST_FILES and len(pages) < _MOST_URLS:
        read.add(file := waiting.pop(0))
        try:
            async with download(client, router.settings, file, trusted.__contains__) as reply:
                async for batch in entries_in(reply.content.iter_any()):
                    for entry in batch:
                        if entry.kind == "sitemap":
                            waiting.append(entry.url)
                        elif isinstance(page := router.locate(entry.url), Address) and not page.route.passthrough:
                            pages[page.key] = page
        except UserError as error:
            if file == url:
                raise UserError(f"{url.partition('?')[0]}: {error}") from None
            failed += 1
        waiting = sorted((child for child in waiting if child not in read), key=lambda child: "product" not in child)
    return Listing(list(pages.values()), len(set(waiting)) + failed)


def _place(page: Address) -> tuple[str, int]:
    return page.site, page.path.count("/")


def _by_kind(pages: Sequence[Address]) -> list[list[Address]]:
    kinds = defaultdict(list)
    for page in pages:
        folder, nested, _ = page.path.strip("/").partition("/")
        kinds[_place(page), nested and folder, any(map(str.isdigit, page.path))].append(page)
    return sorted(kinds.values(), key=len, reverse=True)


def _spread(pages: Sequence[Address], size: int) -> list[Address]:
    """Neighbours tend to share a brand and a category, which would prove less."""
    size = min(size, len(pages))
    return [pages[number * len(pages) // size] for number in range(size)]
