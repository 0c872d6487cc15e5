"""What a scene works with. It reaches the service as a user would, through its two ports."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from truepage.admin.app import PREFIX
from truepage.admin.context import Context
from truepage.config.settings import Settings
from truepage.demo.catalogue import Product
from truepage.demo.crawler import GPTBOT, Seen, crawl
from truepage.demo.shop import Shop
from truepage.demo.terminal import Terminal
from truepage.errors import UserError

_LOOK_EVERY = 0.1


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
    def admin_url(self) -> str:
        return f"http://{self.settings.admin.listen.reachable()}"

    @property
    def featured(self) -> Product:
        """The product that the story follows."""
        return next(iter(self.shop.products.values()))

    async def crawl_shop(self, path: str) -> Seen:
        return await crawl(self.http, self.shop.url + path)

    async def crawl_truepage(self, path: str, agent: str = GPTBOT) -> Seen:
        return await crawl(self.http, self.shop.url + path, self.crawler_url, agent)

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
            await asyncio.sleep(_LOOK_EVERY)

    async def admin(self, method: str, call: str, body: object = None, **query: str) -> Any:
        url = f"{self.admin_url}{PREFIX}/{call}"
        headers = {"Authorization": f"Bearer {self.service.token()}"}
        async with self.http.request(method, url, json=body, params=query, headers=headers) as reply:
            answer = await reply.json()
        if not reply.ok:
            raise UserError(f"the admin call `{call}` failed: {answer['error']}")
        return answer
