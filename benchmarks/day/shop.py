"""The origin, which is also the truth: what each product's page and API reply say at this moment."""

from collections import Counter

import msgspec

from benchmarks.day.clock import Clock
from benchmarks.day.workload import Aspect, Change
from truepage.checking.rules.observation import Observation, ProbeResult
from truepage.checking.rules.probe import call_for, values_in_reply
from truepage.model.routes import Address, Router

SITE = "https://shop.example"

_STOCK_TICKS_EVERY = 600


def product_at(address: Address) -> int:
    return int(address.path.split("/")[2].removeprefix("prd-"))


class Shop:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._steps: Counter[tuple[int, Aspect]] = Counter()
        self.calls = 0

    async def trade(self, changes: list[Change]) -> None:
        for at, product, aspect, step in changes:
            await self._clock.until(at)
            self._steps[product, aspect] += step

    def path(self, product: int, slug: str | None = None) -> str:
        slug = slug or f"kettle-{self._steps[product, 'slug']}"
        return f"/product/prd-{product}/{slug}"

    def page(self, product: int) -> str:
        """As rendered, under any spelling. It doesn't show the stock counter."""
        price, availability = self._offer(product)
        offer = {"@type": "Offer", "sku": f"{product}-a", "price": price, "availability": availability}
        data = {"@context": "https://schema.org", "@type": "Product", "name": f"Kettle {product}", "offers": offer}
        return (
            f'<!doctype html><html><head><link rel="canonical" href="{SITE}{self.path(product)}">'
            f'<script type="application/ld+json">{msgspec.json.encode(data).decode()}</script></head>'
            f"<body><h1>Kettle {product}</h1><p>{price}, {availability}</p></body></html>"
        )

    def ask(self, router: Router, address: Address) -> ProbeResult:
        """One call of the API. It takes no time, so that taking a call and judging it can be one transaction."""
        self.calls += 1
        product, rule, now = product_at(address), router.rule_for(address), self._clock.now
        price, availability = self._offer(product)
        reply = {
            "title": f"Kettle {product}",
            "url": self.path(product),
            "stockCount": int(now + product) // _STOCK_TICKS_EVERY % 1000,
            "variants": [{"sku": f"{product}-a", "availability": availability, "price": {"current": price}}],
        }
        values = values_in_reply(rule, msgspec.json.encode({"product": reply}))
        signature = call_for(rule, address).signature
        return ProbeResult(address, rule, Observation(now, now, signature, values))

    def _offer(self, product: int) -> tuple[float, str]:
        price = 10.5 + product % 90 + self._steps[product, "price"]
        return price, "OutOfStock" if self._steps[product, "availability"] % 2 else "InStock"
