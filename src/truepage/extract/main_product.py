"""Tells a page's main product from the others that it mentions."""

import re
from functools import cached_property

from truepage.extract.addresses import page_of
from truepage.extract.families import Family, folded, words
from truepage.extract.items import Item, only
from truepage.extract.record import whole

# These separators set off a variant or the shop's name, as in `Kettle - Red` and `Kettle | Shop`.
_SUFFIX = re.compile(r" [-–—|/:·] |, | \(")


class PageHints:
    """The page's headings, title and URLs, which show which product it is about."""

    def __init__(self, headings: list[str], title: str | None, addresses: list[str | None], base: str | None) -> None:
        self._headings = [heading for heading in headings if whole(heading)]
        self._folded = {folded(heading) for heading in self._headings} - {""}
        self._title = title
        self._addresses = addresses
        self.base = base

    def heads(self, family: Family) -> bool:
        return _contains_h1(family) or any(folded(name) in self._folded for name in family.names())

    def heads_with_suffix(self, family: Family) -> bool:
        return any(not self._folded.isdisjoint(_stems(name)) for name in family.names())

    def heading_contains(self, family: Family) -> bool:
        """Whether the name makes up over half of a heading, as `Steel Kettle` does of `Acme Steel Kettle`."""
        return any(name <= h1 and 2 * len(name) > len(h1) for name, h1 in self._word_pairs(family))

    def resembles(self, family: Family) -> bool:
        return any(name <= h1 or h1 <= name for name, h1 in self._word_pairs(family))

    def shares_a_word(self, family: Family) -> bool:
        return any(name & h1 for name, h1 in self._word_pairs(family))

    def titles(self, family: Family) -> bool:
        return any(folded(name) in self._title_stems for name in family.names())

    def locates(self, family: Family) -> bool:
        return any(self.is_url_of(member) for member in family.members)

    def is_url_of(self, product: Item) -> bool | None:
        """Whether the product's URL is the page's, or None if it has none. Any tile may link to a mere `#fragment`."""
        stated = [product.text("url", "mainentityofpage"), *(offer.text("url") for offer in product.items("offers"))]
        pages = [page for url in stated if url and url[0] != "#" and (page := page_of(url, self.base))]
        return any(page in self._pages or page.partition("?")[0] in self._pages for page in pages) if pages else None

    @cached_property
    def _pages(self) -> set[str | None]:
        return {page_of(address) for address in self._addresses}

    @cached_property
    def _title_stems(self) -> set[str]:
        return {folded(self._title), *_stems(self._title or "")} - {""}

    @cached_property
    def _heading_words(self) -> list[set[str]]:
        return [found for heading in self._headings if (found := set(words(heading)))]

    def _word_pairs(self, family: Family) -> list[tuple[set[str], set[str]]]:
        names = [set(words(name)) for name in family.names()]
        return [(name, heading) for name in names if name for heading in self._heading_words]


def choose(families: list[Family], page: PageHints) -> Family | None:
    """The first kind of evidence that points to anything decides. If it points to several, nothing is claimed."""
    prominent = [family for family in families if not family.aside]
    if around_h1 := [Family(_h1_items_and_variants(family)) for family in families if _contains_h1(family)]:
        return only(around_h1) or only(list(filter(page.titles, around_h1)))
    if headed := list(filter(page.heads, prominent)) or list(filter(page.heads, families)):
        family = only(headed) or only(list(filter(page.locates, headed))) or only(list(filter(page.titles, headed)))
        return family and _completed(_without_namesakes(family, page), prominent, page)
    if len(prominent) == 1:
        return _without_namesakes(prominent[0], page)
    if located := list(filter(page.locates, prominent)):
        variants = list(filter(page.heads_with_suffix, located))
        return only(located) or (_joined(variants) if variants else None)
    similar = only(list(filter(page.resembles, prominent)))
    return similar if similar and (page.heads_with_suffix(similar) or page.heading_contains(similar)) else None


def _joined(families: list[Family]) -> Family:
    return Family([member for family in families for member in family.members])


def _contains_h1(family: Family) -> bool:
    return any(member.contains_h1 for member in family.members)


def _h1_items_and_variants(family: Family) -> list[Item]:
    """A tile elsewhere on the page may have the same name, and is another product."""
    around_h1 = [member for member in family.members if member.contains_h1]
    return list(dict.fromkeys(around_h1 + [variant for item in around_h1 for variant in item.items("hasvariant")]))


def _without_namesakes(family: Family, page: PageHints) -> Family:
    """Drops the products that share only a name with the one at this URL, and have URLs of their own elsewhere."""
    ties = ("hasvariant", "isvariantof", "inproductgroupwithid")
    if len(family.members) == 1 or any(tie in member.properties for member in family.members for tie in ties):
        return family
    at_this_url = {member: page.is_url_of(member) for member in family.members}
    if not any(at_this_url[member] and member.properties.get("offers") for member in family.members):
        return family
    return Family([member for member in family.members if at_this_url[member] is not False])


def _completed(family: Family, others: list[Family], page: PageHints) -> Family:
    """Adds the shop's own item, which has the offers, to a review widget's stub that has the exact name."""
    if family.states("offers"):
        return family
    rest = [other for other in others if other.states("offers") and page.locates(other)]
    return _joined([family, *rest]) if len(rest) == 1 or all(map(page.heads_with_suffix, rest)) else family


def _stems(name: str) -> list[str]:
    return [folded(name[: cut.start()]) for cut in list(_SUFFIX.finditer(name))[:4]]
