"""Stores a render, and all that follows from it, in the transaction that ends its lease."""

from collections.abc import Sequence

from truepage.announcements import outbox
from truepage.checking import render_check, replaced_copies
from truepage.checking.hook import index as hook_index
from truepage.checking.inputs import recording
from truepage.checking.rules.comparators import Comparison
from truepage.checking.rules.observation import ProbeResult
from truepage.config.values import Device
from truepage.db import disk_space
from truepage.db.session import Session
from truepage.entities import registry
from truepage.entities.registry import CanonicalReport
from truepage.extract import layout, record
from truepage.extract.placeholder import shows_no_content
from truepage.extract.record import Reading
from truepage.links import reports as link_reports
from truepage.links.extraction import page_at
from truepage.model import schedule, urls
from truepage.model.events import Rendered
from truepage.model.page import CANONICAL_SKIPS, Copy, Page, Skip
from truepage.model.routes import Address, Router
from truepage.model.schedule import LeasedJob
from truepage.model.structs import replace
from truepage.rendering import auditing, versions
from truepage.rendering import outcome as outcomes
from truepage.rendering.applying import apply_render
from truepage.rendering.incidents import storage as incidents
from truepage.rendering.incidents.detection import Ruling, set_aside, symptom_of
from truepage.rendering.outcome import Assessment, Failure, Keep, Outcome
from truepage.rendering.preparing import Prepared
from truepage.rendering.site_knowledge import add_layout_sample, give_way, site_knowledge
from truepage.rendering.snapshot import NoSnapshot, Snapshot
from truepage.retention import discovery

_PERMANENT = (301, 308)


async def store_render(
    session: Session, router: Router, job: LeasedJob, prepared: Prepared, check: ProbeResult | None = None
) -> Rendered:
    """`check` is what the origin said after the render was made, if it was asked."""
    address, lease, snapshot, copy = job.address, job.lease, prepared.snapshot, prepared.copy
    site = await site_knowledge(session, job)
    if site.health.incident or site.health.releasing:
        # Whoever holds the site's health may lock its other pages, so on PostgreSQL the health is locked first.
        await incidents.locked_health(session, address.site)
    page = await session.page(address)
    await give_way(session, router, job, snapshot, site.throttled)
    canonical = await _canonical_page(session, router, page, prepared.reading)
    known = outcomes.background_of(page, lease.device, session.now, router.settings, address.route.interval)._replace(
        canonical_is_active=bool(canonical and canonical.target and canonical.target.is_active),
        shared=site.shared,
        not_found=site.not_found,
    )
    assessment = outcomes.assess(snapshot, prepared.reading, address, router, known)
    kept = isinstance(assessment.outcome, Keep)
    comparison = await render_check.against_baseline(session, router, address, page, copy) if kept else None

    if copy and prepared.gzipped and not await disk_space.admits(session, router.settings, copy.size):
        if kept:
            return _throw_away(session, page, job, "store-full")
        copy = None
    if page.target is None or page.target.lease != lease:
        return _throw_away(session, page, job, "lease-lost")
    superseded = lease.at <= page.job(lease.device).triggered_at
    if isinstance(assessment.outcome, Skip) and canonical and canonical.target:
        # This URL shows the canonical's page, so it may show what has just been found wrong there.
        superseded |= any(other.triggered_at >= lease.at for other in canonical.target.jobs.values())
    if superseded and not render_check.has_caught_up(page, lease, comparison):
        return _throw_away(session, page, job, "superseded")

    health, ruling = site.health, Ruling(site.health)
    if health.incident or health.releasing or health.symptoms or not kept or assessment.content.may_be_a_screen:
        symptom = symptom_of(assessment, page, lease, known)
        health, ruling = await incidents.weigh(session, job, health, symptom, assessment)
    if ruling.action == "render-again":
        return _throw_away(session, page, job, "superseded")
    if superseded:
        page = schedule.cancel_triggered(page, lease.device)
    outcome = _believed(assessment, ruling, page, job, router, session.now)
    if isinstance(outcome, Keep) and prepared.may_not_exist:
        outcome = replace(outcome, doubtful=True)

    if (copy := _servable(copy, snapshot, outcome)) and copy.body:
        session.offer_body(copy.body, prepared.gzipped)
    if copy and isinstance(outcome, Keep):
        copy = replace(copy, placeholder=shows_no_content(assessment.content))
    review = prepared.review if isinstance(outcome, Keep) else None
    own = recording.copy_for(review, copy, borrowed=False) if review and copy else copy
    after = apply_render(page, lease, outcome, own, session.now, router, address)
    if isinstance(outcome, Skip):
        after = versions.gone(after, lease.device)
    if isinstance(outcome, Keep):
        after = _dated(page, after, lease.device, prepared, session.now)
        after = render_check.with_new_copy(after, job, comparison, router, session.now)
        if site.layout.wants_a_sample(session.now) and not assessment.content.reads_like_an_error:
            usual_errors = () if outcome.doubtful else outcome.summary.load_errors or ()
            await add_layout_sample(session, job, layout.sample_of(assessment.content, usual_errors))
    if isinstance(snapshot, Snapshot) and snapshot.retry_after and after.target:
        not_before = session.now + min(snapshot.retry_after, address.route.interval)
        after = after.with_job(lease.device, due_at=max(after.job(lease.device).due_at, not_before))
    session.put(after, event := _event(job, prepared, outcome, page, after))
    await replaced_copies.note(session, address, page, [lease.device], check if isinstance(outcome, Keep) else None)
    if review and copy and isinstance(outcome, Keep):
        shared = _share(session, router, job, replace(prepared, copy=copy), outcome, comparison)
        await replaced_copies.note(session, address, page, shared)
        await recording.record(session, router, job, review, [lease.device, *shared], learns=not outcome.doubtful)
    else:
        await hook_index.add_url(session, router, after)

    if router.settings.discovery.follow_links and isinstance(outcome, Keep | Skip):
        await link_reports.note_render(session, router, page, lease, _leads_to(prepared, outcome, router))
    await auditing.note_render(session, router, job, snapshot, prepared.facts, outcome, assessment.content)
    await outbox.note_render(session, router.settings, page)
    await _follow_up(session, router, job, prepared, outcome, was_stored=page.rendered(lease.device) is not None)
    if isinstance(outcome, Keep) and check:
        await render_check.store_after(session, router, page, lease, check)
    if ruling.health != health or health.incident or health.releasing:
        await incidents.follow_up(session, router, job, health, ruling)
    return event


