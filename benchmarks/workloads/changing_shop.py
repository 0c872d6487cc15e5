"""A script-drawn shop whose values only ever rise, so that any page says how old it is.

Its even products have a rule. The odd ones have none, and share a menu.
"""

import asyncio
import json
import re
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiohttp import web

BAD_TIMES = {"the API fails": (500, ("data", "menu", "api")), "the pages are gone": (404, ("rule", "inputs"))}
"""The status that is answered, and the first segments of the paths that get it."""

_LONGEST_BAD_TIME, _SPOILT_RENDERS, _SECONDS_MORE = 30, 10, 2
_SECONDS_FOR_DATA = 0.05
_DRAW = """
    const get = (path) => fetch(path).then((reply) => reply.ok ? reply.json() : Promise.reject(reply.status));
    Promise.all([get("/data/%d"), %s]).then(
        ([{price, edition}, {season}]) => app.innerHTML =
            `<nav>${season}</nav><h1>Kettle %d</h1><p>Costs $${price}.00, ${edition}</p>`,
        () => app.innerHTML = "<p>Something went wrong</p>",
    );
"""


class Version(NamedTuple):
    price: int = 100
    """Only checks find a change of it."""
    edition: int = 1
    """The webhook reports a change of it."""
    season: int = 1
    """It is in the menu. A page that has a rule stays in the first season."""

    def lacks(self, known: "Version") -> list[str]:
        return [name for name, own, other in zip(self._fields, self, known, strict=True) if own < other]


def shown(html: str) -> Version | None:
    found = re.search(r"<nav>Season (\d+)</nav>.*<p>Costs \$(\d+)\.00, edition (\d+)</p>", html)
    return found and Version(int(found[2]), int(found[3]), int(found[1]))


def has_rule(number: int) -> bool:
    return number % 2 == 0


def path_of(number: int) -> str:
    return f"/{'rule' if has_rule(number) else 'inputs'}/{number}"


def rule(site: str) -> dict[str, Any]:
    return {
        "label": "product",
        "pathPattern": r"^/rule/(\d+)",
        "request": {"urlTemplate": f"{site}/api/$1"},
        "extract": {"variants": "variants[*].{sku,inStock,price}"},
        "pageCheck": {"fields": [{"slot": "variants", "fact": "product.offers", "compare": "skus"}]},
    }


@dataclass
class Shop:
    products: list[Version]
    bad_time: str = ""
    bad_until: float = 0
    renders_to_spoil: int = 0
    refusals: int = 0
    checked: set[int] = field(default_factory=set)
    """The products that a check has asked about."""
    rendering: asyncio.Event = field(default_factory=asyncio.Event)
    """It is set when a browser asks for a page's data."""

    def raise_value(self, number: int, name: str) -> None:
        version = self.products[number]
        self.products[number] = version._replace(**{name: getattr(version, name) + 1})

    def begin(self, bad_time: str) -> None:
        """It lasts until it has spoilt enough renders for an incident, however fast the machine is."""
        self.bad_time, self.bad_until = bad_time, time.monotonic() + _LONGEST_BAD_TIME
        self.renders_to_spoil = _SPOILT_RENDERS

    def routes(self) -> list[web.RouteDef]:
        return [web.get(r"/{kind:rule|inputs|data|api|menu|job}/{number:\d+}", self._answer)]

    async def _answer(self, request: web.Request) -> web.Response:
        kind, number = request.match_info["kind"], int(request.match_info["number"])
        is_check = kind == "api" or "X-Truepage-Check" in request.headers
        if kind == "data" and not is_check:
            self.rendering.set()
        status, failing = BAD_TIMES[self.bad_time] if time.monotonic() < self.bad_until else (200, ())
        if kind in failing:
            self.refusals += 1
            self.renders_to_spoil -= not is_check and kind != "menu"
            if self.renders_to_spoil <= 0:
                self.bad_until = min(self.bad_until, time.monotonic() + _SECONDS_MORE)
            return web.Response(status=status, text="Sorry", content_type="text/html")
        if is_check and kind in ("api", "data"):
            self.checked.add(number)
        reply = self._reply(kind, number)
        if kind == "data":
            # So that an answer can be out of date by the time it arrives.
            await asyncio.sleep(_SECONDS_FOR_DATA)
        return reply

    def _reply(self, kind: str, number: int) -> web.Response:
        if kind == "job":
            return web.Response(text=f"<!doctype html><h1>Job {number}</h1>", content_type="text/html")
        price, edition, season = self.products[number]
        match kind:
            case "api":
                return web.json_response({"variants": [{"sku": "one", "inStock": True, "price": price}]})
            case "data":
                return web.json_response({"price": price, "edition": f"edition {edition}"})
            case "menu":
                return web.json_response({"season": f"Season {season}"})
            case "rule":
                offer = {"sku": "one", "price": price, "availability": "InStock"}
                product = json.dumps({"@type": "Product", "name": f"Kettle {number}", "offers": [offer]})
                head, menu = f'<script type="application/ld+json">{product}</script>', '{season: "Season 1"}'
            case _:
                head, menu = "", 'get("/menu/1")'
        page = f"<!doctype html>{head}<div id=app></div><script>{_DRAW % (number, menu, number)}</script>"
        return web.Response(text=page, content_type="text/html")
