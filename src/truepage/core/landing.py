"""What a render's result does to its target and its copy."""

from typing import Literal

from truepage.config.settings import Settings
from truepage.config.values import Device
from truepage.core import schedule
from truepage.core.pages import Copy, Lease, Page, Urgency, Verdict
from truepage.core.results import Failure, Keep, Known, NotHtml, Result
from truepage.core.routes import Address, Router

UNLISTED_SUPPRESSION = 7 * 86400


def obstacle(page: Page, lease: Lease) -> Literal["lease-lost", "superseded"] | None:
    """Why this lease's result can't be used."""
    if page.target is None or page.target.lease != lease:
        return "lease-lost"
    return "superseded" if lease.at <= page.turn(lease.device).triggered_at else None


def changed_since(page: Page, instant: float) -> bool:
    """Whether the page has been found changed since then, so that a render of another spelling may show the old one."""
    return bool(page.target and any(turn.triggered_at >= instant for turn in page.target.turns.values()))


def known_of(page: Page, device: Device, now: float, settings: Settings, interval: float) -> Known:
    """The last good render is what a new one is compared with, for as long as it would be young enough to serve."""
    if page.target is None:
        return Known()
    turn, copy = page.turn(device), page.rendered(device)
    right_at = copy.right_at if copy else turn.substance.read_at if turn.substance else 0
    in_doubt = bool(copy and copy.doubtful)
    return Known(
        previous=turn.substance if now - right_at <= settings.page.max_age else None,
        in_doubt=in_doubt,
        out_of_retries=bool(turn.setbacks)
        and schedule.back_off(settings.render.retry_after, turn.setbacks, interval) >= interval,
        suppressed=turn.verdict is not None,
        listed=page.target.listed,
    )


def land(
    page: Page, lease: Lease, result: Result, copy: Copy | None, now: float, router: Router, address: Address
) -> Page:
    """`copy` is what a crawler could be given of this render, if anything."""
    device, before, settings, interval = lease.device, page.turn(lease.device), router.settings, address.route.interval
    page = page.with_target(lease=None).with_turn(device, waiting=False, read_at=lease.at, error=None, first_sight=None)
    match result:
        case Keep():
            assert copy
            page = _keep(page, lease, result, copy, now, settings, interval)
        case Verdict():
            # No probe asks about a brief copy, so one that holds a rule's page never lasts longer.
            unwatched = copy and copy.status == 200 and router.rule_for(address)
            longest = min(settings.page.brief_for, interval) if unwatched else interval
            verdict = _repeated(result, before.verdict, now, settings, interval, longest)
            # The last good render is remembered, so that a 404 doesn't open the way for an error screen.
            if (replaced := page.rendered(device)) and replaced.doubtful:
                page = page.with_turn(device, substance=None)
            wanted = before.waiting or (device in page.copies and not page.rendered(device))
            page = page.with_copy(device, _brief(copy, now, verdict.brief_until - now) if wanted else None)
            page = _suppress(page, lease, verdict, now, interval)
        case NotHtml():
            lasts = min(settings.page.brief_for, interval)
            return page.but(target=None, copies={}).with_copy(device, _brief(copy, now, lasts))
        case Failure():
            wait = schedule.back_off(settings.render.retry_after, before.setbacks, interval)
            page = page.with_turn(
                device,
                due_at=result.retry_at or now + wait,
                urgency=Urgency.WRONG if before.urgency is Urgency.WRONG else Urgency.ROUTINE,
                setbacks=before.setbacks + 1,
                error=result.message,
                first_sight=result.first_sight or before.first_sight,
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
        replaced, earlier = page.rendered(lease.device), page.turn(lease.device).setbacks
        earlier = earlier if replaced and replaced.doubtful else 0
        due_at, setbacks = now + schedule.back_off(settings.render.retry_after, earlier, interval), earlier + 1
    elif _may_lag(page, lease.device, copy):
        due_at, setbacks = min(due_at, now + settings.render.retry_after), 1
    return page.with_copy(lease.device, copy.but(doubtful=keep.doubtful)).with_turn(
        lease.device,
        due_at=due_at,
        urgency=Urgency.ROUTINE,
        setbacks=setbacks,
        verdict=None,
        substance=keep.substance.but(read_at=lease.at),
    )


def _may_lag(page: Page, device: Device, copy: Copy) -> bool:
    """The page was said to have changed or gone, and came back the same. A cache may have answered."""
    assert page.target
    replaced, failure = page.rendered(device), page.target.call_failure
    if not replaced or replaced.body != copy.body:
        return False
    return replaced.wrong_at is not None or bool(failure and failure.believed and replaced.read_at < failure.since)


def _repeated(
    new: Verdict, before: Verdict | None, now: float, settings: Settings, interval: float, longest_brief: float
) -> Verdict:
    """A wait grows only after the one before it has run out, so that a few quick renders don't make it a day."""
    repeats = brief_repeats = 0
    if before and before.reason == new.reason:
        repeats = before.repeats + (now >= before.retry_at)
        brief_repeats = before.brief_repeats + (now >= before.brief_until)
    return new.but(
        since=before.since if before else now,
        repeats=repeats,
        retry_at=now + schedule.back_off(settings.render.retry_after, repeats, interval),
        brief_repeats=brief_repeats,
        brief_until=now + schedule.back_off(settings.page.brief_for, brief_repeats, longest_brief),
    )


def _suppress(page: Page, lease: Lease, verdict: Verdict, now: float, interval: float) -> Page:
    page = page.with_turn(lease.device, verdict=verdict, urgency=Urgency.ROUTINE, setbacks=0, disputes={})
    target = page.target
    assert target
    if target.listed:
        return page.with_turn(lease.device, due_at=verdict.retry_at)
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
