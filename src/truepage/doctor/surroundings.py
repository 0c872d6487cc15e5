"""Learns from the home page and an invented URL what a page shares with the rest of its site."""

import asyncio
from typing import NamedTuple

from truepage.doctor.client import CrawlerReply, fetch
from truepage.extract.content import Content
from truepage.extract.layout import sample_of
from truepage.extract.placeholder import Placeholder, placeholder_in
from truepage.extract.reader import read_page
from truepage.model.copy import GONE
from truepage.model.routes import Address, Router
from truepage.rendering.not_found import screen
from truepage.rendering.not_found.screen import INVENTED_PATH, LearnedScreen, NotFoundScreen


class Surroundings(NamedTuple):
    shared: frozenset[int] = frozenset()
    not_found: NotFoundScreen | None = None

    def content(self, html: str, address: Address) -> Content:
        return Content(read_page(html, address.key), address, self.shared)

    def placeholder_in(self, page: Content) -> Placeholder | None:
        # The screen's own message is in `shared`, so it is matched with nothing set aside.
        if self.not_found and self.not_found.matches(Content(page.reading, page.address, ())):
            return Placeholder(" ".join(page.reading.outline.prose), certain=True)
        return placeholder_in(page)


async def surroundings_of(router: Router, address: Address, reply: CrawlerReply) -> Surroundings:
    """`reply` is what Googlebot got for the page."""
    page = Surroundings().content(reply.html or "", address)
    if page.has_product:
        return Surroundings()
    invented, home = await asyncio.gather(
        _crawl(router, address.site + INVENTED_PATH), _crawl(router, None if page.is_home else f"{address.site}/")
    )
    learned = invented and home and screen.learn(invented, home, LearnedScreen(), 0)
    shared = frozenset().union(*(sample_of(other, ()) for other in (invented, home) if other))
    return Surroundings(shared, learned.screen if learned else None)


async def _crawl(router: Router, url: str | None) -> Content | None:
    if not url or not isinstance(address := router.locate(url), Address):
        return None
    reply = await fetch(url)
    if isinstance(reply, str) or reply.status not in (200, *GONE) or reply.html is None:
        return None
    return Surroundings().content(reply.html, address)
