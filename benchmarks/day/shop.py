"""The origin, which is also the truth: what each page and each reply of the API says at this moment."""

import asyncio
import itertools
import json
import random
from collections import Counter, defaultdict
from typing import Any

from benchmarks.day import clock
from benchmarks.day.workload import Aspect, Workload
from benchmarks.workloads.day_plan import CARDS_A_PAGE, RECOMMENDED, STOCK_SHOWN_BELOW, TICKS_A_DAY

SITE, API = "https://shop.example", "https://api.shop.example"

_MENU = ("Kettles", "Toasters", "Blenders", "Offers")
_LETTERS = str.maketrans("0123456789", "aeiolmnrst")
_ABOUT = "We have sold kettles, pots and cups from the same shop by the river for a very long time."
_BUILD = "<!--build-->"


def page_at(path: str) -> int | None:
    """Reads a page's number from its path. The site answers under any slug."""
    kind, _, number = path.split("/")[2].partition("-") if path.count("/") == 3 else ("", "", "")
    return int(number) if kind in ("prd", "cat") and number.isdigit() else None


def without_build(html: str) -> str:
    return html.partition(_BUILD)[0]


class Shop:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._steps: Counter[tuple[int, Aspect]] = Counter()
        self._request_ids = itertools.count(10**9)
        chance, products = random.Random(workload.seed), range(workload.products)
        self._listed = [chance.sample(products, RECOMMENDED) for _ in products]
        self._listed += [list(products[first : first + CARDS_A_PAGE]) for first in products[::CARDS_A_PAGE]]
        self.visible_changes = 0

    async def trade(self, midnight: float) -> None:
        """Makes the day's changes, and counts the pages that each instant's changes alter."""
        listers = defaultdict(list)
        for page, products in enumerate(self._listed):
            for product in products:
                listers[product].append(page)
        for at, together in itertools.groupby(self._workload.changes(), key=lambda change: change.at):
            await asyncio.sleep(midnight + at - clock.now())
            changes = list(together)
            pages = {page for change in changes for page in (change.product, *listers[change.product])}
            before = {
                one: self.html(one) for one in (range(len(self._listed)) if changes[0].aspect == "build" else pages)
            }
            for _, product, aspect, step in changes:
                self._steps[product, aspect] += step
            self.visible_changes += sum(html != self.html(page) for page, html in before.items())

    def path(self, page: int, slug: str | None = None) -> str:
        if page >= self._workload.products:
            return f"/category/cat-{page}/{slug or 'kettles'}"
        return f"/product/prd-{page}/{slug or 'kettle' + '-new' * self._steps[page, 'slug']}"

    def document(self) -> str:
        script = f"/app.3f9a1c7{self._steps[0, 'build']}.js"
        return f'<!doctype html><html><head><script src="{script}"></script></head><body><div></div></body></html>'

    def requests_of(self, page: int) -> list[str]:
        if page >= self._workload.products:
            return [f"{API}/menu", f"{API}/categories/{page}"]
        return [f"{API}/menu", *(f"{API}/products/{page}{part}" for part in ("", "/reviews", "/recommended"))]

    def reply(self, url: str) -> str:
        """Every reply has a request id and the time in it."""
        data: dict[str, Any]
        match url.removeprefix(API).split("/")[1:]:
            case ["menu"]:
                data = {"menu": _MENU}
            case ["products", number]:
                data = {"product": self._product(int(number))}
            case ["products", number, "reviews"]:
                data = {"reviews": self._reviews(int(number))}
            case [_, number, *_]:
                data = {"products": [self._card(product) for product in self._listed[int(number)]]}
        return json.dumps(data | {"meta": {"requestId": f"r{next(self._request_ids):x}", "time": clock.now()}})

    def html(self, page: int) -> str:
        """The page as it is rendered, for either device and under any spelling."""
        cards = "".join(
            f'<li><a href="{card["url"]}">{card["title"]}</a> ${card["price"]:.2f}</li>'
            for card in map(self._card, self._listed[page])
        )
        is_a_product = page < self._workload.products
        head, main = self._about_product(page) if is_a_product else ("", f"<h1>Kettles, shelf {_word(page)}</h1>")
        return (
            f'<!doctype html><html><head><link rel="canonical" href="{SITE}{self.path(page)}">{head}</head>'
            f"<body><nav>{' '.join(_MENU)}</nav><main>{main}<ul>{cards}</ul></main>"
            f"<footer>{_ABOUT}{_BUILD} Look {_word(self._steps[0, 'build'])}</footer></body></html>"
        )

    def _about_product(self, number: int) -> tuple[str, str]:
        product = self._product(number)
        [variant], stock = product["variants"], product["stockCount"]
        price, availability = variant["price"]["current"], variant["availability"]
        offer = {"@type": "Offer", "sku": variant["sku"], "price": price, "availability": availability}
        data = {"@context": "https://schema.org", "@type": "Product", "name": product["title"], "offers": offer}
        left = "Sold out" if not stock else f"Only {stock} left" if stock < STOCK_SHOWN_BELOW else "In stock"
        reviews = "".join(f"<p>{review['text']}</p>" for review in self._reviews(number))
        return (
            f'<script type="application/ld+json">{json.dumps(data)}</script>',
            f"<h1>{product['title']}</h1><p>${price:.2f}</p><p>{left}</p>{reviews}",
        )

    def _card(self, number: int) -> dict[str, Any]:
        price = 10.5 + number % 90 + self._steps[number, "price"] / 4
        return {"id": number, "title": f"Kettle {_word(number)}", "url": self.path(number), "price": price}

    def _product(self, number: int) -> dict[str, Any]:
        card, stock = self._card(number), self._stock(number)
        availability = "InStock" if stock else "OutOfStock"
        variant = {"sku": f"k-{_word(number)}", "availability": availability, "price": {"current": card.pop("price")}}
        return card | {"stockCount": stock, "variants": [variant]}

    def _stock(self, number: int) -> int:
        if self._steps[number, "sold-out"]:
            return 0
        if self._steps[number, "low-stock"]:
            return 1 + number % (STOCK_SHOWN_BELOW - 1)
        ticks = int(clock.now() / self._workload.length * TICKS_A_DAY + number / 7)
        return STOCK_SHOWN_BELOW + (37 * number - ticks) % 1000

    def _reviews(self, number: int) -> list[dict[str, Any]]:
        return [{"id": f"{number}-{n}", "text": f"My {_word(number + n)} likes it, and it boils."} for n in range(2)]


def _word(number: int) -> str:
    return str(number).translate(_LETTERS).title()
