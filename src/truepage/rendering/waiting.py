"""Decides what a crawler's request does to the queue when its page has no copy to serve."""

import math
from typing import Literal, NamedTuple

from truepage.config.values import Device
from truepage.model import findings, schedule
from truepage.model.findings import Suspect
from truepage.model.job import RenderJob
from truepage.model.page import Page
from truepage.model.schedule import Lane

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
_GIVES_WAY_AFTER = 0.25
"""Once the line is this share of a crawler's wait long, one that can be given an outdated copy no longer joins it."""
_SLOWER_THAN_THE_LAST = 1.5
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
    delay: float = 0
    """For how long the first of those pages has been waiting for a renderer."""


def wait_for_render(
    page: Page, device: Device, capacity: Capacity, now: float, deadline: float, began: float | None = None
) -> tuple[Page, NoRender | None]:
    """Puts the crawler at the front of the queue, unless it would wait for a render that can't come.

    `began` is when it began to wait, if that was before now.
    """
    assert page.target
    if (lease := page.target.lease) and lease.node not in capacity.slots:
        page = schedule.release(page, lease)
    if why := _why_no_render(page, device, capacity, now, deadline, deadline - (began or now)):
        return schedule.prioritise(page, device, now), why
    # In the second half of the crawler's wait, the queue may have found that the render would come too late.
    if page.job(device).waiting or (began and now - began > deadline - now):
        return page, None
    return page.with_job(device, waiting=True, due_at=began or now).with_target(asked_at=now), None


def _why_no_render(
    page: Page, device: Device, capacity: Capacity, now: float, deadline: float, render_wait: float
) -> NoRender | None:
    assert page.target
    job, lease = page.job(device), page.target.lease
    if lease and lease.device == device and lease.at > job.triggered_at and not lease.has_lapsed(now):
        return None
    if job.error is not None and job.due_at > now and not _may_try_early(job, capacity, now):
        return "back-off"
    if capacity.halted:
        return capacity.halted
    if not (slots := sum(capacity.slots.values())):
        return "no-renderer"
    if capacity.opens_at >= max(deadline, now):
        return "throttled"
    # The renderers are then left to the crawlers that would get no page at all.
    gives_way = has_outdated_copy(page, device, now) and capacity.delay > _GIVES_WAY_AFTER * render_wait
    is_full = gives_way or capacity.waiting >= _WAITING_PER_RENDERER * slots
    return "too-many-waiting" if is_full and not job.waiting else None


def _may_try_early(job: RenderJob, capacity: Capacity, now: float) -> bool:
    """The site may have recovered. But its pages that still fail must leave half of the renderers to other work."""
    return bool(job.back_off and job.back_off.early_at <= now and 2 * capacity.waiting < sum(capacity.slots.values()))


def has_outdated_copy(page: Page, device: Device, now: float) -> bool:
    copy = page.rendered(device)
    return copy is not None and not copy.is_wrong and (copy.trust.outdated_at or math.inf) <= now


def is_too_late(job: RenderJob, now: float, render_wait: float, render_seconds: float) -> bool:
    """Whether the crawler will have left before a render that began now could end."""
    return job.waiting and now - job.due_at > render_wait - min(_SLOWER_THAN_THE_LAST * render_seconds, render_wait / 2)


def no_longer_awaited(page: Page, device: Device, lane: Lane, now: float) -> Page:
    """Otherwise, in a rush, every render would go to a crawler that has left, while those still waiting got none."""
    page = page.with_job(device, waiting=False)
    return schedule.prioritise(page, device, now) if lane is Lane.WAITING else page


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
