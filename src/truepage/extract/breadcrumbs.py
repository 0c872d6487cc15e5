"""The names on the page's breadcrumb trail."""

import re

from truepage.extract.items import Item
from truepage.extract.record import MAX_CRUMBS, whole

_POSITION = re.compile(r"\d{1,9}(?:\.0+)?")


def read(items: list[Item]) -> tuple[str, ...] | None:
    """The first trail. One with a nameless crumb is no claim, since the others would shift."""
    trails = (_crumbs(item) for item in items if "breadcrumblist" in item.types)
    names = [_name(crumb) for crumb in next(filter(None, trails), [])]
    # The vocabulary before schema.org had no list, only an item for each crumb.
    names = names or [item.text("title", "name") for item in items if "breadcrumb" in item.types]
    # A home crumb is often an icon, and trails are compared by their tails.
    if names and not names[0]:
        del names[0]
    kept = tuple(filter(None, map(whole, names)))
    return kept if 0 < len(kept) == len(names) <= MAX_CRUMBS else None


def _crumbs(trail: Item) -> list[Item]:
    crumbs = list(trail.items("itemlistelement"))
    positions = {crumb: crumb.text("position") or "" for crumb in crumbs}
    if all(map(_POSITION.fullmatch, positions.values())):
        crumbs.sort(key=lambda crumb: float(positions[crumb]))
    return crumbs


def _name(crumb: Item) -> str | None:
    return crumb.text("name") or next(filter(None, (page.text("name") for page in crumb.items("item"))), None)
