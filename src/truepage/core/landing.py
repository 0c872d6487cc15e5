"""What a render's result does to its target and its copy."""

from typing import Literal

from truepage.config.settings import Settings
from truepage.core import schedule
from truepage.core.pages import Copy, Lease, Page, Urgency, Verdict
from truepage.core.results import Failure, Keep, NotHtml, Result

UNLISTED_SUPPRESSION = 7 * 86400


def obstacle(page: Page, lease: Lease) -> Literal["lease-lost", "superseded"] | None:
    """Why this lease's result can't be used."""
    if page.target is None or page.target.lease != lease:
        return "lease-lost"
    return "superseded" if lease.at <= page.turn(lease.device).triggered_at else None


def land(
    page: Page, lease: Lease, result: Result, copy: Copy | None, now: float, settings: Settings, interval: float
) -> Page:
    """`copy` is what a crawler could be given of this render, if anything."""
    device, before = lease.device, page.turn(lease.device)
    page = page.with_target(lease=None).with_turn(device, waiting=False, read_at=lease.at, error=None)
    match result:
        case Keep():
            assert copy
            page = _keep(page, lease, result, copy, now, settings, interval)
        case Verdict():
            repeated = before.verdict if before.verdict and before.verdict.reason == result.reason else None
            since = before.verdict.since if before.verdict else now
            verdict = result.but(since=since, repeats=repeated.repeats + 1 if repeated else 0)
            lasts = schedule.back_off(settings.page.brief_for, verdict.repeats, interval)
            wanted = before.waiting or (device in page.copies and not page.rendered(device))
            page = page.with_copy(device, _brief(copy, now, lasts) if wanted else None)
            page = _suppress(page, lease, verdict, now, settings, interval)
        case NotHtml():
            lasts = min(settings.page.brief_for, interval)
            return page.but(target=None, copies={}).with_copy(device, _brief(copy, now, lasts))
        case Failure():
            wait = schedule.back_off(settings.render.retry_after, before.setbacks, interval)
            urgency = Urgency.WRONG if before.urgency is Urgency.WRONG else Urgency.ROUTINE
            page = page.with_turn(
                device, due_at=now + wait, urgency=urgency, setbacks=before.setbacks + 1, error=result.message
            )
            # The origin would answer 200 for a page that declares, say, 403, so that answer is worth giving.
            if copy and before.waiting and not page.rendered(device):
                page = page.with_copy(device, _brief(copy, now, min(wait, settings.page.brief_for)))
    if page.target and lease.at <= before.filed_at:
        return page.with_turn(device, due_at=before.due_at, urgency=before.urgency)
    return page


def _keep(page: Page, lease: Lease, keep: Keep, copy: Copy, now: float, settings: Settings, interval: float) -> Page:
    due_at, setbacks = schedule.next_due(page.id, lease.at, interval), 0
    if keep.doubtful:
        earlier = page.turn(lease.device).setbacks
        due_at, setbacks = now + schedule.back_off(settings.render.retry_after, earlier, interval), earlier + 1
    return page.with_copy(lease.device, copy.but(doubtful=keep.doubtful)).with_turn(
        lease.device, due_at=due_at, urgency=Urgency.ROUTINE, setbacks=setbacks, verdict=None, substance=keep.substance
    )


def _suppress(page: Page, lease: Lease, verdict: Verdict, now: float, settings: Settings, interval: float) -> Page:
    page = page.with_turn(
        lease.device, verdict=verdict, urgency=Urgency.ROUTINE, setbacks=0, substance=None, disputes={}
    )
    target = page.target
    assert target
    if target.listed:
        wait = schedule.back_off(settings.render.retry_after, verdict.repeats, interval)
        return page.with_turn(lease.device, due_at=now + wait)
    if not target.suppressed:
        return page.with_turn(lease.device, due_at=schedule.next_due(page.id, lease.at, interval))
    ends = max(turn.verdict.since for turn in target.turns.values() if turn.verdict) + UNLISTED_SUPPRESSION
    if now >= ends:
        return page.but(target=None)
    for device, turn in target.turns.items():
        if device == lease.device or turn.due_at > now:
            page = page.with_turn(device, due_at=ends)
    return page


def _brief(copy: Copy | None, now: float, lasts: float) -> Copy | None:
    return copy and copy.but(kind="brief", expires_at=now + lasts, asked_at=now)
