"""All evidence about a page becomes a `Finding`, and only `apply` marks a copy wrong or confirms it.

A finding is dated by when the origin was asked, not by when the answer arrived. It says nothing about a copy that was
read later than that. Missing evidence, such as a call that failed, is no finding at all.
"""

import math
from collections.abc import Collection, Sequence
from typing import Literal, assert_never

from truepage.config.values import Device
from truepage.model import schedule, urls
from truepage.model.copy import Copy
from truepage.model.events import Checked, Difference, Event, EventKind, ServedWrong
from truepage.model.job import Urgency
from truepage.model.page import Page
from truepage.model.structs import Frozen, replace

UNLEARNED = "a lesson that was unlearned"
"""As a source, this says that the copy's confirmations were mistaken."""


class _Evidence(Frozen, frozen=True, kw_only=True):
    source: str | None = None
    """Who found it, as the timeline and the metrics name them."""
    at: float = math.inf
    """When the origin was asked. By default, the finding is about all that has been read so far."""
    devices: Sequence[Device] | None = None
    """By default, it is about every device."""
    difference: Difference = Difference()


class Confirmed(_Evidence, frozen=True, kw_only=True):
    """The copy was compared with the origin, and is right."""

    verifies: bool = False
    """Nothing has changed either, which is enough to serve the copy despite a verifiable invalidation."""
    invalidated_at: float | None = None
    """The time of the latest such invalidation."""
    whole: bool = False
    """All of the copy's inputs were compared, so it is not outdated either."""
    renews: bool = False
    """The check stands in for a render, so the copy is fresh for another interval."""


class Outdated(_Evidence, frozen=True, kw_only=True):
    """Something has changed that may show. The copy is served only if no new render can be had."""

    since: float | None = None
    """A time that has yet to come. By default, the copy is outdated now."""
    is_wide: bool = False
    """Most of the site has the same change, so its renders don't go ahead of other work."""


class Suspect(_Evidence, frozen=True, kw_only=True):
    """The page may have changed. It is rendered again, and its copy is served meanwhile."""

    urgency: Urgency = Urgency.ASKED
    reason: Literal["audit", "gone", "revalidate", "unproven"] | None = None
    """Without one, the timeline doesn't mention the finding."""


class Wrong(_Evidence, frozen=True, kw_only=True):
    """The copy differs from the origin, and is never served again."""

    action: Literal["render", "withhold", "count"] = "render"
    """`withhold` queues no render. `count` leaves the copy in service, as a dry run does, and only measures."""
    fields: tuple[str, ...] = ()
    """What a check found wrong. Without any, nobody can say since when, and all of the copy's serves are counted."""
    blamed: tuple[str, ...] = ()
    """The ids of the fields, if their disagreement is the only evidence. Such a finding can be `Retracted`."""
    must_show: dict[str, str | None] | None = None
    """A render under way is still stored if it shows the new values at these paths."""


class Retracted(_Evidence, frozen=True, kw_only=True):
    """These fields proved to be badly mapped, so a copy that only they made wrong is served again."""

    fields: Collection[str]
    interval: float


class Alive(_Evidence, frozen=True, kw_only=True):
    """The origin has a page where its 404 is stored."""

    was_served: bool = True


class Cleared(_Evidence, frozen=True, kw_only=True):
    """The operator wants nothing served that was read by `at`."""


Finding = Confirmed | Outdated | Suspect | Wrong | Retracted | Alive | Cleared
Applied = tuple[Page, list[Event]]


def apply(page: Page, finding: Finding, now: float) -> Applied:
    """Returns the next page, and the events from which its timeline and the metrics follow."""
    devices = [
        device
        for device in (page.devices() if finding.devices is None else finding.devices)
        if device not in page.copies or page.copies[device].read_at <= finding.at
    ]
    match finding:
        case Confirmed():
            return _confirm(page, finding, devices)
        case Outdated():
            return _outdate(page, finding, devices, now)
        case Suspect():
            page = schedule.enqueue(page, now, finding.urgency, devices) if page.target else page
            page = _suspected(page, devices, finding.source)
            return page, [_event(finding.reason, finding)] if finding.reason else []
        case Wrong():
            return _withdraw(page, finding, devices, now)
        case Retracted():
            return _retract(page, finding, devices)
        case Alive():
            return _drop_negative(page, finding, devices)
        case Cleared():
            return _clear(page, finding, devices, now)
    assert_never(finding)


