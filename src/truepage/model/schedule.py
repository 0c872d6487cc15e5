"""Decides when each target is rendered, and which goes first.

1. A page that a crawler is waiting for comes first. Pages known to be wrong come next, the most crawled first, and
   then those that someone asked to have rendered.
2. The rest go by how late they are relative to their interval, and those that are listed or linked go first.
3. A discovered URL is left out until a crawler asks for it again.
"""

import math
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from truepage.config.values import Device
from truepage.model.copy import Copy
from truepage.model.job import RenderJob, RenderLease, Urgency
from truepage.model.page import Page, Target
from truepage.model.routes import Address

_JITTER = 0.1
_UNASKED_RETRIES = 2


class Lane(IntEnum):
    WAITING = 0
    WAITING_UNKNOWN = 1
    WRONG = 2
    ASKED = 3
    LISTED = 4
    UNLISTED = 5


class Position(NamedTuple):
    lane: Lane
    rank: float
    """This orders the lane. A target may be leased once its rank is no later than the time."""
    device: Device


class Head(NamedTuple):
    """The first target of one site, route and lane."""

    id: str
    lane: Lane
    rank: float
    interval: float


class LeasedJob(NamedTuple):
    """A render that a worker has taken from the queue."""

    address: Address
    lease: RenderLease
    lane: Lane
    scripts_outdated_at: float = 0
    """The render may use no script that was cached before this time."""
    has_baseline: bool = False
    """The page's rule was asked about it just before the render."""


def position(page: Page, now: float) -> Position | None:
    """Returns where the target stands in the queue, or None while it is left out."""
    target = page.target
    if target is None or target.orphaned_at is not None:
        return None
    places = [
        Position(_lane(page, target, job), job.due_at, device)
        for device, job in target.jobs.items()
        if not _is_left_out(target, job)
    ]
    if not places:
        return None
    first = min(places, key=lambda place: (max(place.rank, now), place.lane, place.rank))
    if target.lease and not target.lease.has_lapsed(now):
        return first._replace(rank=target.lease.until)
    if first.lane is Lane.WRONG and first.rank <= now:
        return first._replace(rank=-target.crawls)
    return first


def _lane(page: Page, target: Target, job: RenderJob) -> Lane:
    if job.waiting:
        unknown = target.discovered and not any(copy.kind == "render" for copy in page.copies.values())
        return Lane.WAITING_UNKNOWN if unknown else Lane.WAITING
    if job.urgency is Urgency.ROUTINE:
        return Lane.LISTED if target.listed or target.linked else Lane.UNLISTED
    return Lane.WRONG if job.urgency is Urgency.WRONG else Lane.ASKED


def _is_left_out(target: Target, job: RenderJob) -> bool:
    return (
        target.discovered
        and job.read_at is not None
        and max(target.asked_at, job.enqueued_at) < job.read_at
        and not job.waiting
        and not 0 < job.failures <= _UNASKED_RETRIES
        and not target.suppressed
    )


def pick(
    by_site: Mapping[str, Sequence[Head]], now: float, *, unknown_has_its_share: bool, slow: Collection[str] = ()
) -> Head | None:
    """Picks from the first site with a waiting crawler, or else the first with any work. A `slow` site can't go ahead.

    `unknown_has_its_share` says that one more render of an unknown URL would give those over half of the renderers.
    """
    if unknown_has_its_share and any(head.lane is Lane.WRONG for heads in by_site.values() for head in heads):
        by_site = {
            site: [head for head in heads if head.lane is not Lane.WAITING_UNKNOWN] for site, heads in by_site.items()
        }
    awaited = (
        heads
        for site, heads in by_site.items()
        if site not in slow and any(head.lane <= Lane.WAITING_UNKNOWN for head in heads)
    )
    heads = next(awaited, None) or next(filter(None, by_site.values()), ())

    def order(head: Head) -> tuple[int, float]:
        if head.lane >= Lane.LISTED:
            return head.lane, (head.rank - now) / head.interval
        return max(head.lane, Lane.WAITING_UNKNOWN), head.rank

    return min(heads, key=order, default=None)


