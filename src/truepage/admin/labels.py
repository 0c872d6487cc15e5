"""Puts stored codes and numbers into plain words, for a reader who has never seen the settings."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime

ANSWERS = {
    "fresh": "a stored copy",
    "stale": "a stored copy that was outdated, in doubt or due for a new render",
    "verified": "a stored copy that a check had found right",
    "entity": "the stored copy of the product's current URL",
    "render": "a render made on the spot",
    "brief": "a recent render that is not kept as a page of its own",
    "raw": "the site's own stored HTML, not rendered",
    "negative": "the site's own stored 404",
    "origin": "the site's own reply, not prerendered",
}
SKIPPED = {
    "http-gone": "a recent render's “not found” page",
    "redirect": "a recent render's redirect",
    "noindex": "a recent render of the page, which says noindex",
    "canonical-mismatch": "a recent render of the page, which names another URL as canonical",
    "canonical-variant": "a recent render of the page, which names another spelling of its URL as canonical",
    "http-error": "a recent render's error page",
}
"""What a `brief` answer is, by the outcome of its render."""
NOT_BORROWED = {
    "no-prefix": "the URL names no product",
    "has-query": "the URL has a query, which may select something else",
    "has-target": "the URL is tracked as a page of its own",
    "no-sibling": "no other URL of the product is known",
    "moved": "the product has moved, and its new URL has no copy yet",
    "no-page": "no other URL of the product has a good copy",
    "stale": "the product's copy is due for a new render",
    "invalidated": "the product's copy is withheld by an invalidation",
    "ambiguous": "several of the product's URLs have a copy, and the right one is not known",
    "unconfirmed": "the product's URL has not been confirmed lately",
    "not-self-canonical": "the product's copy does not name its own URL as canonical",
    "error": "the product's copy could not be looked up",
    "would-serve": "answering with a product's copy is in a dry run",
}
"""Why a URL is not answered with the copy of its product's current URL."""
NO_RENDER = {
    "failed": "the render failed",
    "late": "the render took longer than a crawler waits",
    "paused": "rendering was paused",
    "no-renderer": "no renderer was running",
    "too-many-waiting": "too many crawlers were waiting",
    "throttled": "the site had asked truepage to slow down",
    "back-off": "the page's last render had failed",
    "discovery-limit": "the limit on URLs outside the sitemaps was reached",
    "gated": "the product already has a page under another URL",
    "store-unavailable": "the store was unavailable",
    "store-full": "the store was full",
}
RENDERS = {
    "stored": "stored",
    "doubtful": "stored in doubt, to be rendered again soon",
    "noindex": "not kept, as the page says noindex",
    "canonical-mismatch": "not kept, as the page names another URL as canonical",
    "canonical-variant": "not kept, as it is another encoding of a stored URL",
    "http-gone": "not kept, as the page is gone",
    "redirect": "not kept, as the page redirects",
    "not-html": "not kept, as it is not HTML",
    "superseded": "thrown away, as the page changed meanwhile",
    "lease-lost": "thrown away, as another node had taken over",
    "store-full": "thrown away, as the store was full",
    "http-error": "failed: the site answered with an error",
    "incomplete": "failed: the page did not finish drawing",
    "unconfirmed": "not kept yet, as it has lost much of the stored page",
    "incident": "not kept, as the site has an incident",
    "timeout": "failed: it took too long",
    "unreachable": "failed: the site could not be reached",
    "crash": "failed: the browser crashed",
    "too-large": "failed: the page is over 20 MB, or used over 1.5 GB of memory",
}
SOURCES = {
    "sweep": "a sweep",
    "canary": "the canary",
    "check": "a check before serving",
    "deploy-check": "the deploy check",
    "recheck": "a check after another page's render",
    "due-check": "a check before a render",
    "a lesson that was unlearned": "a lesson that was unlearned",
    "check-raw": "a check of the site's stored HTML",
    "render-check": "a check of a render",
    "negative-recheck": "a re-check of a stored 404",
    "negative-fetch": "a proxied request",
    "webhook": "the site's webhook",
    "webhook, for another spelling": "the site's webhook, called for another of the product's URLs,",
    "hook": "a check after a webhook",
    "sitemap": "a sitemap's new date",
    "audit": "an audit",
    "clear": "a cache clear",
    "overflow": "serves that were too many to trace",
    "probe": "a check",
    "render": "a render",
    "origin": "a proxied request",
    "operator": "an operator",
    "incident": "an incident, in which other pages showed the same screen,",
}
FACTS = {
    "product.offers": "price or stock",
    "claim": "price or stock",
    "product.name": "product name",
    "product.brand": "brand",
    "product.image": "image",
    "product.rating.value": "rating",
    "product.rating.count": "number of ratings",
    "canonical": "canonical URL",
    "metaDescription": "description",
    "h1": "heading",
    "product.rating": "rating",
    "404": "status",
    "signal": "status",
    "unknown": "content",
}
INPUT_KINDS = {
    "document": "Documents",
    "data": "Data requests",
    "asset": "Scripts and styles",
    "build": "Documents, to notice a deploy",
}
NOISE = {"volatile": "values that differ at every call", "quiet": "changes that don't show", "ticker": "a counter"}

