"""One product three ways: what the shop says, what a crawler gets now, and what has happened."""

from datetime import datetime
from typing import Any

from truepage.demo.catalogue import Product
from truepage.demo.settings import CHECK_SECONDS, SWEEP_SECONDS
from truepage.demo.stage import Stage

Json = dict[str, Any]

_FORMER_PATHS = 3
_EVENTS = 14
_ASKERS = {"sweep": "A sweep", "check": "A crawler's check", "canary": "The canary", "render-check": "A render's check"}


async def view_of(stage: Stage, product: Product) -> Json:
    """Each view is a real crawler request, which can itself set off a check."""
    seen = await stage.crawl_truepage(product.path)
    events: list[Json] = [{"at": at, "who": "shop", "words": words} for at, words in product.changes]
    for path in dict.fromkeys([product.path, *list(product.former_paths)[-_FORMER_PATHS:]]):
        for event in (await stage.explain(path))["events"]:
            if words := _in_words(event):
                at = datetime.fromisoformat(event["at"]).timestamp()
                events.append({"at": at, "who": event["kind"], "words": words, "path": path})
    return {
        "shop": {"name": product.title, "price": f"${product.price:.2f}", "canonical": product.path},
        "stockCount": product.stock_count,
        "crawler": {"name": seen.record.h1, "price": seen.price, "canonical": seen.canonical_path},
        "detail": seen.detail,
        "checkSeconds": CHECK_SECONDS,
        "sweepSeconds": SWEEP_SECONDS,
        "events": sorted(events, key=lambda event: event["at"], reverse=True)[:_EVENTS],
    }


def _in_words(event: Json) -> str | None:
    by = event.get("by", "")
    asker = _ASKERS.get(by, by.capitalize())
    match event["kind"], event.get("outcome"):
        case "trigger", _:
            return f"{asker} found the page wrong, and it was withheld"
        case "render", "stored" | "doubtful":
            return f"Rendered for {event['device']}"
        case "render", "canonical-mismatch":
            return f"The {event['device']} render names another URL, whose copy now answers for this one"
        case "render", outcome:
            return f"The {event['device']} render was not kept ({outcome})"
        case "moved", _:
            return "The product was seen at a new URL"
        case "adopted", _:
            return "The new URL was queued, ahead of any sitemap"
        case "caught-up", _:
            return f"{asker} saw a change that the page already shows"
    return None
