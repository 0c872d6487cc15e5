"""What a product's new address does to its other spellings, and whether that address is adopted."""

from collections.abc import Sequence
from typing import Literal

from truepage.config.entities import Adopt
from truepage.config.values import Device
from truepage.core import schedule, urls
from truepage.core.entities.registry import Entry
from truepage.core.pages import CANONICAL_VERDICTS, Page, Target
from truepage.core.routes import Address


def outdated(page: Page, old_canonical: str | None, entry: Entry) -> list[Device]:
    """The devices whose copy names the old canonical, or whose render under way may yet do so.

    Where that is no longer known, any but the entry's is old.
    """
    named = {copy.canonical for copy in page.copies.values()} - {None, urls.document_id(entry.canonical)}
    old, asked_at = {urls.document_id(old_canonical)} if old_canonical else named, entry.first_read_at
    # A mark with `wrong_by` doesn't count, since the guard may lift it.
    devices = [
        device
        for device, copy in page.copies.items()
        if copy.canonical in old and (copy.wrong_at is None or copy.wrong_by) and copy.read_at <= asked_at
    ]
    held = page.target.lease if page.target else None
    if held and page.turn(held.device).triggered_at < held.at <= asked_at and held.device not in devices:
        devices.append(held.device)
    return devices


def condemned(page: Page, devices: Sequence[Device], now: float) -> Page:
    """A suppressed spelling loses its copies but isn't filed: a product may have thousands."""
    if page.target and page.target.suppressed and not page.target.lease:
        marked = {
            device: copy.but(wrong_at=now, wrong_by=None) for device, copy in page.copies.items() if device in devices
        }
        return page.but(copies=page.copies | marked)
    return schedule.trigger(page, now, devices)


def only_misspelled(target: Target) -> bool:
    """Suppressed by canonical verdicts, which say nothing against this URL once it is the canonical."""
    return all(turn.verdict and turn.verdict.reason in CANONICAL_VERDICTS for turn in target.turns.values())


def obstacle(
    page: Page, canonical: Address, entity: str, entry: Entry, now: float, adopt: Adopt, *, dry_run: bool
) -> Literal["exists", "suppressed", "recent", "refused"] | None:
    if page.target and page.target.in_rotation:
        return "exists"
    if page.target and page.target.suppressed and not only_misspelled(page.target):
        return "suppressed"
    # Armed, the first adoption would have made every later report `exists`.
    rehearsed = entry.rehearsed_at >= entry.first_read_at or now - entry.rehearsed_at < adopt.retry_after
    if now - entry.adopted_at < adopt.retry_after or (dry_run and rehearsed):
        return "recent"
    if canonical.route.passthrough or canonical.entity != entity:
        return "refused"
    return None


def adopted(page: Page, canonical: Address, devices: tuple[Device, ...], now: float) -> Page:
    page = page.but(copies={}).targeted(canonical, devices, now).with_target(discovered=False, wanted_at=now)
    for device in devices:
        page = page.with_turn(device, verdict=None)
    return schedule.trigger(page, now)
