"""Gives a scene the shop, the terminal and the service, which it reaches through the two ports as a user would."""

import asyncio
import time
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from selectolax.lexbor import LexborHTMLParser

from truepage.admin.app import PREFIX
from truepage.admin.context import Context
from truepage.config.settings import Settings
from truepage.demo.catalogue import ShopProduct
from truepage.demo.shop import Shop
from truepage.demo.terminal import Terminal
from truepage.errors import UserError
from truepage.extract.reader import read_page
from truepage.extract.record import Record

POLL = 0.1
GPTBOT = "Mozilla/5.0 (compatible; GPTBot/1.2)"


@dataclass(frozen=True)
class CrawledPage:
    """What a crawler that runs no JavaScript finds in a reply."""

    status: int
    cache_status: str | None
    seconds: float
    record: Record
    text_length: int
    links: int
    html: str

    @property
    def detail(self) -> str:
        return (self.cache_status or "").partition("detail=")[2].partition(";")[0]

    @property
    def price(self) -> str | None:
        offers = self.record.product and self.record.product.offers
        return f"${Decimal(offers[0].price):.2f}" if offers and offers[0].price else None

    def text_at(self, selector: str) -> str | None:
        node = LexborHTMLParser(self.html).css_first(selector)
        return node.text() if node else None

    @property
    def canonical_path(self) -> str | None:
        return urlsplit(self.record.canonical).path if self.record.canonical else None


@dataclass(frozen=True)
class Stage:
    shop: Shop
    service: Context
    settings_file: Path
    http: aiohttp.ClientSession
    terminal: Terminal

    @property
    def settings(self) -> Settings:
        return self.service.router().settings

    @property
    def crawler_url(self) -> str:
        return f"http://{self.settings.listen.reachable()}"

    @property
    def featured(self) -> ShopProduct:
        """Returns the product that the story follows."""
        return next(iter(self.shop.products.values()))

    async def crawl(self, path: str, agent: str = GPTBOT, *, direct: bool = False) -> CrawledPage:
        """Asks truepage for a page, or with `direct` the shop itself."""
        url, began = self.shop.url + path, time.perf_counter()
        async with self.http.get(
            url if direct else f"{self.crawler_url}/{url}", headers={"User-Agent": agent}
        ) as reply:
            html = await reply.read()
        seconds = time.perf_counter() - began
        page, links = read_page(html, url, charset=reply.charset), len(LexborHTMLParser(html).css("a[href]"))
        cache_status, text = reply.headers.get("Cache-Status"), html.decode(errors="replace")
        return CrawledPage(reply.status, cache_status, seconds, page.record, page.text_length, links, text)

    async def explain(self, path: str) -> Any:
        return await self.admin("GET", "explain", url=self.shop.url + path)

    async def read_sitemap(self) -> Any:
        return await self.admin("POST", "sitemaps", {"url": f"{self.shop.url}/sitemap.xml", "wait": True})

    async def sweep(self) -> Any:
        """Returns the pass's record, once the renders that it caused are over."""
        record = await self.admin("POST", "change-probe", {"wait": True})
        await self.finish_rendering()
        return record

    async def finish_rendering(self) -> None:
        while (queue := (await self.admin("GET", "overview"))["queue"])["due"] or queue["leased"]:
            await asyncio.sleep(POLL)

    async def admin(self, method: str, call: str, body: object = None, **query: str) -> Any:
        url = f"http://{self.settings.admin.listen.reachable()}{PREFIX}/{call}"
        headers = {"Authorization": f"Bearer {self.service.token()}"}
        async with self.http.request(method, url, json=body, params=query, headers=headers) as reply:
            answer = await reply.json()
        if not reply.ok:
            raise UserError(f"the admin call `{call}` failed: {answer['error']}")
        return answer
