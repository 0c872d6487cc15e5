"""Decides what a render's outcome does to its page: which copy it leaves, and when the next render is due."""

import math

from truepage.config.settings import Settings
from truepage.config.values import Device
from truepage.model import schedule
from truepage.model.copy import Copy
from truepage.model.job import CANONICAL_SKIPS, BackOff, RenderJob, RenderLease, Skip, Urgency
from truepage.model.page import Page
from truepage.model.routes import Address, Router
from truepage.model.structs import replace
from truepage.rendering.outcome import Failure, Keep, NotHtml, Outcome

UNLISTED_SUPPRESSION = 7 * 86400
_SOONEST_EARLY_TRY = 30.0
_MOST_EARLY_TRIES = 20
_REST_AFTER_A_TRY = 10
"""A page that hangs rests this many times as long as it held a renderer."""


def apply_render(
    page: Page,
    lease: RenderLease,
    outcome: Outcome,
    copy: Copy | None,
    now: float,
    router: Router,
    address: Address,
    *,
    canonical_has_copy: bool,
) -> Page:
    """`copy` is what a crawler could be given of this render, if anything."""
    device, before, settings, interval = lease.device, page.job(lease.device), router.settings, address.route.interval
    page = page.with_target(lease=None).with_job(
        device, waiting=False, read_at=lease.at, back_off=None, error=None, remedy=None, pending_loss=None
    )
    match outcome:
        case Keep():
            assert copy
            page = _kept(page, lease, outcome, copy, now, settings, interval)
        case Skip():
            follows_canonical = canonical_has_copy and outcome.reason in CANONICAL_SKIPS
            longest = min(_longest_brief(copy, router, address, follows_canonical=follows_canonical), interval)
            skip = _repeated(outcome, before.skip, now, settings, interval, longest)
            # The last good render's summary stays, so that a 404 doesn't open the way for an error screen.
            if (replaced := page.rendered(device)) and replaced.doubtful:
                page = page.with_job(device, summary=None)
            wanted = before.waiting or (device in page.copies and not page.rendered(device))
            page = page.with_copy(device, _brief(copy, now, skip.brief_until - now) if wanted else None)
            page = _skipped(page, lease, skip, now, interval)
        case NotHtml():
            lasts = min(settings.page.brief_for, interval)
            return replace(page, target=None, copies={}).with_copy(device, _brief(copy, now, lasts))
        case Failure():
            failures = schedule.counted_failures(before, now)
            wait = schedule.back_off(settings.render.retry_after, failures, interval)
            back_off = _back_off(before, lease, now, wait)
            page = page.with_job(
                device,
                due_at=outcome.retry_at or back_off.until,
                urgency=Urgency.WRONG if before.urgency is Urgency.WRONG else Urgency.ROUTINE,
                failures=failures + 1,
                back_off=back_off if outcome.may_soon_pass else None,
                error=outcome.message,
                remedy=outcome.remedy,
                pending_loss=outcome.pending_loss or before.pending_loss,
            )
            # The origin would answer 200 for a page that declares, say, 403, so that answer is worth giving.
            if copy and before.waiting and not page.rendered(device):
                page = page.with_copy(device, _brief(copy, now, min(wait, settings.page.brief_for)))
    if page.target and lease.at <= before.enqueued_at:
        return page.with_job(device, due_at=before.due_at, urgency=before.urgency)
    return page.with_job(device, must_render=False) if page.target else page


def held_back(page: Page, device: Device, retry_after: float | None, now: float, interval: float) -> Page:
    """A `Retry-After` puts the next render off."""
    if not (retry_after and page.target):
        return page
    job, opens_at = page.job(device), now + min(retry_after, interval)
    back_off = job.back_off and BackOff(max(job.back_off.early_at, opens_at), max(job.back_off.until, opens_at))
    return page.with_job(device, due_at=max(job.due_at, opens_at), back_off=back_off)