def lease(page: Page, device: Device, node: str, now: float, length: float) -> Page:
    job = page.job(device)
    # The render is dated after every request that it has seen, even if the clock stood still.
    at = max(now, math.nextafter(max(job.enqueued_at, job.triggered_at), math.inf))
    return page.with_job(device, must_show=None).with_target(
        lease=RenderLease(device, at, node=node, until=now + length)
    )


def release(page: Page, own: RenderLease) -> Page:
    return page.with_target(lease=None) if page.target and page.target.lease == own else page


def enqueue(
    page: Page, now: float, urgency: Urgency, devices: Iterable[Device] | None = None, *, optional: bool = False
) -> Page:
    """Makes the jobs due now, even in a back-off. A render that is already under way does not count for them.

    An `optional` render is dropped if the page's inputs confirm its copy by then.
    """
    assert page.target
    instant = after_lease(page.target, now)
    for device in filter(page.has_job, page.target.jobs if devices is None else devices):
        job = page.job(device)
        page = page.with_job(
            device,
            due_at=min(job.due_at, now),
            urgency=min(job.urgency, urgency),
            enqueued_at=instant,
            must_render=job.must_render or not optional,
        )
    return page


def trigger(page: Page, device: Device, now: float, must_show: dict[str, str | None] | None = None) -> Page:
    """Queues an urgent render, and has a render that is under way thrown away.

    That render is still stored if it shows `must_show`, and nothing else has been queued since it began.
    """
    assert page.target
    running = page.target.lease
    is_first = running and running.device == device and running.at > page.job(device).enqueued_at
    return enqueue(page, now, Urgency.WRONG, [device]).with_job(
        device, triggered_at=after_lease(page.target, now), must_show=must_show if is_first else None
    )


def cancel_triggered(page: Page, device: Device) -> Page:
    """Cancels the render that `trigger` queued, unless something else has asked for one since."""
    job = page.job(device)
    only_triggered = job.enqueued_at == job.triggered_at
    return page.with_job(device, enqueued_at=0, urgency=Urgency.ROUTINE) if only_triggered else page


def after_lease(target: Target, now: float) -> float:
    return max(now, target.lease.at) if target.lease else now


def prioritise(page: Page, device: Device, now: float) -> Page:
    """Moves a job up because a crawler wanted a newer copy. A job that is backing off stays where it is."""
    job = page.job(device)
    if (job.failures and job.due_at > now) or job.skip:
        return page
    return page.with_job(device, due_at=min(job.due_at, now), urgency=min(job.urgency, Urgency.ASKED))


def back_off(first: float, repeats: int, longest: float) -> float:
    return float(min(first * 4 ** min(repeats, 30), longest))


def is_early_try(job: RenderJob, now: float) -> bool:
    """Whether only a crawler can have caused a render that ends now. It repeats the last try, and is not counted."""
    return bool(job.back_off and job.failures and now < job.back_off.until and job.enqueued_at <= (job.read_at or 0))


def counted_failures(job: RenderJob, now: float) -> int:
    """Returns how many failures came before a render that ends now, leaving out the one that it repeats."""
    return job.failures - is_early_try(job, now)


def next_due(url_id: str, read_at: float, interval: float) -> float:
    """Each page comes due a little early, so that pages which were rendered together don't come back together."""
    return read_at + interval * (1 - _JITTER * spread(url_id))


def due_after(url_id: str, copy: Copy, interval: float) -> float:
    return min(next_due(url_id, copy.fresh_from, interval), copy.trust.outdated_at or math.inf)


def spread(url_id: str) -> float:
    """Returns a number from 0 to 1 that stands in for a random one."""
    return zlib.crc32(url_id.encode()) / 2**32
