"""Fills the store, and shows what a crawler gets with and without truepage."""

import asyncio
import time
from collections.abc import Callable, Iterable

from truepage.demo.catalogue import MISSING_PRODUCT
from truepage.demo.stage import POLL, CrawledPage, Stage
from truepage.errors import UserError


async def introduce(stage: Stage) -> None:
    stage.terminal.heading("A shop drawn by JavaScript, with truepage in front of it")
    stage.terminal.say(f"The shop   {stage.shop.url}")
    stage.terminal.say(f"truepage   {stage.crawler_url}")
    stage.terminal.say("truepage has no rule for this shop, and is never told of a change.")
    stage.terminal.say("It checks a page by repeating the requests that the page made.")


async def render_the_sitemap(stage: Stage) -> None:
    stage.terminal.heading("Rendering the shop's sitemap in Chromium")
    began, devices = time.monotonic(), stage.settings.devices
    walk = await stage.read_sitemap()
    if walk["errors"]:
        raise UserError(f"cannot read the shop's sitemap: {walk['errors'][0]}")
    wanted = walk["urls"] * len(devices)
    with stage.terminal.progress(wanted) as show:
        copies = 0
        while copies < wanted:
            await asyncio.sleep(POLL)
            now = await stage.admin("GET", "overview")
            show(copies := now["copies"])
            if problem := next((node["problem"] for node in now["nodes"] if node["problem"]), None):
                raise UserError(f"the service cannot render: {problem}")
            if copies < wanted and not (now["queue"]["due"] or now["queue"]["leased"]):
                raise UserError(f"only {copies} of the shop's {wanted} renders succeeded; the log above says why")
    seconds = time.monotonic() - began
    stage.terminal.say(f"{walk['urls']} pages, for {' and '.join(devices)}: {copies} copies in {seconds:.1f} s")


async def compare_a_product_page(stage: Stage) -> None:
    stage.terminal.heading(f"What a crawler gets for {stage.featured.path}")
    await _compare(stage, stage.featured.path, _ROWS)


async def compare_a_missing_page(stage: Stage) -> None:
    stage.terminal.heading("And for a product that doesn't exist, rendered while the crawler waits")
    await _compare(stage, MISSING_PRODUCT, ("Status", "Heading", "Cache-Status", "Time"))


async def _compare(stage: Stage, path: str, rows: Iterable[str]) -> None:
    plain, served = await stage.crawl(path, direct=True), await stage.crawl(path)
    stage.terminal.comparison((name, _ROWS[name](plain), _ROWS[name](served)) for name in rows)


def _offers(seen: CrawledPage) -> str | None:
    offers = seen.record.product and seen.record.product.offers
    if not offers:
        return None
    width = max(len(offer.sku or "") for offer in offers)
    return "\n".join(
        f"{offer.sku or '':{width}}  {offer.price} {offer.currency}  {offer.availability}" for offer in offers
    )


_ROWS: dict[str, Callable[[CrawledPage], str | None]] = {
    "Status": lambda seen: str(seen.status),
    "Title": lambda seen: seen.record.title,
    "Heading": lambda seen: seen.record.h1,
    "Offers": _offers,
    "Canonical": lambda seen: seen.canonical_path,
    "Text": lambda seen: f"{seen.text_length:,} characters" if seen.text_length else None,
    "Links": lambda seen: str(seen.links) if seen.links else None,
    "Cache-Status": lambda seen: seen.cache_status or "",
    "Time": lambda seen: f"{seen.seconds * 1000:,.1f} ms",
}