def proved_changed(page: Page, device: Device, by: str, fields: tuple[str, ...], now: float) -> ServedWrong:
    """A render has differed from the page's copy. Unless a check foresaw that, the copy's checks have missed it."""
    trust = page.copies[device].trust
    was_foreseen = (trust.outdated_at or math.inf) <= now and trust.suspected_by != UNLEARNED
    return _served_wrong(page, device, by, fields, was_right=was_foreseen)


def proved_the_same(page: Page, device: Device, old: Copy) -> Page:
    """A render that gives the same page confirms the old copy, but not for the serves that were made meanwhile."""
    new = page.copies.get(device)
    if not new or not old.read_at < new.read_at <= old.tally.served_at:
        return page
    return page.with_copy(device, replace(new, tally=old.tally.handed_on(new.read_at)))


def _event(kind: EventKind, finding: Finding) -> Checked:
    devices = finding.devices if kind in ("trigger", "outdated") else None
    return Checked(kind, finding.source, devices, finding.difference.changed, finding.difference.differing)


def _confirm(page: Page, finding: Confirmed, devices: list[Device]) -> Applied:
    at, lifted = finding.at, False
    for device in devices:
        if not (copy := page.copies.get(device)) or copy.is_wrong:
            continue
        trust, tally = copy.trust, copy.tally
        if finding.verifies and finding.invalidated_at is not None:
            lifted |= max(copy.read_at, trust.verified_at) <= finding.invalidated_at < at
        if finding.whole:
            instant = copy.inputs.instant.at if copy.inputs and copy.inputs.instant else None
            trust = trust if trust.outdated_at == instant else replace(trust, suspected_by=None)
            trust = replace(trust, outdated_at=instant, renewed_at=max(trust.renewed_at, at * finding.renews))
        if at >= trust.confirmed_at:
            trust = replace(trust, confirmed_at=at, verified_at=at if finding.verifies else trust.verified_at)
            tally = tally if (trust.outdated_at or math.inf) <= at else tally.cleared(at)
        page = page.with_copy(device, replace(copy, trust=trust, tally=tally))
    return page, [_event("verified", finding)] if lifted else []


def _suspected(page: Page, devices: list[Device], by: str | None) -> Page:
    for device in devices if by else ():
        if (copy := page.copies.get(device)) and (copy.trust.suspected_by != UNLEARNED):
            page = page.with_copy(device, replace(copy, trust=replace(copy.trust, suspected_by=by)))
    return page


def _outdate(page: Page, finding: Outdated, devices: list[Device], now: float) -> Applied:
    before, since = page, finding.since or now
    for device in filter(page.has_job, devices):
        if not (copy := page.rendered(device)) or copy.is_wrong or (copy.trust.outdated_at or math.inf) <= since:
            continue
        page = page.with_copy(device, replace(copy, trust=replace(copy.trust, outdated_at=since)))
        page = _suspected(page, [device], finding.source)
        if finding.since:
            page = page.with_job(device, due_at=min(page.job(device).due_at, since))
        else:
            urgency = Urgency.ROUTINE if finding.is_wide else Urgency.ASKED
            page = schedule.enqueue(page, now, urgency, [device], optional=True)
    return page, [] if page is before or finding.since else [_event("outdated", finding)]


