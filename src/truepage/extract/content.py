"""Finds a page's own content, which the site's other pages don't have, and says how much of it a render has lost."""

import re
import zlib
from collections.abc import Collection, Iterable
from functools import cached_property
from urllib.parse import unquote

from truepage.extract.error_words import ERROR_WORDS, MAINTENANCE_NOTICE
from truepage.extract.record import Reading, Record
from truepage.model.job import ContentSummary
from truepage.model.routes import Address

_PLACEHOLDER = 200
"""A page with no heading and less text than this has nothing to show."""
_NEARLY_EMPTY = 40
_LITTLE_PROSE = 300
_MOST_SUGGESTIONS = 20
_LONGEST_SCREEN = 1000
"""An error screen, a maintenance page or a bot wall has less text than this."""
_WORTH_PROTECTING = 100
_PASSAGES_KEPT = 5
_HEADINGS_KEPT = 2

_AN_ID = re.compile(r"\b(?=[\w:.-]{0,60}\d)[\w:.-]{6,}")


def checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def without_address(text: str, address: Address) -> str:
    """Removes the page's own URL, which an error screen may quote."""
    rest = address.key.removeprefix(address.site)
    for quoted in (address.key, rest, address.path, unquote(address.path)):
        text = text.replace(quoted, "") if quoted != "/" else text
    return text


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


class Content:
    def __init__(self, reading: Reading | None, address: Address, shared: Collection[int]) -> None:
        """`shared` holds the checksums of what most of the site's pages have."""
        self.reading = reading or Reading(Record(), False, 0)
        self.address = address
        self.shared = shared
        outline = self.reading.outline
        self.passages = {checksum(text): text for text in outline.passages}
        self.headings = [checksum(f"h1 {text}") for text in outline.headings]
        self.own_headings = self.own(self.headings)
        common = self._common = {text for number, text in self.passages.items() if number in shared}
        self.length = sum(len(text) for text in outline.passages if text not in common)
        self.own_prose = [text for text in outline.prose if text not in common]
        self.has_product = self.reading.record.product is not None

    def own(self, checksums: Iterable[int]) -> list[int]:
        return [number for number in checksums if number not in self.shared]

    @property
    def is_home(self) -> bool:
        return self.address.path == "/" and not self.address.has_query

    @property
    def is_slight(self) -> bool:
        return not self.has_product and self.length < _PLACEHOLDER

    @property
    def is_placeholder(self) -> bool:
        return self.is_slight and (not self.own_headings or self.reads_like_an_error)

    @property
    def is_nearly_empty(self) -> bool:
        return self.is_placeholder and (self.length < _NEARLY_EMPTY or self.reads_like_an_error)

    @property
    def drew_little(self) -> bool:
        """Whether it has little text. Links don't count, since a "not found" screen often suggests other pages."""
        return not self.has_product and sum(map(len, self.own_prose)) < _LITTLE_PROSE

    @property
    def looks_real(self) -> bool:
        """Whether a page with little text is a list of links, or has its slug as its heading."""
        links = sum(text not in self._common for text in self.reading.outline.passages) - len(self.own_prose)
        slug = _letters(unquote(self.address.path.rstrip("/").rpartition("/")[2]))
        heading_is_slug = slug and any(_letters(heading).startswith(slug) for heading in self.reading.outline.headings)
        return not self.reads_like_an_error and (links > _MOST_SUGGESTIONS or bool(heading_is_slug))

    @property
    def may_be_a_screen(self) -> bool:
        return not self.has_product and self.length < _LONGEST_SCREEN

    @cached_property
    def reads_like_an_error(self) -> bool:
        return self.drew_little and any(map(ERROR_WORDS.search, self.own_prose))

    @property
    def reads_like_a_notice(self) -> bool:
        """Whether it reads like an error, or says in another language that the site is closed for maintenance."""
        return self.reads_like_an_error or (self.drew_little and any(map(MAINTENANCE_NOTICE.search, self.own_prose)))

    @cached_property
    def screen(self) -> int:
        """A checksum that is equal for pages that differ only in their URL, a time or the id of a request."""
        return checksum(_AN_ID.sub("", without_address("\n".join(self.reading.outline.passages), self.address)))

    def summary(self) -> ContentSummary:
        record = self.reading.record
        longest = sorted(self.own(self.passages), key=lambda number: -len(self.passages[number]))
        return ContentSummary(
            h1=bool(record.h1),
            product=self.has_product,
            text_length=self.reading.text_length,
            canonical=bool(record.canonical),
            headings=tuple(self.own_headings[:_HEADINGS_KEPT]),
            passages=tuple(longest[:_PASSAGES_KEPT]),
        )

    def replaces(self, old: ContentSummary) -> bool:
        """Whether it is a short page in which the old one can't be recognised."""
        headings, passages = self.own(old.headings), self.own(old.passages)
        if not self.may_be_a_screen or any(number in self.headings for number in headings):
            return False
        if not passages:
            return self.is_slight and 2 * self.length < self._own_length_of(old)
        return 2 * sum(number in self.passages for number in passages) < len(passages)

    def loss(self, old: ContentSummary, *, had_errors: bool) -> str | None:
        """Returns in words what it has lost of the old page. A smaller loss counts if the render had load errors."""
        record, old_length = self.reading.record, self._own_length_of(old)
        if (old.h1 and not record.h1) or (self.own(old.headings) and not self.own_headings):
            return "its heading"
        if old.product and not self.has_product:
            return "its product"
        if old.canonical and not record.canonical:
            return "its canonical"
        if 2 * self.length < old_length and (had_errors or old_length - self.length >= _NEARLY_EMPTY):
            return "over half of its text"
        if self.replaces(old) and (had_errors or old_length >= _WORTH_PROTECTING or self.reads_like_a_notice):
            return "nearly all of its text"
        return None

    def _own_length_of(self, old: ContentSummary) -> int:
        """The old page is taken to have had this one's menu, since less may have been known of the site then."""
        return old.text_length - (self.reading.text_length - self.length)


def alike(one: ContentSummary, other: ContentSummary) -> bool:
    """Whether two renders gave the same. It is loose, since a page may show something else at every visit."""
    same_parts = (one.h1, one.product, one.canonical) == (other.h1, other.product, other.canonical)
    return same_parts and max(one.text_length, other.text_length) <= 2 * min(one.text_length, other.text_length)
