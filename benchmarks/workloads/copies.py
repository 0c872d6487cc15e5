"""Filling a store with copies by the real path, with made-up snapshots in place of a browser's."""

import asyncio
import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from benchmarks.harness.failure import check
from benchmarks.workloads import products
from truepage.config.reading import merged
from truepage.config.settings import Settings
from truepage.core.rendered import Snapshot
from truepage.core.routes import Router
from truepage.observe import filings, renders
from truepage.store import queue
from truepage.store.session import BATCH
from truepage.store.store import Store

_UNPACED = {"render": {"maxPerSecond": 1e6}}


def product_urls(site: str, count: int) -> list[str]:
    return [f"{site}/product/{number}" for number in range(count)]


def product_page(url: str) -> str:
    """About 30 KB gzipped, and different for every URL."""
    product = products.product(int(url.rpartition("/")[2]), related=120, reviews=222)
    offer = {"@type": "Offer", "price": product["price"], "priceCurrency": "USD", "availability": "InStock"}
    data = {"@context": "https://schema.org", "@type": "Product", "name": product["name"], "offers": offer}
    related = (
        f'<li><a href="/product/{other["id"]}">{other["name"]}</a> ${other["price"]:.2f}</li>'
        for other in product["related"]
    )
    reviews = (f"<article><h3>{said['author']}</h3><p>{said['text']}</p></article>" for said in product["reviews"])
    return (
        f'<!doctype html><html><head><title>{product["name"]}</title><link rel="canonical" href="{url}">'
        f'<script type="application/ld+json">{json.dumps(data)}</script></head><body><h1>{product["name"]}</h1>'
        f"<p>{product['description']}</p><ul>{''.join(related)}</ul>{''.join(reviews)}</body></html>"
    )


async def fill(settings: dict[str, Any], urls: Sequence[str], page: Callable[[str], str] = product_page) -> None:
    """Gives each URL a fresh copy for each device, in the store that `settings` name."""
    router = Router(Settings.model_validate(merged(settings, _UNPACED)))
    async with Store.open(settings["store"]) as store:
        for start in range(0, len(urls), BATCH):
            addresses = [router.locate(url) for url in urls[start : start + BATCH]]
            await store.write(partial(filings.revalidate, router=router, addresses=addresses))
        for _ in range(len(urls) * len(router.settings.devices)):
            job = await _next_job(store, router)
            prepared = renders.prepare(Snapshot(200, page(job.address.key)), job, router)
            await store.write(partial(renders.land, router=router, job=job, prepared=prepared))
        stored = (await store.read(queue.counts)).copies
    check(stored == len(urls) * len(router.settings.devices), f"filling {len(urls)} URLs stored {stored} copies")


async def _next_job(store: Store, router: Router) -> queue.Job:
    claim = partial(queue.claim, router=router, node="filler")
    while isinstance(claimed := await store.write(claim), queue.Idle):
        await asyncio.sleep(0.001)
    return claimed
