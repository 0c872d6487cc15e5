"""A crawler that runs no JavaScript, and what it makes of a reply."""

import time
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import urlsplit

import aiohttp
from selectolax.lexbor import LexborHTMLParser

from truepage.extract.reader import read_page
from truepage.extract.record import Record

GPTBOT = "Mozilla/5.0 (compatible; GPTBot/1.2)"


@dataclass(frozen=True)
class Seen:
    status: int
    cache_status: str | None
    seconds: float
    record: Record
    text_length: int
    links: int

    @property
    def detail(self) -> str:
        return (self.cache_status or "").partition("detail=")[2].partition(";")[0]

    @property
    def price(self) -> str | None:
        offers = self.record.product and self.record.product.offers
        return f"${Decimal(offers[0].price):.2f}" if offers and offers[0].price else None

    @property
    def canonical_path(self) -> str | None:
        return urlsplit(self.record.canonical).path if self.record.canonical else None


async def crawl(http: aiohttp.ClientSession, page_url: str, through: str | None = None, agent: str = GPTBOT) -> Seen:
    """Asks the site itself, or the truepage whose crawler port is `through`."""
    began = time.perf_counter()
    async with http.get(f"{through}/{page_url}" if through else page_url, headers={"User-Agent": agent}) as reply:
        html = await reply.read()
    seconds = time.perf_counter() - began
    reading = read_page(html, page_url, charset=reply.charset)
    links = len(LexborHTMLParser(html).css("a[href]"))
    return Seen(reply.status, reply.headers.get("Cache-Status"), seconds, reading.record, reading.text_length, links)
