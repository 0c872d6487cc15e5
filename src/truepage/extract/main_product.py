"""Telling the page's main product from the others that it mentions."""

import re
from collections.abc import Callable
from functools import cached_property

from truepage.extract.addresses import page_of
from truepage.extract.families import Family, folded, words
from truepage.extract.items import Item
from truepage.extract.record import whole

# What sets off a variant or the shop's name: `Kettle - Red`, `Kettle | Shop`.
_SUFFIX = re.compile(r" [-–—|/:·] |, | \(")


class Page:
    """What the page says of itself outside its structured data."""

    def __init__(self, headings: list[str], title: str | None, addresses: list[str | None], base: str | None) -> None:
        self._headings = [heading for heading in headings if whole(heading)]
        self._folded = {folded(heading) for heading in self._headings} - {""}
        self._title = title
        self._addresses = addresses
        self.base = base

    def heads(self, family: Family) -> bool:
        return _holds_h1(family) or any(folded(name) in self._folded for name in family.names())

    def heads_with_suffix(self, family: Family) -> bool:
        return any(not self._folded.isdisjoint(_stems(name)) for name in family.names())

    def heading_contains(self, family: Family) -> bool:
        """As `Acme Steel Kettle` does `Steel Kettle`. The name must be over half of the heading."""
        return any(name <= h1 and 2 * len(name) > len(h1) for name, h1 in self._word_pairs(family))

    def resembles(self, family: Family) -> bool:
        return any(name <= h1 or h1 <= name for name, h1 in self._word_pairs(family))

    def shares_a_word(self, family: Family) -> bool:
        return any(name & h1 for name, h1 in self._word_pairs(family))

    def titles(self, family: Family) -> bool:
        return any(folded(name) in self._title_stems for name in family.names())

    def locates(self, family: Family) -> bool:
        return any(self.is_home_of(member) for member in family.members)

    def is_home_of(self, product: Item) -> bool | None:
        """None if the product gives no address. A `#fragment` is none: any tile may link to one."""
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


def choose(families: list[Family], page: Page) -> Family | None:
    """The first kind of evidence that points to anything decides. If it points to several, nothing is claimed."""
    prominent = [family for family in families if not family.aside]
    if holders := _those(_holds_h1, families):
        held = [Family([*_holder_and_variants(family)]) for family in holders]
        return _lone(held) or _lone(_those(page.titles, held))
    if headed := _those(page.heads, prominent) or _those(page.heads, families):
        family = _lone(headed) or _lone(_those(page.locates, headed)) or _lone(_those(page.titles, headed))
        return family and _completed(_without_namesakes(family, page), prominent, page)
    if len(prominent) == 1:
        return _without_namesakes(prominent[0], page)
    if located := _those(page.locates, prominent):
        variants = _those(page.heads_with_suffix, located)
        return _lone(located) or (_joined(variants) if variants else None)
    similar = _lone(_those(page.resembles, prominent))
    return similar if similar and (page.heads_with_suffix(similar) or page.heading_contains(similar)) else None


def _those(test: Callable[[Family], bool], families: list[Family]) -> list[Family]:
    return [family for family in families if test(family)]


def _lone(families: list[Family]) -> Family | None:
    return families[0] if len(families) == 1 else None


def _joined(families: list[Family]) -> Family:
    return Family([member for family in families for member in family.members])


def _holds_h1(family: Family) -> bool:
    return any(member.holds_h1 for member in family.members)


def _holder_and_variants(family: Family) -> list[Item]:
    """A tile elsewhere on the page may have the same name, and is another product."""
    holders = [member for member in family.members if member.holds_h1]
    return list(dict.fromkeys(holders + [variant for holder in holders for variant in holder.items("hasvariant")]))


def _has_offers(product: Item) -> bool:
    return bool(product.properties.get("offers"))


def _without_namesakes(family: Family, page: Page) -> Family:
    """Where only the name ties them, products that live at other addresses yield to the one that lives here."""
    ties = ("hasvariant", "isvariantof", "inproductgroupwithid")
    if len(family.members) == 1 or any(tie in member.properties for member in family.members for tie in ties):
        return family
    at_home = {member: page.is_home_of(member) for member in family.members}
    if not any(at_home[member] and _has_offers(member) for member in family.members):
        return family
    return Family([member for member in family.members if at_home[member] is not False])


def _completed(family: Family, others: list[Family], page: Page) -> Family:
    """A review widget's stub may have the exact name, while the shop's own item has the offers."""
    if any(map(_has_offers, family.members)):
        return family
    rest = [other for other in others if any(map(_has_offers, other.members)) and page.locates(other)]
    return _joined([family, *rest]) if len(rest) == 1 or all(map(page.heads_with_suffix, rest)) else family


def _stems(name: str) -> list[str]:
    return [folded(name[: cut.start()]) for cut in list(_SUFFIX.finditer(name))[:4]]
