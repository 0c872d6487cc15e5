"""Groups the items that describe one product: a group and its variants, or the same product marked up twice."""

import re
import unicodedata
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from truepage.extract.items import Item
from truepage.extract.record import whole

# Under any other property, a product is a recommendation, an entry in a list or a part.
_LEADS_TO_SUBJECT = frozenset(
    {"@graph", "mainentity", "mainentityofpage", "maincontentofpage", "about", "itemreviewed", "itemoffered", "object"}
)
_RECOMMENDS = ("isrelatedto", "issimilarto", "isaccessoryorsparepartfor", "isconsumablefor")
_WORD = re.compile(r"\w+|\+")


@dataclass(eq=False)
class Family:
    members: list[Item] = field(default_factory=list)
    aside: bool = False
    """Something on the page points to it as a recommendation or an entry in a list."""

    def names(self) -> list[str]:
        return [name for member in self.members if (name := whole(member.text("name")))]

    def states(self, *properties: str) -> bool:
        return any(member.properties.get(name) for member in self.members for name in properties)


def words(text: str | None) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", re.sub("[®™©]", " ", text or "")).casefold())


def folded(text: str | None) -> str:
    """Returns a name without its case, spacing and punctuation. `1.5` and `15` stay apart."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words(text)))


def walk(roots: list[Item]) -> Iterator[tuple[Item, bool]]:
    """Yields every item once, in document order, and whether it could be what the page is about."""
    seen = set()
    waiting = [(root, not root.incidental) for root in reversed(roots)]
    while waiting:
        item, subject = waiting.pop()
        if item in seen:
            continue
        seen.add(item)
        subject = subject or item.contains_h1
        yield item, subject
        for name, values in reversed(item.properties.items()):
            leads = subject and name in _LEADS_TO_SUBJECT
            waiting += [(value, leads) for value in reversed(values) if isinstance(value, Item)]


def families(walked: list[tuple[Item, bool]]) -> list[Family]:
    """Returns the products that could be the page's main one."""
    products = [item for item, subject in walked if subject and item.is_product and item.properties]
    _attach_outer_statements([item for item, subject in walked if subject])
    aside = {other for item, _ in walked for other in _set_aside_by(item)}
    groups = _groups(products)
    names = {item: folded(whole(item.text("name"))) for item in {*products, *groups.values()}}
    names_by_id = {item.id: names[item] for item in reversed(products) if item.id and names[item]}

    def key(product: Item) -> Hashable:
        head = groups.get(product, product)
        if head is product and (group_id := product.text("inproductgroupwithid")):
            return ("group", group_id)
        return names[head] or names_by_id.get(head.id or "") or head.id or head

    found: dict[Hashable, Family] = {}
    for product in products:
        family = found.setdefault(key(product), Family(aside=True))
        family.members.append(product)
        family.aside &= product in aside
    for family in found.values():
        family.members = _with_relatives(family.members, groups)
    return [family for family in found.values() if family.states("name", "offers", "price")]


def _set_aside_by(item: Item) -> Iterator[Item]:
    if item.is_product:
        yield from item.items(*_RECOMMENDS)
    elif "breadcrumblist" not in item.types:
        for entry in item.items("itemlistelement"):
            yield entry
            yield from entry.items("item")


def _attach_outer_statements(subjects: list[Item]) -> None:
    """Gives a product the offer or rating that contains it, since markup may nest them either way round."""
    for item in subjects:
        for kind, link, name in (
            ("offer", "itemoffered", "offers"),
            ("aggregateoffer", "itemoffered", "offers"),
            ("aggregaterating", "itemreviewed", "aggregaterating"),
        ):
            for product in item.items(link) if kind in item.types else ():
                product.properties.setdefault(name, []).append(item)


def _groups(products: list[Item]) -> dict[Item, Item]:
    """Returns each variant's group, whichever of the two names the other."""
    by_id = {group_id: product for product in products if (group_id := product.text("productgroupid"))}
    groups = {}
    for product in products:
        groups.update(dict.fromkeys(product.items("hasvariant"), product))
        if group := next(product.items("isvariantof"), by_id.get(product.text("inproductgroupwithid") or "")):
            groups[product] = group
    return groups


def _with_relatives(members: list[Item], groups: dict[Item, Item]) -> list[Item]:
    """Adds groups and their variants. A group has the product's name, so it comes first unless one member is alone."""
    everyone = list(dict.fromkeys(members + [groups[member] for member in members if member in groups]))
    if len(members) > 1:
        everyone.sort(key=lambda member: "productgroup" not in member.types)
    seen = set(everyone)
    for member in everyone:
        for variant in member.items("hasvariant"):
            if variant not in seen:
                seen.add(variant)
                everyone.append(variant)
    return everyone