_IN_AN_INPUT = re.compile(r"`(.*?)` in `(.*)`", re.DOTALL)
_UNQUOTED = ("one value", "another")
_VALUE_SHOWN = 240
_UNITS = ((86400, "day"), (3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"), (1e-6, "µs"))


def fact(label: str) -> str:
    """Returns the plain name of a fact, or of a field whose label is `slot:fact`."""
    name = label.rpartition(":")[2]
    return FACTS.get(name, name)


def listed(names: Iterable[str]) -> str:
    """Joins names as in a sentence: "price, name and image"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def while_failing(freshness: str | None) -> str:
    """Says what crawlers get of a page whose render fails, by its rendered copy's freshness."""
    if freshness in ("fresh", "stale", "verified", "outdated"):
        return "Its last good copy is still served."
    why = {
        None: "It has no good copy",
        "wrong": "Its last copy is known to be wrong",
        "too-old": "Its last copy is too old",
    }
    return f"{why.get(freshness, 'Its last copy is withheld')}, so crawlers get no prerendered page."


def is_in_an_input(place: str) -> bool:
    """Tells a place such as "`cents` in `GET /api/items/3`" from a path of a rule."""
    return bool(_IN_AN_INPUT.fullmatch(place))


def input_change(place: str, old: str, new: str) -> str:
    """Writes a change as "`cents` went from 1999 to 1399 in `GET /api/items/3`"."""
    found = _IN_AN_INPUT.fullmatch(place)
    assert found
    name, request = found.groups()
    if (old, new) != _UNQUOTED:
        return f"`{name}` went from {value(old)} to {value(new)} in `{request}`"
    if name == "assets":
        return "The document names other scripts or styles"
    if name in ("bytes", "validator"):
        return f"The content of `{request}` changed"
    return f"`{name}` changed in `{request}`"


def value(stated: object) -> str:
    """Formats a value from a page or an API. Offers are written as one would say them."""
    if stated is None:
        return "nothing"
    if isinstance(stated, list | tuple) and stated and all(isinstance(one, dict | list) for one in stated):
        return _cut("; ".join(map(item, stated)))
    return _cut(_plain(stated))


def item(stated: object) -> str:
    """Formats one item of a list, such as an offer."""
    parts = stated.values() if isinstance(stated, dict) else stated if isinstance(stated, list) else [stated]
    return _cut(" ".join(_plain(part) for part in parts if part is not None))


def _cut(text: str) -> str:
    return text if len(text) <= _VALUE_SHOWN else f"{text[:_VALUE_SHOWN]}…"


def _plain(stated: object) -> str:
    return stated if isinstance(stated, str) else json.dumps(stated, ensure_ascii=False)


def number(amount: float) -> str:
    return f"{amount:,.0f}"


def compact(amount: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if amount >= size:
            return f"{amount / size:.3g}{suffix}"
    return f"{amount:g}"


def counted(amount: float, noun: str, many: str | None = None) -> str:
    return f"{number(amount)} {noun if round(amount) == 1 else many or noun + 's'}"


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    # Nearly all must not read as all, nor nearly none as none.
    return f"{min(max(share, 0.001), 0.999):.1%}" if 0 < share < 1 else f"{share:.0%}"


def duration(seconds: float | None) -> str:
    if not seconds:
        return "–" if seconds is None else "0 s"
    size, unit = next((entry for entry in _UNITS if seconds >= entry[0]), _UNITS[-1])
    amount = f"{seconds / size:.1f}".removesuffix(".0") if seconds < 10 * size else f"{seconds / size:.0f}"
    return f"{amount} {unit}{'s' if unit == 'day' and amount != '1' else ''}"


def moment(seconds: float) -> str:
    at = datetime.fromtimestamp(seconds, UTC)
    return f"{at.day} {at:%b %H:%M:%S} UTC"
