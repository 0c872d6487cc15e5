"""A shop of any size, whose products differ only in their number, so that one can stand as the model for all."""

import json
import random
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from benchmarks.workloads import products
from truepage.checking.inputs.parts import DataRequest
from truepage.checking.inputs.requests import Fetched

MODEL = 314_000_000
"""The first product's number: long enough to be found in a stored row without being mistaken for anything else."""

ENTITIES = {
    "ingress": {
        "routes": [
            {
                "label": "product",
                "pathPattern": "^/product/",
                "entityPrefix": "^/product/prd-[^/]+/",
                "entityServe": True,
            }
        ],
        "entityGate": {"dryRun": False},
        "entityServe": {"dryRun": False},
    },
    "entities": {"adopt": {"dryRun": False}},
}
"""Settings with every step of entities armed."""

PAGE_CHECK = {
    "fields": [
        {"slot": "title", "fact": "product.name", "compare": "text"},
        {"slot": "url", "fact": "canonical", "compare": "path"},
        {"slot": "variants", "fact": "product.offers", "compare": "skus"},
    ],
    "ignoreChanges": ["stock"],
}

SHELL = (
    '<!doctype html><html lang="en"><head><meta charset="utf-8"><script defer src="/app.3f9a1c7e.js"></script></head>'
    '<body><div id="root"></div></body></html>'
)
"""The document that the site sends for every product."""
MENU_PATH = "/api/menu"
MENU = ("Kettles", "Toasters")

_SLUG, _OTHER_SLUG = "kettle", "an-older-name"
_PRICE = "24.50"


@dataclass(frozen=True)
class Catalogue:
    site: str
    count: int
    full_pages: bool
    """Pages of about 30 KB gzipped. Otherwise a few hundred bytes, so that millions fit on a disk."""

    @property
    def numbers(self) -> range:
        return range(MODEL, MODEL + self.count)

    def sample(self, most: int) -> list[int]:
        return random.sample(self.numbers, min(most, self.count))

    def url(self, number: int, *, canonical: bool = True) -> str:
        return f"{self.site}/product/prd-{number}/{_SLUG if canonical else _OTHER_SLUG}"

    def urls(self, numbers: Iterable[int], *, canonical: bool = True) -> list[str]:
        return [self.url(number, canonical=canonical) for number in numbers]

    def page(self, number: int) -> str:
        return str(number).join(self._page_around_its_number)

    def fetched(self, number: int) -> tuple[Fetched, ...]:
        """What the page's render fetched: its own document, and the menu that every page shares."""
        return (
            Fetched("document", DataRequest("GET", self.url(number), {}), reply=SHELL),
            Fetched("data", DataRequest("GET", self.site + MENU_PATH, {}), reply=menu_reply(MENU)),
        )

    @cached_property
    def _page_around_its_number(self) -> list[str]:
        name = f"Kettle {MODEL}"
        offer = {"@type": "Offer", "sku": f"SKU-{MODEL}", "price": _PRICE, "priceCurrency": "USD"}
        data = {"@context": "https://schema.org", "@type": "Product", "name": name}
        data["offers"] = offer | {"availability": "InStock"}
        return (
            f'<!doctype html><html><head><title>{name}</title><link rel="canonical" href="{self.url(MODEL)}">'
            f'<script type="application/ld+json">{json.dumps(data)}</script></head>'
            f"<body><nav>{' '.join(MENU)}</nav><h1>{name}</h1>{_prose() if self.full_pages else ''}</body></html>"
        ).split(str(MODEL))


def menu_reply(titles: Iterable[str]) -> str:
    return json.dumps({"items": [{"id": number, "title": title} for number, title in enumerate(titles)]})


def api_reply(number: object) -> str:
    variant = {"sku": f"SKU-{number}", "availability": "InStock", "price": _PRICE}
    url = f"/product/prd-{number}/{_SLUG}"
    return json.dumps({"title": f"Kettle {number}", "url": url, "variants": [variant], "stockCount": 31})


def probe_rule(site: str) -> dict[str, Any]:
    return {
        "label": "product",
        "pathPattern": "^/product/prd-([^/]+)",
        "request": {"urlTemplate": f"{site}/api/products/$1"},
        "extract": {
            "title": "title",
            "url": "url",
            "variants": "variants[*].{sku,availability,price}",
            "stock": "stockCount",
        },
        "pageCheck": PAGE_CHECK,
    }


def _prose() -> str:
    product = products.product(0, related=120, reviews=222)
    related = (
        f'<li><a href="/product/{other["id"]}">{other["name"]}</a> ${other["price"]:.2f}</li>'
        for other in product["related"]
    )
    reviews = (f"<article><h3>{said['author']}</h3><p>{said['text']}</p></article>" for said in product["reviews"])
    return f"<p>{product['description']}</p><ul>{''.join(related)}</ul>{''.join(reviews)}"