def _withdraw(page: Page, finding: Wrong, devices: list[Device], now: float) -> Applied:
    events: list[Event] = []
    withdrawn = False
    for device in devices:
        copy, before = page.copies.get(device), page
        if copy and not copy.is_wrong and (copy.body or copy.status != 200):
            by = "check-raw" if copy.kind == "raw" and finding.fields else finding.source
            # A field that disagrees although nothing has changed may have been off when the copy was confirmed.
            was_right = bool(finding.fields) and not finding.blamed
            event = _served_wrong(page, device, by, finding.fields, was_right=was_right)
            events.append(replace(event, is_compared=bool(finding.fields)))
        if finding.action == "count":
            continue
        if copy and copy.is_wrong and finding.blamed:
            # This is no news, and to queue the page again would have every check throw away the render under way.
            blamed = copy.trust.blamed and tuple(dict.fromkeys(copy.trust.blamed + finding.blamed))
            page = page.with_copy(device, _marked(copy, copy.trust.wrong_at, blamed))
            continue
        if copy:
            page = page.with_copy(device, _marked(copy, now, finding.blamed))
        if finding.action == "render" and page.has_job(device):
            page = schedule.trigger(page, device, now, finding.must_show)
            if copy and finding.blamed and before.job(device).enqueued_at > copy.read_at:
                # An earlier request for a render is dated after this one, so that it stands if this one is retracted.
                page = page.with_job(device, enqueued_at=math.nextafter(page.job(device).enqueued_at, math.inf))
        withdrawn |= page is not before
    return page, [*events, _event("trigger", finding)] if withdrawn else events


def _retract(page: Page, finding: Retracted, devices: list[Device]) -> Applied:
    before = page
    for device in devices:
        copy = page.copies.get(device)
        if not (copy and copy.trust.blamed and all(field in finding.fields for field in copy.trust.blamed)):
            continue
        page = page.with_copy(device, _marked(copy, None))
        # A render that something else has asked for since, such as a revalidation, is still made.
        if page.target and (job := page.job(device)).enqueued_at == job.triggered_at:
            due_at = job.due_at if job.waiting else schedule.due_after(page.id, copy, finding.interval)
            page = page.with_job(device, urgency=Urgency.ROUTINE, due_at=due_at, disputes={})
    return page, [] if page is before else [Event("pardon")]


def _drop_negative(page: Page, finding: Alive, devices: list[Device]) -> Applied:
    before, events = page, list[Event]()
    for device in devices:
        if (copy := page.copies.get(device)) and copy.kind == "negative" and copy.right_at <= finding.at:
            if finding.was_served and not copy.is_wrong:
                event = _served_wrong(page, device, finding.source, ("404",), was_right=True)
                events.append(replace(event, is_compared=True))
            page = page.with_copy(device, None)
    return page, [] if page is before else [*events, Event("alive", finding.source)]


def _clear(page: Page, finding: Cleared, devices: list[Device], now: float) -> Applied:
    before, events = page, list[Event]()
    for device in devices:
        if not (copy := page.copies.get(device)):
            continue
        if not copy.is_wrong and copy.tally.served_at:
            events.append(_served_wrong(page, device, "clear", (), was_right=False))
        # An expiring copy stays as a mark, so that a reply which is being captured is not stored.
        marked = _marked(copy, max(min(finding.at, now), copy.trust.wrong_at or 0))
        page = page.with_copy(device, None if copy.kind == "render" else marked)
        if page.target and not page.target.discovered:
            page = schedule.enqueue(page, now, Urgency.ROUTINE, [device])
    if page.target and (lease := page.target.lease) and lease.at <= finding.at:
        page, _ = _withdraw(page, Wrong(), [lease.device], now)
    return page, [] if page == before else [*events, Event("cleared")]


def _marked(copy: Copy, wrong_at: float | None, blamed: tuple[str, ...] = ()) -> Copy:
    return replace(copy, trust=replace(copy.trust, wrong_at=wrong_at, blamed=blamed))


def _served_wrong(
    page: Page, device: Device, by: str | None, fields: tuple[str, ...], *, was_right: bool
) -> ServedWrong:
    """`was_right` says that the copy's last confirmation covered what has now been found."""
    copy = page.copies[device]
    canonicals = (urls.document_id(page.key), copy.claims.canonical) if copy.kind == "render" else ()
    return ServedWrong(
        "served-wrong",
        by,
        device=device,
        field=fields[0] if fields else "unknown",
        fields=fields if len(fields) > 1 else (),
        right_at=copy.right_at if was_right else copy.read_at,
        copy_read_at=copy.read_at,
        serves=copy.tally.serves if was_right else copy.tally.total,
        all_serves=copy.tally.total,
        spellings=tuple(dict.fromkeys(filter(None, canonicals))),
    )