def _dated(before: Page, after: Page, device: Device, prepared: Prepared, now: float) -> Page:
    same_bodies = prepared.review.same_bodies if prepared.review else ()
    return versions.dated(before, after, device, prepared.fingerprint, same_bodies, now)


def _leads_to(prepared: Prepared, outcome: Keep | Skip, router: Router) -> Sequence[str]:
    """A redirect or a canonical URL counts as a link, and a page that doesn't exist has none."""
    if isinstance(outcome, Keep):
        return prepared.links
    destination = outcome.destination and page_at(outcome.destination, router)
    return [*([destination.key] if destination else []), *(() if outcome.reason == "http-gone" else prepared.links)]


def _share(
    session: Session, router: Router, job: LeasedJob, prepared: Prepared, keep: Keep, comparison: Comparison | None
) -> list[Device]:
    """Where a page's devices have agreed, one render serves both. Returns the other devices that it is stored for."""
    review, shared = prepared.review, []
    assert review and prepared.copy
    for device in router.settings.devices if review.shares and not keep.doubtful else ():
        page, other = session.current(job.address.id), job._replace(lease=replace(job.lease, device=device))
        if device == job.lease.device or page.job(device).skip or page.job(device).triggered_at >= job.lease.at:
            continue
        copy = recording.copy_for(review, prepared.copy, borrowed=True)
        after = apply_render(page, other.lease, keep, copy, session.now, router, job.address)
        after = _dated(page, after, device, prepared, session.now)
        after = render_check.with_new_copy(after, other, comparison, router, session.now)
        session.put(after, replace(_event(other, prepared, keep, page, after), shared_from=job.lease.device))
        shared.append(device)
    return shared


async def _canonical_page(session: Session, router: Router, page: Page, reading: Reading | None) -> Page | None:
    """Returns the other URL that an unlisted page names as its canonical, if anything is stored for it."""
    canonical = reading and router.canonical_key(reading.record.canonical)
    if not canonical or canonical == page.key or (page.target and page.target.listed):
        return None
    return next(iter(await session.existing([urls.digest(canonical)])), None)


