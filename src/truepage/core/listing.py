"""What a sitemap entry or a change of settings does to a target, and when nobody wants it any more."""

import math

from truepage.core import schedule
from truepage.core.pages import Page, Urgency
from truepage.core.probe import holds
from truepage.core.routes import Address, Router


def address_of(entry: str, sitemap: str | None, router: Router) -> Address | None:
    """None if the entry is skipped. Only a path from the root is resolved, or any stray word would be a URL."""
    address = router.locate(entry, sitemap if entry.startswith("/") else None)
    return address if isinstance(address, Address) and not address.route.passthrough else None


def listed(page: Page, address: Address, lastmod: float | None, router: Router, now: float) -> Page:
    known = page.target
    page = page.targeted(address, router.settings.devices, now).with_target(listed=True, discovered=False)
    page = page.but(copies={device: copy for device, copy in page.copies.items() if copy.kind != "negative"})
    # A date that lay in the future when it was read is a slip, and says nothing about which later one is new.
    slipped = bool(known and known.lastmod is not None and (known.lastmod_was_ahead or known.lastmod > now))
    # Two entries for one URL may disagree, and the later date must not look new at each walk.
    is_new = lastmod is not None and (
        not known or known.lastmod is None or lastmod > known.lastmod or (slipped and lastmod != known.lastmod)
    )
    if is_new:
        page = page.with_target(lastmod=lastmod, lastmod_was_ahead=(lastmod or 0) > now)
    if known is None:
        return page
    for device in router.settings.devices:
        turn = page.turn(device)
        modified = is_new and (known.lastmod is not None or (lastmod or 0) > (turn.read_at or math.inf))
        # Being listed overrules some verdicts, and shortens the wait after the others.
        if modified or (turn.verdict and not known.listed):
            page = schedule.file(page, now, Urgency.ROUTINE, [device])
    return page


def is_unwanted(page: Page, now: float, longest: float) -> bool:
    """Whether no sitemap lists it, and nobody has asked for it or named it for so long."""
    target = page.target
    if not target or target.listed or target.discovered or not target.wanted_at or target.suppressed:
        return False
    settled = all(not turn.waiting and (turn.read_at or 0) >= target.wanted_at for turn in target.turns.values())
    return settled and now - max(target.wanted_at, target.asked_at) > longest


def with_wanted_at(page: Page, now: float) -> Page:
    """An unlisted target that has no such time yet counts from its next render."""
    target = page.target
    return (
        page.with_target(wanted_at=now)
        if target and not (target.listed or target.discovered or target.wanted_at)
        else page
    )


def without_strays(page: Page) -> Page:
    """A device that has left the settings keeps its copy in case that was a mistake, but not a wrong one."""
    for device, copy in page.copies.items():
        if copy.wrong_at and copy.kind == "render" and page.target and device not in page.target.turns:
            page = page.with_copy(device, None)
    return page


def refitted(page: Page, router: Router, now: float) -> Page:
    """As the present sites, routes, rules, devices and intervals would have it. An orphan is set aside, not deleted."""
    target, address, devices = page.target, router.stored_at(page.key), router.settings.devices
    assert target
    if address is None:
        return page.with_target(orphaned_at=target.orphaned_at or now)
    page = holds.within(page.targeted(address, devices, now), router.rule_for(address))
    if target.orphaned_at is not None:
        page = schedule.file(page, now, Urgency.ROUTINE)
    for device in devices:
        turn, copy = page.turn(device), page.rendered(device)
        if copy and not (turn.setbacks or turn.disputes) and turn.due_at > now:
            page = page.with_turn(device, due_at=schedule.next_due(page.id, copy.read_at, address.route.interval))
    for device, copy in page.copies.items():
        if device not in devices and now - copy.read_at > router.settings.page.max_age:
            page = page.with_copy(device, None)
    return without_strays(page)
