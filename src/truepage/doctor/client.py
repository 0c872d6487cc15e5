"""Makes requests as a crawler would, without the secrets, headers and host overrides of truepage's own requests."""

from typing import NamedTuple

import aiohttp
from multidict import CIMultiDictProxy
from w3lib.encoding import html_to_unicode
from yarl import URL

from truepage.origin.client import Unreachable, in_words

AGENTS = {
    "Googlebot": "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    "GPTBot": "Mozilla/5.0 (compatible; GPTBot/1.2; +https://openai.com/gptbot)",
    "ClaudeBot": "Mozilla/5.0 (compatible; ClaudeBot/1.0)",
    "PerplexityBot": "Mozilla/5.0 (compatible; PerplexityBot/1.0)",
}

MOST_BYTES = 2_000_000
"""Googlebot reads no more of a page."""

_SECONDS = 45
# aiohttp's own limits, of 8 KB and 128 headers, refuse replies that browsers and crawlers take.
_HEADER_BYTES = 65536
_MOST_HEADERS = 1024


class CrawlerReply(NamedTuple):
    status: int
    headers: CIMultiDictProxy[str]
    body: bytes

    @property
    def detail(self) -> str | None:
        """Returns how truepage answered, if it did. A CDN may have added a `Cache-Status` of its own."""
        caches = ",".join(self.headers.getall("cache-status", ())).split(",")
        return next((cache.partition("detail=")[2] for cache in caches if cache.strip().startswith("truepage;")), None)

    @property
    def is_rendered(self) -> bool:
        return self.detail not in (None, "origin", "raw", "negative")

    @property
    def html(self) -> str | None:
        kind = self.headers.get("content-type", "text/html")
        return html_to_unicode(kind, self.body)[1] if "html" in kind.lower() else None

    @property
    def refusal(self) -> str | None:
        return self.headers.get("x-prerender-reject-reason")


async def fetch(url: str, agent: str = "Googlebot", headers: dict[str, str] | None = None) -> CrawlerReply | str:
    """Returns the reply, or why there was none. It follows no redirect."""
    sent = {"User-Agent": AGENTS[agent], "Accept-Encoding": "gzip"} | (headers or {})
    timeout = aiohttp.ClientTimeout(total=_SECONDS, connect=10)
    try:
        async with aiohttp.request(
            "GET",
            URL(url, encoded=True),
            headers=sent,
            allow_redirects=False,
            timeout=timeout,
            max_line_size=_HEADER_BYTES,
            max_field_size=_HEADER_BYTES,
            max_headers=_MOST_HEADERS,
        ) as reply:
            body = bytearray()
            while len(body) < MOST_BYTES and (chunk := await reply.content.readany()):
                body += chunk
            return CrawlerReply(reply.status, reply.headers, bytes(body[:MOST_BYTES]))
    except Unreachable as error:
        return in_words(error)
