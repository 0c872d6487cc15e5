"""A crawler that runs no JavaScript, and what it makes of a reply."""

import time
from dataclasses import dataclass

import aiohttp
from selectolax.lexbor import LexborHTMLParser

from truepage.core.facts.reader import read_page
from truepage.core.facts.record import Record

_USER_AGENT = "Mozilla/5.0 (compatible; GPTBot/1.2)"


@dataclass(frozen=True)
class Seen:
    status: int
    cache_status: str | None
    seconds: float
    record: Record
    text_length: int
    links: int


async def crawl(http: aiohttp.ClientSession, page_url: str, through: str | None = None) -> Seen:
    """Asks the site itself, or the truepage whose crawler port is `through`."""
    began = time.perf_counter()
    async with http.get(f"{through}/{page_url}" if through else page_url, headers={"User-Agent": _USER_AGENT}) as reply:
        html = await reply.read()
    seconds = time.perf_counter() - began
    reading = read_page(html, page_url, charset=reply.charset)
    links = len(LexborHTMLParser(html).css("a[href]"))
    return Seen(reply.status, reply.headers.get("Cache-Status"), seconds, reading.record, reading.text_length, links)