def _throw_away(session: Session, page: Page, job: LeasedJob, why: str) -> Rendered:
    session.put(schedule.release(page, job.lease), event := Rendered("render", device=job.lease.device, outcome=why))
    return event


def _believed(
    assessment: Assessment, ruling: Ruling, page: Page, job: LeasedJob, router: Router, now: float
) -> Outcome:
    """Returns what comes of the render, given the site's health and the page's earlier renders."""
    outcome, incident = assessment.outcome, ruling.health.incident
    if incident and ruling.action == "set-aside":
        return set_aside(incident, job.address.site)
    if ruling.action == "believe":
        return outcome
    if ruling.action == "doubt" and not assessment.loss:
        outcome = replace(outcome, doubtful=True) if isinstance(outcome, Keep) else outcome
        assessment = assessment._replace(outcome=outcome, loss="its text, for a screen that another page shows too")
    wait = min(router.settings.render.retry_after, job.address.route.interval)
    outcome = outcomes.confirm_loss(assessment, page.job(job.lease.device), job.lease, now, wait)
    if incident and assessment.loss and not isinstance(outcome, Failure):
        return replace(set_aside(incident, job.address.site), retry_at=None)
    return outcome


def _servable(copy: Copy | None, snapshot: Snapshot | NoSnapshot, outcome: Outcome) -> Copy | None:
    """Returns what a crawler may be given of the render."""
    if isinstance(outcome, Failure):
        declares_error = isinstance(snapshot, Snapshot) and snapshot.declared and snapshot.html is not None
        return copy if declares_error and outcome.cause == "http-error" and copy and copy.status >= 400 else None
    if copy and copy.status == 200 and isinstance(outcome, Skip) and outcome.reason == "http-gone":
        return replace(copy, status=404, claims=replace(copy.claims, canonical=None))
    return copy


def _event(job: LeasedJob, prepared: Prepared, outcome: Outcome, before: Page, after: Page) -> Rendered:
    name, (old, new) = outcomes.outcome_name(outcome), (page.rendered(job.lease.device) for page in (before, after))
    return Rendered(
        "render",
        device=job.lease.device,
        outcome=name,
        read_at=job.lease.at,
        says=record.in_brief(prepared.reading.record) if isinstance(outcome, Keep) and prepared.reading else None,
        error=outcome.message if isinstance(outcome, Failure) else None,
        destination=outcome.destination if isinstance(outcome, Skip) else None,
        despite200=name == "http-gone" and bool(prepared.copy and prepared.copy.status == 200),
        changed=record.changed_facts(old.claims.record, new.claims.record) if old and new else {},
        text_changes=prepared.text_changes if isinstance(outcome, Keep) else (),
        blocked=prepared.snapshot.blocked() if isinstance(prepared.snapshot, Snapshot) else {},
    )


async def _follow_up(
    session: Session, router: Router, job: LeasedJob, prepared: Prepared, outcome: Outcome, *, was_stored: bool
) -> None:
    """Acts on what the render says about other URLs."""
    address, named = job.address, prepared.reading and prepared.reading.record.canonical
    names_its_product = isinstance(outcome, Keep) or (isinstance(outcome, Skip) and outcome.reason in CANONICAL_SKIPS)
    if names_its_product and named and address.route.entity_prefix:
        await registry.report(session, router, [CanonicalReport(address, named, "render", job.lease.at)])
    if isinstance(outcome, Skip) and outcome.destination and prepared.copy and prepared.copy.status in _PERMANENT:
        # The destination is discovered as a crawler's URL would be, so that no chain of redirects is endless.
        moved_to = router.locate(outcome.destination)
        if isinstance(moved_to, Address) and not moved_to.route.passthrough:
            page = await session.page(moved_to)
            if page.target is None and await discovery.admit_discovery(session, router.settings.discovery):
                page = discovery.discovered(page, moved_to, router.settings.devices, session.now, at_once=True)
                session.put(page.with_target(is_new=was_stored))
    if not isinstance(outcome, Keep):
        await discovery.evict(session, router.settings.discovery)
