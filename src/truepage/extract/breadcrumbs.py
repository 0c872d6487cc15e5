"""Reads the names on a page's breadcrumb trail."""

import re

from truepage.extract.items import Item, first
from truepage.extract.record import MAX_CRUMBS, whole

_POSITION = re.compile(r"\d{1,9}(?:\.0+)?")


def read(items: list[Item]) -> tuple[str, ...] | None:
    """Returns the first trail, unless one of its crumbs has no name, since the others would then shift."""
    trails = (_crumbs(item) for item in items if "breadcrumblist" in item.types)
    crumbs: list[Item] = next(filter(None, trails), [])
    names = [crumb.text("name") or first(page.text("name") for page in crumb.items("item")) for crumb in crumbs]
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
