"""Records how one walk of a sitemap went, and decides from the last one whether its pages are new or too few."""

import msgspec

from truepage.model import urls
from truepage.model.routes import Router

_SUSPICIOUS_LOSS = 20
_LASTING_FAILURES = 3


class Walk(msgspec.Struct, rename="camel"):
    url: str
    began_at: float
    ended_at: float | None = None
    files: int = 0
    failed_files: int = 0
    empty_files: int = 0
    urls: int = 0
    new: int = 0
    skipped: int = 0
    unlisted: int = 0
    errors: list[str] = []
    skipped_example: str | None = None
    expected: int = 0
    """The number of URLs in the last walk whose result was accepted."""
    expected_empty_files: int = 0
    shrunk_at: float | None = None
    """When the sitemap began to list far fewer than that."""
    warning: str | None = None
    was_read_before: bool = False
    """An earlier walk has listed the site's pages, so any other that this one lists is new."""
    read_under: str = ""
    """A digest of the settings that decide which URLs are skipped."""


def scope_of(router: Router) -> str:
    routes = [(route.site, route.path_pattern.pattern, route.mode) for route in router.settings.ingress.routes]
    return urls.digest(repr((router.settings.sites, routes)))[:16]


def carry_over(walk: Walk, before: Walk, failures: int) -> None:
    """Tells a new walk what to expect. `failures` is how many walks in a row have failed."""
    is_all_there_is = not before.failed_files or failures >= _LASTING_FAILURES
    walk.was_read_before = before.was_read_before or (before.urls > 0 and is_all_there_is)
    if before.skipped and before.read_under != walk.read_under:
        # The URLs that it skipped may be taken now, and they are not new on their site.
        walk.was_read_before = False
    walk.expected, walk.shrunk_at = before.expected or before.urls, before.shrunk_at
    walk.expected_empty_files = before.expected_empty_files


def accept_count(walk: Walk, wait: float) -> bool:
    """A sitemap that is being generated may be short, so a large loss is accepted only if it lasts for `wait`."""
    lost = walk.expected - walk.urls
    emptied = lost > 0 and walk.empty_files > walk.expected_empty_files
    if emptied or (lost > walk.urls and (lost >= _SUSPICIOUS_LOSS or not walk.urls)):
        walk.shrunk_at = walk.shrunk_at or walk.began_at
        walk.warning = f"it lists {walk.urls:,} URLs, where it listed {walk.expected:,}; "
        if walk.began_at < walk.shrunk_at + wait:
            walk.warning += "the rest stay listed until a later walk finds the same"
            return False
        walk.warning += "the rest are no longer listed"
    walk.expected, walk.expected_empty_files, walk.shrunk_at = walk.urls, walk.empty_files, None
    return True
