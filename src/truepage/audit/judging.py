"""Decides which checks a page fails, from its own facts and from what is known of the other pages."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from truepage.audit.facts import LONGEST_DETAIL, Notes, link_to
from truepage.model import urls

MOST_REDIRECTS = 10
"""Googlebot follows no more than this."""
_MOST_NAMED = 3
_LISTED = {"http-gone": "listed-gone", "redirect": "listed-redirect", "noindex": "listed-noindex"}


class DeadEnd(NamedTuple):
    """A URL that is gone, or that redirects and so may lead to one that is."""

    key: str
    is_gone: bool
    destination: str

    @property
    def next_link(self) -> str | None:
        return link_to(urls.digest(self.destination)) if self.destination and not self.is_gone else None


class Twin(NamedTuple):
    """Another page with the same title or description."""

    key: str
    text: str


class AuditedPage(NamedTuple):
    listed: bool
    skipped_as: str | None
    notes: Notes
    twins: Mapping[str, Twin]
    """They are keyed by the check's name."""
    broken_links: Sequence[str]
    dead_sheets: Sequence[str]


def broken_among(dead_ends: Mapping[str, DeadEnd]) -> dict[str, str]:
    """Returns the key of each link that ends at a page which is gone, or that never ends."""

    def is_broken(end: DeadEnd | None) -> bool:
        for _ in range(MOST_REDIRECTS + 1):
            if end is None or end.is_gone:
                return end is not None
            end = dead_ends.get(end.next_link or "")
        return True

    return {link: end.key for link, end in dead_ends.items() if is_broken(end)}


def faults_of(page: AuditedPage) -> dict[str, str]:
    """Returns a detail, which may be empty, for each check that the page fails."""
    faults = dict(page.notes.faults)
    for name, twin in page.twins.items():
        faults[name] = f"“{twin.text[:120]}” is also on {twin.key}" if twin.text else f"the same as on {twin.key}"
    if page.broken_links:
        faults["broken-link"] = f"links to {_some(page.broken_links)}"
    if page.dead_sheets:
        faults["dead-style-sheet"] = _some(page.dead_sheets)
    destination = page.notes.destination[:LONGEST_DETAIL]
    if page.listed and page.skipped_as in _LISTED:
        faults[_LISTED[page.skipped_as]] = destination and f"to {destination}"
    elif page.listed and destination and not page.skipped_as:
        faults["listed-not-canonical"] = f"it names {destination}"
    return faults


def _some(names: Iterable[str]) -> str:
    listed = sorted(set(names))
    more = f" and {len(listed) - _MOST_NAMED:,} more" if len(listed) > _MOST_NAMED else ""
    return ", ".join(name[:LONGEST_DETAIL] for name in listed[:_MOST_NAMED]) + more
