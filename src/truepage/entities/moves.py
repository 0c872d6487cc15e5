"""Decides what a product's new URL does to its other URLs, and whether the new one is adopted as a target."""

from typing import Literal

from truepage.config.entities import Adopt
from truepage.config.values import Device
from truepage.entities.canonicals import Entity
from truepage.model import schedule, urls
from truepage.model.job import CANONICAL_SKIPS
from truepage.model.page import Page
from truepage.model.routes import Address
from truepage.model.structs import replace


def outdated(page: Page, old_canonical: str | None, entity: Entity) -> list[Device]:
    """Returns the devices whose copy names the old canonical, or whose render under way may yet do so.

    If the old canonical is no longer known, any but the entity's present one counts as old.
    """
    named = {copy.claims.canonical for copy in page.copies.values()} - {None, urls.document_id(entity.canonical)}
    old, asked_at = {urls.document_id(old_canonical)} if old_canonical else named, entity.first_read_at
    # A mark that is blamed on fields doesn't count, since the mapping guard may lift it.
    devices = [
        device
        for device, copy in page.copies.items()
        if copy.claims.canonical in old and (not copy.is_wrong or copy.trust.blamed) and copy.read_at <= asked_at
    ]
    lease = page.target.lease if page.target else None
    if lease and page.job(lease.device).triggered_at < lease.at <= asked_at and lease.device not in devices:
        devices.append(lease.device)
    return devices


def action_for(page: Page) -> Literal["render", "withhold"]:
    """A suppressed URL loses its copies but is not rendered again, because a product may have thousands of them."""
    return "withhold" if page.target and page.target.suppressed and not page.target.lease else "render"


def why_not_adopted(
    page: Page, canonical: Address, entity_id: str, entity: Entity, now: float, adopt: Adopt, *, dry_run: bool
) -> Literal["exists", "suppressed", "recent", "refused"] | None:
    if page.target and page.target.is_active:
        return "exists"
    # To have named another canonical says nothing against a URL once it is the canonical itself.
    skips = [job.skip.reason for job in page.target.jobs.values() if job.skip] if page.target else []
    if page.target and page.target.suppressed and not set(skips) <= set(CANONICAL_SKIPS):
        return "suppressed"
    # Without the dry run, the first adoption would have made every later report say `exists`.
    rehearsed = entity.rehearsed_at >= entity.first_read_at or now - entity.rehearsed_at < adopt.retry_after
    if now - entity.adopted_at < adopt.retry_after or (dry_run and rehearsed):
        return "recent"
    if canonical.route.passthrough or canonical.entity != entity_id:
        return "refused"
    return None


def adopted(page: Page, canonical: Address, devices: tuple[Device, ...], now: float) -> Page:
    page = replace(page, copies={}).targeted(canonical, devices, now).with_target(discovered=False, wanted_at=now)
    for device in devices:
        page = schedule.trigger(page.with_job(device, skip=None), device, now)
    return page
