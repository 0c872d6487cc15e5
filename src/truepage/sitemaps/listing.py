"""Decides what a sitemap's entry does to its page."""

import math

from truepage.model import findings
from truepage.model.findings import Suspect
from truepage.model.job import Urgency
from truepage.model.page import Page
from truepage.model.routes import Address, Router


def address_of(entry: str, sitemap: str | None, router: Router) -> Address | None:
    """Returns None for an entry to skip. Only a path from the root is resolved, or any stray word would be a URL."""
    address = router.locate(entry, sitemap if entry.startswith("/") else None)
    return address if isinstance(address, Address) and not address.route.passthrough else None


def listed(page: Page, address: Address, lastmod: float | None, router: Router, now: float, *, is_news: bool) -> Page:
    """`is_news` says that the sitemap has been read before, so that a page which it brings is new on the site."""
    known = page.target
    page = page.targeted(address, router.settings.devices, now).with_target(listed=True, discovered=False)
    if is_news and (known is None or known.discovered):
        page = page.with_target(is_new=True)
    page = page.without_negatives()
    # A date that lay in the future when it was read is a mistake, and says nothing about which later one is new.
    was_wrong = bool(known and known.lastmod is not None and (known.lastmod_was_ahead or known.lastmod > now))
    # Two entries for one URL may disagree, and the later date must not look new at each walk.
    has_advanced = lastmod is not None and (
        not known or known.lastmod is None or lastmod > known.lastmod or (was_wrong and lastmod != known.lastmod)
    )
    if has_advanced:
        page = page.with_target(lastmod=lastmod, lastmod_was_ahead=(lastmod or 0) > now)
    if known is None:
        return page
    for device in router.settings.devices:
        job = page.job(device)
        modified = has_advanced and (known.lastmod is not None or (lastmod or 0) > (job.read_at or math.inf))
        # Being listed overrules some reasons to skip a page, and shortens the wait after the others.
        if modified or (job.skip and not known.listed):
            page, _ = findings.apply(page, Suspect(source="sitemap", devices=[device], urgency=Urgency.ROUTINE), now)
    return page
