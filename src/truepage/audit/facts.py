"""Reads from one render all that the audit needs, in a form that is small enough to keep for every page."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from truepage.extract import addresses
from truepage.extract.reader import parse
from truepage.extract.record import MAX_OFFERS, Product, Record
from truepage.extract.robots import says_noindex
from truepage.extract.style_sheets import sheets_in
from truepage.links.extraction import page_at
from truepage.model import urls
from truepage.model.routes import Address, Router
from truepage.model.structs import Frozen

GOOGLEBOT_READS = 2_000_000
LINK_BYTES = 6
"""A link is kept as this much of its URL's id. Among millions of URLs, two hardly ever begin alike."""
LONGEST_DETAIL = 300
_MOST_LINKS = 10_000
_MOST_SHEETS = 30
_MOST_MENUS = 20
_LINKS_OF_A_MENU = 8
"""A shorter list may be a trail of breadcrumbs, which other pages don't share."""
_LONGEST_HEAD = 500_000
_LINKS = "a[href], area[href]"
_MENUS = "nav, header, footer, [role=navigation]"
_LATER_PAGE = re.compile(r"[?&](?:page|paged|pg|offset|start)=\d+(?:&|$)|/page[/-]\d+/?(?:\?|$)", re.IGNORECASE)
_HOME_UNDER_ANOTHER_NAME = re.compile(r"(?:/[a-z]{2}(?:[-_][a-z]{2})?)?(?:/(?:home|index|default)(?:\.\w+)?)?/?", re.I)


class Notes(Frozen, frozen=True, array_like=True):
    faults: dict[str, str] = {}
    """The checks that the page fails by itself, each with a detail that may be empty."""
    destination: str = ""
    """Where it redirects to, or the other page that it names as its canonical."""
    shell_unseen: bool = False
    """The HTML that the server sent was not kept, so it was not compared with the render."""


class AuditFacts(Frozen, frozen=True):
    notes: Notes = Notes()
    title: int | None = None
    description: int | None = None
    """These two are digests, and are None if the text need not be unique."""
    links: bytes = b""
    menu: bytes = b""
    """The links that other pages are likely to have too."""
    sheets: tuple[str, ...] = ()


class Markup(NamedTuple):
    """What the audit needs that a page's record doesn't have."""

    links: bytes
    menu: bytes
    sheets: tuple[str, ...]
    language: str


def markup_of(tree: LexborHTMLParser, address: Address, router: Router) -> Markup:
    """Call this before the tree is read, since reading takes it apart."""
    base, menu = addresses.base_of(tree, address.key), set[str | None]()
    for part in tree.css(_MENUS)[:_MOST_MENUS]:
        if len(links := part.css(_LINKS)) >= _LINKS_OF_A_MENU:
            menu.update(link.attrs.get("href") for link in links[:_MOST_LINKS])
    # A link within the page would make each page's menu differ from the others'.
    menu = {href for href in menu if href and not href.startswith(("#", "?"))}
    own = {link.attrs.get("href") for link in tree.css(_LINKS)[:_MOST_LINKS]} - menu

    def packed(hrefs: Iterable[str | None]) -> bytes:
        pages = (page_at(href, router, base) for href in hrefs if href)
        return bytes.fromhex("".join(sorted({link_to(page.id) for page in pages if page})))

    language = (tree.root and tree.root.attrs.get("lang")) or ""
    return Markup(packed(own), packed(menu), tuple(sheets_in(tree, base)[:_MOST_SHEETS]), language.lower())


def link_to(url_id: str) -> str:
    return url_id[: 2 * LINK_BYTES]


def unpacked(links: bytes) -> list[str]:
    return links.hex(" ", LINK_BYTES).split()


class AuditedRender(NamedTuple):
    address: Address
    html: str
    size: int
    headers: tuple[tuple[str, str], ...]
    record: Record
    markup: Markup
    shell: str | None
    """The HTML that the server sent, if the browser kept it."""


def facts_of(render: AuditedRender, router: Router) -> AuditFacts:
    """Takes the render for a page that may be indexed. Whether it is one is known only when it is stored."""
    address, record, markup = render.address, render.record, render.markup
    faults, unseen = _changed_by_scripts(render), not render.shell
    if other := _other_canonical(address, record, router):
        if other == f"{address.site}/" and not _HOME_UNDER_ANOTHER_NAME.fullmatch(address.path):
            faults["canonical-to-home"] = ""
        return AuditFacts(Notes(faults, other, unseen))

    stated = {"title": record.title, "description": record.meta_description, "h1": record.h1}
    faults |= {f"missing-{name}": "" for name, text in stated.items() if not text}
    if not record.canonical and "canonical-changed-by-scripts" not in faults:
        faults["missing-canonical"] = ""
    if record.product and (lacking := _lacking(record.product, render.html)):
        faults["incomplete-product"] = lacking
    if render.size > GOOGLEBOT_READS:
        faults["too-large"] = f"{render.size / 1e6:.1f} MB"

    def digest(text: str | None) -> int | None:
        """The pages of one list may share their texts, and so may those for different languages or countries."""
        if not text or _LATER_PAGE.search(address.key):
            return None
        whole = f"{address.site} {markup.language} {' '.join(text.casefold().split())}"
        return int(urls.digest(whole.encode(errors="replace"))[:15], 16)

    texts = digest(record.title), digest(record.meta_description)
    return AuditFacts(Notes(faults, "", unseen), *texts, markup.links, markup.menu, markup.sheets)


def _other_canonical(address: Address, record: Record, router: Router) -> str | None:
    """A preview of a site names the published one, and its pages must be audited all the same."""
    if not (canonical := urls.parse(record.canonical) if record.canonical else None):
        return None
    origin = canonical.origin if canonical.origin in router.settings.sites else address.site
    key = router.canonical_key(origin + str(canonical).removeprefix(canonical.origin))
    if key is None or urls.document(key) == urls.document(address.key):
        return None
    return key if key == f"{address.site}/" or origin == canonical.origin else str(canonical)


def _lacking(product: Product, html: str) -> str:
    # A record has no offers at all if there were too many to keep.
    if not product.offers and html.count("Offer") > MAX_OFFERS:
        return ""
    offers = product.offers or ()
    has = {"price": any(one.price for one in offers), "stock": any(one.availability for one in offers)}
    return " and ".join(f"no {name}" for name, is_stated in has.items() if not is_stated)


def _changed_by_scripts(render: AuditedRender) -> dict[str, str]:
    if not render.shell:
        return {}
    tree, key = parse(render.shell[:_LONGEST_HEAD].partition("</head>")[0]), render.address.key
    faults = {"noindex-before-scripts": ""} if _tells_google_noindex(tree) else {}
    # A tag for Googlebot alone doesn't make the render a skipped one, even if the scripts leave it.
    if faults and _tells_google_noindex(parse(render.html)):
        faults = {}
    before, after = (
        addresses.canonical_of(tree, addresses.base_of(tree, key), key, render.headers),
        render.record.canonical,
    )
    if before and addresses.page_of(before) != addresses.page_of(after):
        change = f"from {before} to {after}" if after else f"{before} is removed, or a second tag is added"
        faults["canonical-changed-by-scripts"] = change[:LONGEST_DETAIL]
    return faults


def _tells_google_noindex(tree: LexborHTMLParser) -> bool:
    return says_noindex(
        meta.attrs.get("content") or "" for meta in tree.css("meta:is([name=robots i], [name=googlebot i])")
    )
