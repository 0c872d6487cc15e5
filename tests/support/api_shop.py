"""A shop whose pages follow from its API's replies. It stands in for both the browser and the network."""

import itertools
import json
import random
import re
from collections import Counter
from dataclasses import dataclass

from support.rig import SITE
from truepage.checking.inputs import answers
from truepage.checking.inputs.asking import Reply
from truepage.checking.inputs.parts import DataRequest
from truepage.checking.inputs.requests import Fetched
from truepage.rendering.snapshot import Snapshot

LOW_STOCK = 5
POPULAR = 900_000
CATEGORIES = ("tea", "coffee")
ABOUT = "We have sold kettles, pots and cups from the same shop by the river for a very long time. " * 3


@dataclass
class Item:
    id: int
    name: str
    cents: int
    stock: int = 800
    score: int = 500_000
    views: int = 70_000
    sale_ends: float | None = None


class ApiShop:
    def __init__(self, size, rig):
        self.rig, self.meanwhile, self.renders, self.calls = rig, None, [], 0
        self.items = {n: Item(n, f"Kettle {name}", 1000 + 111 * n) for n, name in enumerate("ABCDEFGHIJKL"[:size], 1)}
        self.items[1].stock = self.items[2].stock = 10 * LOW_STOCK + 2
        self.paths = ["/", *(f"/c/{name}" for name in CATEGORIES), *(f"/p/{n}" for n in self.items)]
        self.banner, self.build, self.deleted = "Welcome in", "a", set()
        self.narrow = set()
        """The pages that give a phone other HTML."""
        self._turns = Counter()
        self.api_status, self.recommends = 200, False
        self._request_ids, self._chance = itertools.count(), random.Random(0)

    async def render(self, router, address, device, **_):
        self.renders.append((address.path, device))
        await self._pause()
        page = self.draw(address.path, device)
        await self._pause()
        return page

    async def ask(self, router, request, validators, *, by_bytes=True):
        self.calls += 1
        self.rig.wait(0.01)
        asked_at, (status, text) = self.rig.store.now(), self.reply(request.url.removeprefix(SITE))
        self.rig.wait(0.01)
        if status >= 500:
            return Reply(asked_at, error=f"it answered {status}", struggling=True)
        if request.kind == "data":
            return Reply(asked_at, answers.of_data(status, text))
        document = answers.of_document(status, (), text, request.url)
        return Reply(asked_at, answers.of_build(document) if request.kind == "build" else document)

    def truth(self, path, device):
        page = self.draw(path, device)
        return page.status, without_counters(page.html) if page.status == 200 else None

    def draw(self, path, device):
        fetched = [Fetched("document", DataRequest("GET", SITE + path, {}), *self.reply(path))]

        def get(api):
            fetched.append(Fetched("data", DataRequest("GET", SITE + api, {}), *self.reply(api)))
            return json.loads(fetched[-1].reply)

        menu, kind, name = get("/api/menu"), *path[1:].partition("/")[::2]
        data = get(f"/api/items/{name}" if kind == "p" else f"/api/lists/{name or 'all'}")
        if (status := fetched[-1].status) != 200 or kind not in ("", "c", "p"):
            return Snapshot(404 if status == 200 else status, "<!doctype html><html><body><h1>Sorry</h1></body></html>")
        main = self._product(data["item"]) if kind == "p" else self._list(name, data["items"])
        if self.recommends and kind == "p":
            main += self._list("others", get(f"/api/also/{name}")["items"])
        layout = "<p>Tap to call us</p>" * (device == "mobile" and path in self.narrow)
        body = f"<nav>{menu['banner']}</nav><main>{main}</main>{layout}<footer>{ABOUT} Look {self.build}</footer>"
        return Snapshot(200, f"<!doctype html><html><body>{body}</body></html>", fetched=tuple(fetched))

    def _product(self, item):
        stock = "Sold out" if not item["stock"] else f"Only {item['stock']} left" * (item["stock"] <= LOW_STOCK)
        badge = "Much loved" * (item["score"] >= POPULAR)
        sale = "Free delivery" * (self.rig.store.now() < (item["saleEnds"] or 0))
        parts = (f"${item['cents'] / 100:.2f}", stock, badge, sale, f"{item['views']} views")
        return f"<h1>{item['name']}</h1>" + "".join(f"<p>{part}</p>" for part in parts)

    def _list(self, name, items):
        rows = (f'<li><a href="/p/{one["id"]}">{one["name"]}</a> ${one["cents"] / 100:.2f}</li>' for one in items)
        return f"<h1>All about {name or 'us'}</h1><ul>{''.join(rows)}</ul>"

    def reply(self, path):
        if not path.startswith("/api/"):
            return 200, f'<html><head><script src="/app-{self.build}.js"></script></head><body></body></html>'
        kind, _, name = path.removeprefix("/api/").partition("/")
        items = [item for item in self.items.values() if item.id not in self.deleted]
        if self.api_status != 200 or (kind == "items" and int(name) in self.deleted):
            return 404 if self.api_status == 200 else self.api_status, "{}"
        if kind == "menu":
            data = {"banner": self.banner}
        elif kind == "items":
            item = vars(self.items[int(name)]).copy()
            data = {"item": {"saleEnds": item.pop("sale_ends"), **item}}
        else:
            listed = [item for item in items if name in ("all", CATEGORIES[item.id % 2])]
            if kind == "also":
                self._turns[name] += 1
                listed = (2 * items)[(self._turns[name] + int(name)) % len(items) :][:3]
            data = {
                "items": [{"id": one.id, "name": one.name, "cents": one.cents, "stock": one.stock} for one in listed]
            }
        return 200, json.dumps(data | {"requestId": f"r{next(self._request_ids)}x{self._chance.getrandbits(40):x}"})

    async def _pause(self):
        self.rig.wait(0.1)
        if self.meanwhile:
            await self.meanwhile()


def without_counters(html):
    return re.sub(r"\d+ views", "", html)
