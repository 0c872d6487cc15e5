"""Raw and negative copies: the origin's own replies, kept for a while."""

from truepage.config.settings import Settings
from truepage.config.values import Device
from truepage.core.pages import ROW_BYTES, Copy, Page
from truepage.core.routes import Address

GONE = (404, 410)

_LINGERS = 86400
"""A negative copy stays this long after it stops answering, so that a later 200 can show that it was wrong."""


def expiry(copy: Copy, settings: Settings) -> float:
    if copy.kind == "raw":
        return copy.read_at + settings.raw_cache.keep_for
    return copy.right_at + settings.negative_cache.keep_for + _LINGERS


def captured(page: Page, device: Device, copy: Copy) -> Page:
    """With the copy, unless something better or newer is known."""
    held, target = page.copies.get(device), page.target
    if held and (held.kind == "render" or max(held.right_at, held.wrong_at or 0) >= copy.read_at):
        return page
    if target and (page.turn(device).triggered_at >= copy.read_at or (target.listed and copy.kind == "negative")):
        return page
    return page.with_copy(device, copy)


def with_marks(page: Page, address: Address, devices: tuple[Device, ...], now: float, settings: Settings) -> Page:
    """With no target to remember a change, an empty copy does, so that a capture under way is refused."""
    mark = Copy("raw", 200, "", None, now, route=address.route.label, size=ROW_BYTES, asked_at=now)
    return page.but(copies=dict.fromkeys(devices, mark.but(expires_at=expiry(mark, settings))) | page.copies)


def negatives(page: Page, asked_at: float) -> dict[Device, Copy]:
    """Those that an answer asked for at this instant is about."""
    return {
        device: copy for device, copy in page.copies.items() if copy.kind == "negative" and copy.right_at <= asked_at
    }
