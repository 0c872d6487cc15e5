"""Decides whether a render has changed a page's content, and so when its copy was last modified."""

import re
from collections.abc import Collection
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from truepage.config.values import Device
from truepage.extract import nesting
from truepage.extract.items import collapse
from truepage.model import urls
from truepage.model.copy import Copy
from truepage.model.job import Version
from truepage.model.page import Page
from truepage.model.structs import replace

_NO_CONTENT = (
    'style, script:not([type*="application/ld+json" i]), input[type=hidden i], '
    "link:is([rel~=stylesheet i], [rel~=modulepreload i], [rel~=preload i], [rel~=prefetch i])"
)
_META_FOR_SCRIPTS = re.compile(r"csrf|xsrf|nonce|token|trace|baggage|build|version|release|generator", re.IGNORECASE)
_SHOWN_TEXTS = ("alt", "aria-label", "content", "datetime", "href", "src", "srcset", "title", "value")
_SHOWN = frozenset((*_SHOWN_TEXTS, "checked", "disabled", "hidden", "open", "selected"))
_MARKUP = frozenset(("data", "hreflang", "itemprop", "itemtype", "lang", "poster", "property", "rel", "srcdoc"))
_TELLING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6", "del", "s", "strike")
_TELLING_STYLE = re.compile(r"display:\s*none|visibility:\s*hidden|url\([^)]*")
_GENERATED_NAME = re.compile(
    r"\b(?:css|jsx|sc|svelte)-\w+|(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{5,}", re.IGNORECASE
)


class Fingerprint(NamedTuple):
    """Digests of a copy's content. Its scripts and styles, and the names that a build gives them, are left out."""

    shown: str = ""
    """The text and the attributes that a reader can notice. A change of these may be noise."""
    markup: str = ""
    """The headers, the record and the kinds of markup that mean something to a crawler. These are never noise."""


def fingerprint(tree: LexborHTMLParser, html: str, copy: Copy) -> Fingerprint:
    """Takes apart the tree, which was parsed from `html`."""
    root = tree.root
    if not root or (not (tree.body and tree.body.child) and nesting.is_too_costly(html)):
        return Fingerprint(markup=urls.digest(f"{copy.headers}{copy.body}"))
    for element in root.css(_NO_CONTENT):
        element.decompose(recursive=False)
    shown, markup = [collapse(root.text(separator=" "))], {copy.headers, copy.claims.record or ""}
    for element in root.traverse():
        tag, attributes = element.tag or "", element.attributes
        if tag in _TELLING_TAGS:
            markup.add(tag)
        if tag == "meta" and _META_FOR_SCRIPTS.search(attributes.get("name") or ""):
            continue
        for name, value in attributes.items():
            if name in _SHOWN:
                shown.append(f"{name}={value}")
            elif name in _MARKUP or (tag, name) == ("meta", "name"):
                markup.add(f"{tag} {name}={value} {attributes.get('href')}")
            elif name == "class" and value:
                shown.append(value if value.isalpha() else _GENERATED_NAME.sub("", value))
            elif name == "style" and value:
                markup.update(_TELLING_STYLE.findall(value))
    return Fingerprint(
        *(urls.digest("\0".join(parts).encode(errors="replace"))[:16] for parts in (shown, sorted(markup)))
    )


def dated(
    before: Page, after: Page, device: Device, new: Fingerprint, same_bodies: Collection[str | None], now: float
) -> Page:
    """Dates the copy that a render has just left for the device.

    `same_bodies` are those of the page's earlier copies that show the same as the new one, but for noise.
    """
    last, old, copy = before.job(device).version, before.rendered(device), after.copies[device]
    shows_the_same = old is not None and (old.body == copy.body or old.body in same_bodies)
    if last:
        is_same = last.markup == new.markup and (last.shown == new.shown or shows_the_same)
    else:
        is_same = old is not None and shows_the_same and old.headers == copy.headers
    earlier = last.modified_at if last else (old and old.modified_at) or 0
    # HTTP dates count whole seconds, and no two contents of one URL may share one, even for different devices.
    others = (job.version for job in before.target.jobs.values()) if before.target else ()
    taken = [one.modified_at for one in others if one and (one.shown, one.markup) != new]
    modified_at = earlier if is_same else max(now // 1, max([earlier, *taken]) + 1)
    after = after.with_job(device, version=Version(modified_at, *new))
    return after.with_copy(device, replace(copy, modified_at=modified_at))


def gone(page: Page, device: Device) -> Page:
    """A page that was skipped is modified when it comes back, even with the content that it had."""
    last = page.job(device).version if page.target else None
    return page.with_job(device, version=Version(last.modified_at)) if last else page
