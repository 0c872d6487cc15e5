"""Recognises a page that shows a spinner, a splash or an error screen in place of its content."""

from typing import NamedTuple

from truepage.extract.content import Content
from truepage.extract.error_words import ERROR_WORDS


class Placeholder(NamedTuple):
    text: str
    """What it shows in place of content. This may be empty."""
    certain: bool
    """Otherwise it may be a real page that is short, and only other evidence can tell."""


def placeholder_in(page: Content) -> Placeholder | None:
    """A menu or a footer is set aside if it is marked as one, or if `page.shared` has it."""
    if page.has_product:
        return None
    if not (own := [page.passages[number] for number in page.own(page.passages)]):
        return None if page.own_headings else _like_the_others(Content(page.reading, page.address, ()))
    if page.is_placeholder and all(map(ERROR_WORDS.search, own)):
        return Placeholder(" ".join(own), certain=True)
    if page.reads_like_an_error and (page.is_slight or not page.own_headings):
        return Placeholder(" ".join(page.own_prose), certain=False)
    return Placeholder(" ".join(own), certain=False) if page.is_nearly_empty and not page.looks_real else None


def shows_no_content(page: Content) -> bool:
    """A short page with a heading of its own is taken to be real, unless its words say otherwise."""
    found = placeholder_in(page)
    return found is not None and (found.certain or not page.own_headings)


def _like_the_others(whole: Content) -> Placeholder | None:
    """Either every page is stuck on the same screen, or the site shows this real page at any URL."""
    errors = list(filter(ERROR_WORDS.search, whole.own_prose))
    if not whole.passages or whole.reads_like_an_error:
        # A heading such as "Loading dock" is no evidence, if ordinary text follows it.
        only_in_headings = set(errors) <= set(whole.reading.outline.headings) and errors != whole.own_prose
        return Placeholder(" ".join(errors), certain=not only_in_headings)
    if not errors and (whole.is_home or (whole.own_headings and not whole.drew_little)):
        return None
    return Placeholder(" ".join(errors or whole.own_prose), certain=False)
