"""The same request, to the shop and to truepage."""

from collections.abc import Callable, Iterable

from truepage.demo.catalogue import MISSING_PRODUCT
from truepage.demo.crawler import Seen
from truepage.demo.stage import Stage


async def compare_a_product_page(stage: Stage) -> None:
    stage.terminal.heading(f"What a crawler gets for {stage.featured.path}")
    await _compare(stage, stage.featured.path, _ROWS)


async def compare_a_missing_page(stage: Stage) -> None:
    stage.terminal.heading("And for a product that doesn't exist, rendered while the crawler waits")
    await _compare(stage, MISSING_PRODUCT, ("Status", "Heading", "Cache-Status", "Time"))


async def _compare(stage: Stage, path: str, rows: Iterable[str]) -> None:
    plain, served = await stage.crawl_shop(path), await stage.crawl_truepage(path)
    stage.terminal.comparison(
        "Without truepage", "With truepage", ((name, _ROWS[name](plain), _ROWS[name](served)) for name in rows)
    )


def _offers(seen: Seen) -> str | None:
    offers = seen.record.product and seen.record.product.offers
    if not offers:
        return None
    width = max(len(offer.sku or "") for offer in offers)
    return "\n".join(
        f"{offer.sku or '':{width}}  {offer.price} {offer.currency}  {offer.availability}" for offer in offers
    )


_ROWS: dict[str, Callable[[Seen], str | None]] = {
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
