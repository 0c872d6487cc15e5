"""Serves the page on which a visitor changes a product. The admin calls are made here, so no browser gets a token."""

import re
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
from aiohttp import web

from truepage.demo.catalogue import ShopProduct, slug_of
from truepage.demo.settings import CHECK_SECONDS, SWEEP_SECONDS
from truepage.demo.stage import Stage
from truepage.errors import UserError

_FORMER_PATHS = 3
_EVENTS = 14
_ASKERS = {
    "sweep": "A sweep",
    "check": "A crawler's check",
    "canary": "The canary",
    "deploy-check": "The deploy check",
    "recheck": "A check after another page's render",
    "due-check": "A check before a render",
}
PATH = "/backstage"
_PAGE = Path(__file__).with_name("storefront") / "backstage.html"
_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"
_LONGEST_TITLE = 60


class _Change(msgspec.Struct, forbid_unknown_fields=True):
    price: str | None = None
    title: str | None = None
    view: bool = False


class Backstage:
    def __init__(self) -> None:
        self.stage: Stage | None = None
        """This is set once the service runs, which is after the shop opens."""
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
            return web.json_response(await _view_of(stage, product))
        except (aiohttp.ClientError, UserError):
            raise web.HTTPServiceUnavailable(text="truepage is not answering.") from None

    async def _change(self, request: web.Request) -> web.Response:
        stage, product = self._subject(request)
        if request.headers.get("Origin") != stage.shop.url:
            raise web.HTTPForbidden(text="Only the shop's own page can change a product.")
        try:
            change = msgspec.json.decode(await request.read(), type=_Change)
        except ValueError:
            raise web.HTTPBadRequest(text="Send JSON with `price`, `title` or `view`.") from None
        price = product.price if change.price is None else _price(change.price)
        product.rename(product.title if change.title is None else _title(change.title))
        product.reprice(price)
        if change.view:
            product.count_a_view()
        return web.Response(status=204)

    def _subject(self, request: web.Request) -> tuple[Stage, ShopProduct]:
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


async def _view_of(stage: Stage, product: ShopProduct) -> dict[str, Any]:
    """Returns what the shop says, what a crawler gets and what has happened. Its request may set off a check."""
    seen = await stage.crawl(product.path)
    events: list[dict[str, Any]] = [{"at": at, "who": "shop", "words": words} for at, words in product.changes]
    for path in dict.fromkeys([product.path, *list(product.former_paths)[-_FORMER_PATHS:]]):
        for event in (await stage.explain(path))["events"]:
            if words := _in_words(event):
                at = datetime.fromisoformat(event["at"]).timestamp()
                events.append({"at": at, "who": event["kind"], "words": words, "path": path})
    return {
        "shop": {"name": product.title, "price": f"${product.price:.2f}", "canonical": product.path},
        "views": product.views,
        "crawler": {"name": seen.record.h1, "price": seen.price, "canonical": seen.canonical_path},
        "detail": seen.detail,
        "checkSeconds": CHECK_SECONDS,
        "sweepSeconds": SWEEP_SECONDS,
        "events": sorted(events, key=lambda event: event["at"], reverse=True)[:_EVENTS],
    }


def _in_words(event: dict[str, Any]) -> str | None:
    by = event.get("by", "")
    asker = _ASKERS.get(by, by.capitalize())
    match event["kind"], event.get("outcome"):
        case "trigger", _:
            return f"{asker} found the page wrong, and it was withheld"
        case "outdated", _:
            return f"{asker} found a change that may show, and queued a render"
        case "render", "stored" if event.get("sharedFrom"):
            return f"The {event['sharedFrom']} render serves {event['device']} too"
        case "render", "stored" | "doubtful":
            return f"Rendered for {event['device']}"
        case "render", "canonical-mismatch":
            return f"The {event['device']} render names another URL, whose copy now answers for this one"
        case "render", outcome:
            return f"The {event['device']} render was not kept ({outcome})"
        case "moved", _:
            return "The product was seen at a new URL"
        case "adopted", _:
            return "The new URL was queued, ahead of any sitemap"
    return None