def _back_off(before: RenderJob, lease: RenderLease, now: float, wait: float) -> BackOff:
    rest = max(_SOONEST_EARLY_TRY, wait / _MOST_EARLY_TRIES, _REST_AFTER_A_TRY * (now - lease.at))
    until = before.back_off.until if before.back_off and schedule.is_early_try(before, now) else now + wait
    return BackOff(now + rest, until)


def _kept(
    page: Page, lease: RenderLease, keep: Keep, copy: Copy, now: float, settings: Settings, interval: float
) -> Page:
    due_at, failures = schedule.next_due(page.id, lease.at, interval), 0
    if keep.doubtful:
        replaced = page.rendered(lease.device)
        earlier = page.job(lease.device).failures if replaced and replaced.doubtful else 0
        due_at, failures = now + schedule.back_off(settings.render.retry_after, earlier, interval), earlier + 1
    elif _may_lag(page, lease.device, copy):
        due_at, failures = min(due_at, now + settings.render.retry_after), 1
    return page.with_copy(lease.device, replace(copy, doubtful=keep.doubtful)).with_job(
        lease.device,
        due_at=due_at,
        urgency=Urgency.ROUTINE,
        failures=failures,
        skip=None,
        summary=replace(keep.summary, read_at=lease.at),
    )


def _may_lag(page: Page, device: Device, copy: Copy) -> bool:
    """Whether the page was said to have changed or gone, and came back the same. A cache may have answered."""
    assert page.target
    replaced, failure = page.rendered(device), page.target.call_failure
    if not replaced or replaced.body != copy.body:
        return False
    return replaced.is_wrong or bool(failure and failure.believed and replaced.read_at < failure.since)


def _longest_brief(copy: Copy | None, router: Router, address: Address, *, follows_canonical: bool) -> float:
    """Nothing checks a brief copy, so only its end shows that a page has been published or has changed."""
    brief_for, serve_check = router.settings.page.brief_for, router.settings.change_probe.serve_check
    if copy and copy.status == 200 and router.rule_for(address):
        return brief_for
    # One that names another page as canonical is withdrawn when that page's checks find a change.
    if follows_canonical or not (router.checks and serve_check.enabled):
        return math.inf
    return max(brief_for, serve_check.max_age)


def _repeated(
    new: Skip, before: Skip | None, now: float, settings: Settings, interval: float, longest_brief: float
) -> Skip:
    """A wait grows only after the one before it has run out, so that a few quick renders don't make it a day."""
    repeats = brief_repeats = 0
    if before and before.reason == new.reason:
        repeats = before.repeats + (now >= before.retry_at)
        brief_repeats = before.brief_repeats + (now >= before.brief_until)
    return replace(
        new,
        since=before.since if before else now,
        repeats=repeats,
        retry_at=now + schedule.back_off(settings.render.retry_after, repeats, interval),
        brief_repeats=brief_repeats,
        brief_until=now + schedule.back_off(settings.page.brief_for, brief_repeats, longest_brief),
    )


def _skipped(page: Page, lease: RenderLease, skip: Skip, now: float, interval: float) -> Page:
    page = page.with_job(lease.device, skip=skip, urgency=Urgency.ROUTINE, failures=0, disputes={})
    target = page.target
    assert target
    if target.listed:
        return page.with_job(lease.device, due_at=skip.retry_at)
    if target.linked or not target.suppressed:
        return page.with_job(lease.device, due_at=schedule.next_due(page.id, lease.at, interval))
    ends = max(job.skip.since for job in target.jobs.values() if job.skip) + UNLISTED_SUPPRESSION
    if now >= ends:
        return replace(page, target=None)
    for device, job in target.jobs.items():
        if device == lease.device or job.due_at > now:
            page = page.with_job(device, due_at=ends)
    return page


def _brief(copy: Copy | None, now: float, lasts: float) -> Copy | None:
    return copy and replace(copy, kind="brief", expires_at=now + lasts, asked_at=now)
