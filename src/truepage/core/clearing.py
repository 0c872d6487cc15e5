"""Clearing the cache by a pattern: which keys match, and what becomes of their pages."""

import re

from truepage.core import schedule, urls
from truepage.core.pages import Page, Urgency

_WILDCARD = re.compile(r"%(?![0-9A-Fa-f]{2})")


class Pattern:
    """A URL in which `%` stands for any text, unless two hex digits follow it."""

    def __init__(self, query: str) -> None:
        self._pieces = [urls.document(urls.from_bytes(piece.encode())) for piece in _WILDCARD.split(query)]
        self.is_wild = len(self._pieces) > 1

    def matches(self, key: str) -> bool:
        text = urls.document(key) if "%" in key else key
        if not self.is_wild:
            return text == self._pieces[0]
        # Not a regular expression, which many wildcards would make backtrack without end.
        first, *middle, last = self._pieces
        if not text.startswith(first):
            return False
        at = len(first)
        for piece in middle:
            if (at := text.find(piece, at)) < 0:
                return False
            at += len(piece)
        return text.endswith(last, at)


def cleared(page: Page, at: float, now: float) -> Page:
    """With nothing left to serve that was read by `at`, and no such render under way. A target stays."""
    for device, copy in page.copies.items():
        if copy.read_at > at:
            continue
        # An expiring copy stays as a mark, which turns away a capture under way.
        page = page.with_copy(
            device, None if copy.kind == "render" else copy.but(wrong_at=max(at, copy.wrong_at or 0), wrong_by=None)
        )
        if page.target and not page.target.discovered and device in page.target.turns:
            page = schedule.file(page, now, Urgency.ROUTINE, [device])
    if page.target and (lease := page.target.lease) and lease.at <= at:
        page = schedule.trigger(page, now, [lease.device])
    return page
