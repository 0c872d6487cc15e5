"""Recognises the screen that a site shows, with a 200, for a page that doesn't exist."""

import re
from collections.abc import Iterable

from truepage.extract.content import Content, checksum, without_address
from truepage.extract.error_words import ERROR_WORDS, MAINTENANCE_NOTICE
from truepage.model.job import ContentSummary
from truepage.model.structs import Frozen

INVENTED_PATH = "/no-such-page-truepage"

_GOOD_FOR = 86400
_GOOD_FOR_A_SHORT_PAGE = 600
_GOOD_FOR_A_NEW_SHORT_PAGE = 10
_SPARE_TEXT = 100
_SPARE_LINKS = 2
_WORD = re.compile(r"\w+")
_SAYS_NOT_FOUND = re.compile(r"404|found|exist|\bfind\b|missing|no such|nothing", re.IGNORECASE)


class NotFoundScreen(Frozen, frozen=True):
    """Texts are kept as checksums. Links are left out, since a screen may suggest other pages at random."""

    title: int
    headings: frozenset[int]
    message: frozenset[int]
    """The texts that it has and the home page doesn't."""
    known: frozenset[int]
    """All the texts that it or the home page has."""
    links: int
    named: bool
    """It has a heading that the home page doesn't."""

    def matches(self, page: Content) -> bool:
        if page.has_product or page.is_home:
            return False
        if (_title(page), _headings(page)) != (self.title, self.headings) or _links(page) > self.links + _SPARE_LINKS:
            return False
        if not self.message <= _checksums(page.reading.outline.prose, page):
            return False
        # Text that most pages have too is not a message, but an inner page's sidebar around an empty middle.
        if self.message.isdisjoint(_checksums(page.own_prose, page)):
            return False
        # A banner may have changed since the screen was learned.
        more = sum(len(text) for text in page.own_prose if not _checksums([text], page) <= self.known)
        return more <= (_SPARE_TEXT if self.named else 0)


class LearnedScreen(Frozen, frozen=True):
    """Records what an invented URL of a site showed."""

    at: float = 0
    screen: NotFoundScreen | None = None
    layout: frozenset[int] = frozenset()
    """The passages that the screen shares with the home page, which are therefore the site's."""
    changed_at: float = 0
    """When the invented URL last began to show something else than before."""
    everywhere: int | None = None
    """The checksum of what the invented URL and the home page both showed, if they showed the same."""

    def is_shown_everywhere(self, page: Content) -> bool:
        """Whether a short page shows what any address does, as a maintenance page does in whatever language."""
        return self.everywhere is not None and not page.is_home and page.drew_little and page.screen == self.everywhere

    def is_too_old_for(
        self, page: Content, previous: ContentSummary | None, now: float, deployed_at: float, *, site_has_failed: bool
    ) -> bool:
        """A deploy may have changed the screen, and a short page that has just appeared is the likeliest to show it."""
        if page.has_product or page.is_home:
            return False
        # The last try may have learned nothing only because the site was failing.
        if site_has_failed and page.drew_little and not (previous or self.screen):
            return True
        if not page.drew_little or (self.screen and self.screen.matches(page)):
            return now - self.at >= _GOOD_FOR
        if previous and not page.replaces(previous):
            return now - self.at >= _GOOD_FOR_A_SHORT_PAGE
        return now - self.at >= _GOOD_FOR_A_NEW_SHORT_PAGE or self.at < deployed_at


def learn(invented: Content, home: Content, before: LearnedScreen, now: float) -> LearnedScreen | None:
    """Returns None if the invented URL shows the home page, nothing, an error, or a page that is still loading."""
    on_screen, at_home = (_checksums(page.reading.outline.prose, page) for page in (invented, home))
    message = on_screen - _checksums(home.reading.outline.passages, home)
    said = " ".join(text for text in invented.reading.outline.prose if _checksums([text], invented) & message)
    is_trouble = (ERROR_WORDS.search(said) or MAINTENANCE_NOTICE.search(said)) and not _SAYS_NOT_FOUND.search(said)
    if not message or invented.has_product or is_trouble:
        return None
    title, headings = _title(invented), _headings(invented)
    named = bool(headings - _headings(home))
    screen = NotFoundScreen(title, headings, message, on_screen | at_home, _links(invented), named)
    same = not before.at or (before.screen and before.screen.message == message)
    layout = frozenset(invented.passages.keys() & home.passages.keys())
    return LearnedScreen(now, screen, layout, before.changed_at if same else now)


def _checksums(texts: Iterable[str], page: Content) -> frozenset[int]:
    """Leaves out words with digits, since numbers and ids differ from one visit to the next."""
    found = (_WORD.findall(without_address(text, page.address)) for text in texts)
    joined = ("".join(word for word in words if not any(map(str.isdigit, word))) for words in found)
    return frozenset(map(checksum, filter(None, joined)))


def _title(page: Content) -> int:
    return min(_checksums([page.reading.record.title or ""], page), default=0)


def _headings(page: Content) -> frozenset[int]:
    return _checksums(page.reading.outline.headings, page)


def _links(page: Content) -> int:
    return len(page.reading.outline.passages) - len(page.reading.outline.prose)
