"""Finds the links of a rendered page that a crawler would follow."""

import re
from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser

from truepage.extract import addresses
from truepage.extract.robots import says_noindex
from truepage.model.routes import Address, Router

_LINKS = "a[href]:not([download]), area[href], link[href]:is([rel~=next i], [rel~=alternate i][hreflang])"
_NOT_FOLLOWED = frozenset({"nofollow", "sponsored", "ugc"})
# `.js` is missing on purpose: pages link to /tags/node.js more often than to a script.
_FILE_TYPES = """7z aac apk atom avi avif bmp bz2 css csv deb dmg doc docx eot epub exe flac gif gz heic ico ics iso jar
    jpeg jpg json m4a m4v mkv mov mp3 mp4 mpeg msi odp ods odt ogg otf pdf pkg png ppt pptx rar rpm rss rtf svg tar tgz
    tif tiff ttf txt vcf wasm wav webm webmanifest webp woff woff2 xls xlsx xml xz zip"""
_NO_PAGE = re.compile(rf"^/cdn-cgi/|\.(?:{'|'.join(_FILE_TYPES.split())})$", re.IGNORECASE)


def links_in(tree: LexborHTMLParser, address: Address, router: Router, robots_headers: Iterable[str] = ()) -> list[str]:
    """Returns the keys of the other pages that it links to, in its own order."""
    metas = [meta.attributes.get("content") or "" for meta in tree.css("meta[name=robots i]")]
    if _says_nofollow([*robots_headers, *metas]):
        return []
    base, written = addresses.base_of(tree, address.key), dict[str, None]()
    for link in tree.css(_LINKS):
        attributes = link.attributes
        if _NOT_FOLLOWED.isdisjoint((attributes.get("rel") or "").lower().split()):
            written[attributes["href"] or ""] = None
    pages = (page_at(href, router, base) for href in written)
    return list(dict.fromkeys(page.key for page in pages if page and page.key != address.key))


def page_at(href: str, router: Router, base: str | None = None) -> Address | None:
    """Returns None for a URL that the settings don't have rendered, or that names a file."""
    address = router.locate(href, base)
    if not isinstance(address, Address) or address.route.passthrough or address.route.keeps_raw:
        return None
    return None if _NO_PAGE.search(address.path) else address


def _says_nofollow(values: Iterable[str]) -> bool:
    """`nofollow` is written just as `noindex` is, and `none` means both."""
    return says_noindex(value.lower().replace("noindex", "index").replace("nofollow", "noindex") for value in values)
