"""A shop whose truth a test can change: as an endpoint's reply, as a render, or as a real site."""

import json
import re
from dataclasses import dataclass, field

from support.rig import SITE, html
from support.site import Reply, Site, data
from truepage.config.reading import merged


@dataclass
class Product:
    id: int
    title: str = "Kettle"
    slug: str = "kettle"
    price: float = 10
    blurb: str = "Boils water"
    """Shown on the page, but in no fact."""
    stock: int = 5
    """Not shown."""
    sizes: dict = field(default_factory=lambda: {"large": 500})

    @property
    def path(self):
        return f"/p/{self.id}/{self.slug}"

    @property
    def offers(self):
        return {"small": self.price, **self.sizes}

    def reply(self):
        variants = [{"sku": sku, "inStock": True, "price": price} for sku, price in self.offers.items()]
        return {"title": self.title, "url": self.path, "variants": variants, "blurb": self.blurb, "stock": self.stock}

    def head(self):
        offers = [{"sku": sku, "price": str(price), "availability": "InStock"} for sku, price in self.offers.items()]
        product = json.dumps({"@type": "Product", "name": self.title, "offers": offers})
        return f'<link rel="canonical" href="{self.path}"><script type="application/ld+json">{product}</script>'

    def body(self):
        return f"<h1>{self.title}</h1><p>Costs {self.price}.</p><p>{self.blurb}</p>"

    def document(self):
        draw = f"fetch('/draw/{self.id}').then(r => r.json()).then(body => app.innerHTML = body)"
        return f"<!doctype html><head>{self.head()}</head><div id=app></div><script>{draw}</script>"

    def rendered(self):
        return html(self.body(), self.head())


FIELDS = [
    {"slot": "title", "fact": "product.name", "compare": "text"},
    {"slot": "url", "fact": "canonical", "compare": "path"},
    {"slot": "variants", "fact": "product.offers", "compare": "skus"},
]
WRONG_FIELD = {"slot": "blurb", "fact": "h1", "compare": "text"}


def rule(site=SITE, fields=FIELDS, **changes):
    return {
        "label": "pdp",
        "pathPattern": r"^/p/(\d+)/",
        "request": {"urlTemplate": f"{site}/api/$1"},
        "extract": {name: name for name in ("title", "url", "blurb", "stock")}
        | {"variants": "variants[*].{sku,inStock,price}"},
        "pageCheck": {"fields": fields, "ignoreChanges": ["stock"]},
    } | changes


class Shop(Site):
    """Its head is written by the server and its body by script. Each request for `/draw/` is one render."""

    def __init__(self, size=3):
        self.products = {n: Product(n, f"Kettle {n}") for n in range(1, size + 1)}
        super().__init__()

    @property
    def renders(self):
        return len(self.asked("/draw/"))

    def find(self, path):
        if path in self.files:
            return self.files[path]
        if path == "/sitemap.txt":
            return Reply("\n".join(self.url + product.path for product in self.products.values()))
        found = re.match(r"/(p|api|draw)/(\d+)", path)
        if not (product := found and self.products.get(int(found[2]))):
            return super().find(path)
        if found[1] == "p":
            return Reply(product.document())
        return data(product.reply() if found[1] == "api" else product.body())


def armed(route=None, **settings):
    """Settings with every step of entities armed."""
    product = {"label": "product", "pathPattern": "^/p/", "onMiss": "origin", "entityServe": True}
    product |= {"entityPrefix": "^/p/[^/]+/"} | (route or {})
    ingress = {"routes": [product], "entityGate": {"dryRun": False}, "entityServe": {"dryRun": False}}
    return merged({"ingress": ingress, "entities": {"adopt": {"dryRun": False}}}, settings)
