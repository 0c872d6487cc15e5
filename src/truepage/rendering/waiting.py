"""Decides what a crawler's request does to the queue when its page has no copy to serve."""

from typing import Literal, NamedTuple

from truepage.config.values import Device
from truepage.model import findings, schedule
from truepage.model.findings import Suspect
from truepage.model.page import Page

NoRender = Literal[
    "failed",
    "late",
    "paused",
    "no-renderer",
    "too-many-waiting",
    "throttled",
    "back-off",
    "discovery-limit",
    "store-unavailable",
    "store-full",
    "gated",
]
_WAITING_PER_RENDERER = 16
_REOPEN_EVERY = 6 * 3600


class Capacity(NamedTuple):
    """The renderers of the whole cluster, as a crawler of one site finds them."""

    halted: Literal["paused", "store-full"] | None
    slots: dict[str, int]
    """How many renders each live node can run at once."""
    waiting: int
    """How many of the site's pages crawlers are waiting for."""
    opens_at: float
    """When the site's rate next allows a render."""


def wait_for_render(
    page: Page, device: Device, capacity: Capacity, now: float, deadline: float
) -> tuple[Page, NoRender | None]:
    """Puts the crawler at the front of the queue, unless it would wait for a render that can't come."""
    assert page.target
    if (lease := page.target.lease) and lease.node not in capacity.slots:
        page = schedule.release(page, lease)
    if why := _why_no_render(page, device, capacity, now, deadline):
        return schedule.prioritise(page, device, now), why
    if page.job(device).waiting:
        return page, None
    return page.with_job(device, waiting=True, due_at=now).with_target(asked_at=now), None


def _why_no_render(page: Page, device: Device, capacity: Capacity, now: float, deadline: float) -> NoRender | None:
    assert page.target
    job, lease = page.job(device), page.target.lease
    if lease and lease.device == device and lease.at > job.triggered_at and not lease.has_lapsed(now):
        return None
    if job.error is not None and job.due_at > now:
        return "back-off"
    if capacity.halted:
        return capacity.halted
    if not (slots := sum(capacity.slots.values())):
        return "no-renderer"
    if capacity.opens_at >= max(deadline, now):
        return "throttled"
    if not job.waiting and capacity.waiting >= _WAITING_PER_RENDERER * slots:
        return "too-many-waiting"
    return None


def found_alive(page: Page, device: Device, now: float) -> Page:
    """The origin has answered a proxied request for this target with 200 and HTML, so a stored 404 may be outdated."""
    assert page.target
    jobs = page.target.jobs
    gone = [one for one, job in jobs.items() if job.skip and job.skip.reason == "http-gone" and not job.skip.declared]
    if device not in gone or now - page.target.reopened_at < _REOPEN_EVERY:
        return schedule.prioritise(page, device, now)
    for one in gone:
        page = page.with_job(one, skip=None).with_copy(one, None)
    return findings.apply(page.with_target(reopened_at=now), Suspect(devices=gone), now)[0]
