"""What a scene works with. It reaches the service as a user would, through its two ports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from truepage.admin.app import PREFIX
from truepage.admin.context import Context
from truepage.config.settings import Settings
from truepage.config.values import HostPort
from truepage.demo.catalogue import Product
from truepage.demo.crawler import Seen, crawl
from truepage.demo.shop import Shop
from truepage.demo.terminal import Terminal
from truepage.errors import UserError

_EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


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
        return _url_of(self.settings.listen)

    @property
    def featured(self) -> Product:
        """The product that the story follows."""
        return next(iter(self.shop.products.values()))

    async def crawl_shop(self, path: str) -> Seen:
        return await crawl(self.http, self.shop.url + path)

    async def crawl_truepage(self, path: str) -> Seen:
        return await crawl(self.http, self.shop.url + path, through=self.crawler_url)

    async def admin(self, method: str, call: str, body: object = None, **query: str) -> Any:
        url = f"{_url_of(self.settings.admin.listen)}{PREFIX}/{call}"
        headers = {"Authorization": f"Bearer {self.service.token()}"}
        async with self.http.request(method, url, json=body, params=query, headers=headers) as reply:
            answer = await reply.json()
        if not reply.ok:
            raise UserError(f"the admin call `{call}` failed: {answer['error']}")
        return answer


def _url_of(listen: HostPort) -> str:
    return f"http://{HostPort(_EVERY_INTERFACE.get(listen.host, listen.host), listen.port)}"
