"""A shop that misbehaves, as the renderer and the prober would find it, with no browser and no network."""

import dataclasses
import json

from support.rig import SITE, html, redirect
from support.shop import Product
from truepage.checking.rules.observation import Observation
from truepage.checking.rules.probe import values_in_reply
from truepage.model.structs import replace
from truepage.rendering.snapshot import LoadError, Snapshot

MENU = "".join(f"<div>Kettles for the kitchen, department {n}</div>" for n in range(40))
SCREEN = "we are sorry"
"""Every error screen says this, and no real page does."""


def framed(body, head="", **snapshot):
    """The menu is longer than any page's own text, and nothing marks it as a menu."""
    return html(f"{MENU}<div>{body}</div>", head, **snapshot)


FAILED_QUERY = LoadError("error", "data request /graphql: answered 200 with an error", 1)
NOT_FOUND = framed("<h1>Nothing here</h1><p>Try the list of kettles.</p>")
HOME = framed("<h1>Welcome</h1><p>Kettles, sent on the day that you order them.</p>")
SCREENS = {
    "maintenance": html(f"<h1>Down for maintenance</h1><p>Back soon, and {SCREEN}.</p>"),
    "error boundary": framed(f"<p>Something went wrong, and {SCREEN}.</p>"),
    "failed query": framed(f"<h1>Kettles</h1><p>No luck, and {SCREEN}.</p>", load_errors=(FAILED_QUERY,)),
    "noindex": html(f"<h1>One moment, and {SCREEN}</h1>", '<meta name="robots" content="noindex">'),
    "not HTML": Snapshot(200, None),
}
DEPLOYS = SCREENS | {"404": html("<h1>Not found</h1>", status=404), "redirect": redirect("/maintenance", 302)}


class TroubledShop:
    def __init__(self, size, rig):
        self.products = {n: Product(n, f"Kettle {n}") for n in range(1, size + 1)}
        self.deleted = set()
        self.rig = rig
        self.heal()
        self.renders = 0
        self.meanwhile = None
        """Awaited before and after a render reads the shop."""

    def heal(self):
        self.cached = None
        """The products that a lagging cache still gives to renders. The API never lags."""
        self.deploy = None
        self.screens = {}
        self.api_status = 200

    def truth(self, path):
        """The status and HTML that a crawler should get."""
        page = self._draw(path, self.products)
        return 404 if page is NOT_FOUND else 200, page.html

    def _draw(self, path, products):
        if path == "/":
            return HOME
        if (n := _number(path)) not in products or n in self.deleted:
            return NOT_FOUND
        text = f"<p>{f'Kettle number {n} boils water quietly. ' * 8}</p>"
        return framed(products[n].body() + text, products[n].head())

    async def render(self, router, address, device, **_):
        self.renders += 1
        await self._pause()
        fault = self.deploy or self.screens.get(_number(address.path))
        page = DEPLOYS[fault] if fault else self._draw(address.path, self.cached or self.products)
        await self._pause()
        return page

    async def ask(self, router, address, rule, call):
        self.rig.wait(0.01)
        seen, n = Observation(self.rig.store.now(), self.rig.store.now(), call.signature), _number(address.path)
        self.rig.wait(0.01)
        status = 404 if n in self.deleted or n not in self.products else self.api_status
        if status != 200:
            return replace(seen, error=f"it answered {status}", gone=status == 404)
        return replace(seen, values=values_in_reply(rule, json.dumps(self.products[n].reply()).encode()))

    def change(self, n, **changes):
        self.products[n] = dataclasses.replace(self.products[n], **changes)

    async def _pause(self):
        self.rig.wait(0.1)
        if self.meanwhile:
            await self.meanwhile()


def _number(path):
    return int(path.removeprefix(SITE).split("/")[2]) if path.startswith("/p/") else None
