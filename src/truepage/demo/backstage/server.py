"""The shop's page for changing a product. Its server makes the admin calls, so no token reaches a browser."""

import re
from decimal import Decimal
from pathlib import Path

import aiohttp
import msgspec
from aiohttp import web

from truepage.demo.backstage.view import view_of
from truepage.demo.catalogue import Product, slug_of
from truepage.demo.stage import Stage
from truepage.errors import UserError

PATH = "/backstage"

_PAGE = Path(__file__).parent.with_name("storefront") / "backstage.html"
_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"
_LONGEST_TITLE = 60


class _Change(msgspec.Struct, forbid_unknown_fields=True):
    price: str | None = None
    title: str | None = None
    sell: bool = False


class Backstage:
    def __init__(self) -> None:
        self.stage: Stage | None = None
        """Set once the service runs, which is after the shop opens."""
        self.routes = [
            web.get(PATH, self._page),
            web.get(f"{PATH}/products/{{id}}", self._view),
            web.post(f"{PATH}/products/{{id}}", self._change),
        ]

    async def _page(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(_PAGE, headers={"Content-Security-Policy": _POLICY})

    async def _view(self, request: web.Request) -> web.Response:
        stage, product = self._subject(request)
        try:
            return web.json_response(await view_of(stage, product))
        except (aiohttp.ClientError, UserError):
            raise web.HTTPServiceUnavailable(text="truepage is not answering.") from None

    async def _change(self, request: web.Request) -> web.Response:
        stage, product = self._subject(request)
        if request.headers.get("Origin") != stage.shop.url:
            raise web.HTTPForbidden(text="Only the shop's own page can change a product.")
        try:
            change = msgspec.json.decode(await request.read(), type=_Change)
        except ValueError:
            raise web.HTTPBadRequest(text="Send JSON with `price`, `title` or `sell`.") from None
        price = product.price if change.price is None else _price(change.price)
        product.rename(product.title if change.title is None else _title(change.title))
        product.reprice(price)
        if change.sell:
            product.sell_one()
        return web.Response(status=204)

    def _subject(self, request: web.Request) -> tuple[Stage, Product]:
        if not self.stage:
            raise web.HTTPServiceUnavailable(text="truepage is still starting.")
        # Another site can point a name of its own at this address.
        if f"http://{request.host}" != self.stage.shop.url:
            raise web.HTTPForbidden(text=f"Open this page at {self.stage.shop.url}{PATH}.")
        if not (product := self.stage.shop.products.get(request.match_info["id"])):
            raise web.HTTPNotFound(text="There is no such product.")
        return self.stage, product


def _price(text: str) -> Decimal:
    if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,2})?", text) or not Decimal(text):
        raise web.HTTPBadRequest(text="A price is from 0.01 to 9999.99.")
    return Decimal(text)


def _title(text: str) -> str:
    title = " ".join(text.split())
    if not (slug_of(title) and title.isprintable() and len(title) <= _LONGEST_TITLE):
        raise web.HTTPBadRequest(text=f"A name has up to {_LONGEST_TITLE} characters, and one from A to Z for its URL.")
    return title
