"""Stores a render, and all that follows from it, in the transaction that ends its lease."""

from collections.abc import Sequence
from typing import NamedTuple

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
from truepage.extract.record import Reading
from truepage.links import reports as link_reports
from truepage.links.extraction import page_at
from truepage.model import schedule, urls
from truepage.model.copy import Copy
from truepage.model.events import Rendered
from truepage.model.job import CANONICAL_SKIPS, Skip
from truepage.model.page import Page
from truepage.model.routes import Address, Router
from truepage.model.schedule import LeasedJob
from truepage.model.structs import replace
from truepage.rendering import auditing, versions
from truepage.rendering import outcome as outcomes
from truepage.rendering.applying import apply_render, held_back
from truepage.rendering.believing import believed, is_superseded, servable
from truepage.rendering.incidents import storage as incidents
from truepage.rendering.incidents.detection import Ruling, symptom_of
from truepage.rendering.outcome import Assessment, Failure, Keep, Outcome
from truepage.rendering.preparing import Prepared
from truepage.rendering.site_knowledge import SiteKnowledge, add_layout_sample, give_way, site_knowledge
from truepage.rendering.snapshot import Snapshot
from truepage.retention import discovery

_PERMANENT = (301, 308)


class _Render(NamedTuple):
    """A render that is to be stored, with what has been decided about it."""

    job: LeasedJob
    prepared: Prepared
    outcome: Outcome
    copy: Copy | None
    """What a crawler may be given of it."""
    comparison: Comparison | None
    canonical_has_copy: bool
    """It names another page as canonical, and that page has a copy for checks to keep true."""


async def store_render(
    session: Session, router: Router, job: LeasedJob, prepared: Prepared, check: ProbeResult | None = None
) -> Rendered:
    """`check` is what the origin said after the render was made, if it was asked."""
    address, lease, snapshot, copy = job.address, job.lease, prepared.snapshot, prepared.copy
    site = await site_knowledge(session, job)
    if site.health.incident or site.health.releasing:
        # Whoever holds the site's health may lock its other pages, so on PostgreSQL the health is locked first.
        await incidents.locked_health(session, address.site)
    page, canonical = await _page_and_canonical(session, router, address, prepared.reading)
    # Otherwise a few broken pages that crawlers keep asking for would slow the whole site for good.
    if not (page.has_job(lease.device) and schedule.is_early_try(page.job(lease.device), session.now)):
        await give_way(session, router, job, snapshot, site.throttled)
    # Invalidations matter here only to a render with errors, so the others are spared the read.
    covers = await session.covers() if isinstance(snapshot, Snapshot) and snapshot.load_errors else ()
    known = outcomes.background_of(page, lease.device, session.now, router.settings, address, covers)._replace(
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
    superseded = is_superseded(page, lease, assessment.outcome, canonical)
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
    outcome = believed(assessment, ruling, page, job, router, session.now)
    if isinstance(outcome, Keep) and prepared.may_not_exist:
        outcome = replace(outcome, doubtful=True)
    canonical_has_copy = bool(canonical and canonical.rendered(lease.device))
    copy = servable(copy, snapshot, outcome, assessment)
    render = _Render(job, prepared, outcome, copy, comparison, canonical_has_copy)
    check = check if isinstance(outcome, Keep) else None

    event = await _store_copies(session, router, page, render, check)
    await _report(session, router, page, render, assessment, site)
    await _follow_up(session, router, render, was_stored=page.rendered(lease.device) is not None)
    if check:
        await render_check.store_after(session, router, page, lease, check)
    if ruling.health != health or health.incident or health.releasing:
        await incidents.follow_up(session, router, job, health, ruling)
    return event


async def _page_and_canonical(
    session: Session, router: Router, address: Address, reading: Reading | None
) -> tuple[Page, Page | None]:
    """Returns the page, and the other URL that it names as its canonical, if it is unlisted and that one is stored."""
    key = reading and router.canonical_key(reading.record.canonical)
    # One read locks both, so that they are locked in the order of their ids.
    both = await session.existing([address.id, urls.digest(key)]) if key and key != address.key else []
    page = await session.page(address)
    is_listed = page.target and page.target.listed
    return page, None if is_listed else next((one for one in both if one.id != page.id), None)


def _throw_away(session: Session, page: Page, job: LeasedJob, why: str) -> Rendered:
    session.put(schedule.release(page, job.lease), event := Rendered("render", device=job.lease.device, outcome=why))
    return event


async def _store_copies(
    session: Session, router: Router, page: Page, render: _Render, check: ProbeResult | None
) -> Rendered:
    """Puts the page with its new copies, and stores their inputs."""
    job, prepared, outcome, copy, *_ = render
    if copy and copy.body:
        session.offer_body(copy.body, prepared.gzipped)
    after = _with_render(page, render, router, session.now, borrowed=False)
    retry_after = prepared.snapshot.retry_after if isinstance(prepared.snapshot, Snapshot) else None
    after = held_back(after, job.lease.device, retry_after, session.now, job.address.route.interval)
    session.put(after, event := _event(render, page, after))
    await replaced_copies.note(session, job.address, page, [job.lease.device], check)
    if (review := prepared.review) and isinstance(outcome, Keep):
        shared = _share(session, router, render) if review.shares and not outcome.doubtful else []
        await replaced_copies.note(session, job.address, page, shared)
        await recording.record(session, router, job, review, [job.lease.device, *shared], learns=not outcome.doubtful)
    else:
        await hook_index.add_url(session, router, after)
    return event


def _with_render(page: Page, render: _Render, router: Router, now: float, *, borrowed: bool) -> Page:
    job, prepared, outcome, copy, comparison, canonical_has_copy = render
    review = prepared.review if isinstance(outcome, Keep) else None
    copy = recording.copy_for(review, copy, borrowed=borrowed) if review and copy else copy
    after = apply_render(
        page, job.lease, outcome, copy, now, router, job.address, canonical_has_copy=canonical_has_copy
    )
    if isinstance(outcome, Keep):
        same_bodies = review.same_bodies if review else ()
        after = versions.dated(page, after, job.lease.device, prepared.fingerprint, same_bodies, now)
        return render_check.with_new_copy(after, job, comparison, router, now)
    return versions.gone(after, job.lease.device) if isinstance(outcome, Skip) else after


def _share(session: Session, router: Router, render: _Render) -> list[Device]:
    """Where a page's devices have agreed, one render serves both. Returns the other devices that it is stored for."""
    job, shared = render.job, []
    for device in router.settings.devices:
        page = session.current(job.address.id)
        if device == job.lease.device or page.job(device).skip or page.job(device).triggered_at >= job.lease.at:
            continue
        borrowed = render._replace(job=job._replace(lease=replace(job.lease, device=device)))
        after = _with_render(page, borrowed, router, session.now, borrowed=True)
        session.put(after, replace(_event(borrowed, page, after), shared_from=job.lease.device))
        shared.append(device)
    return shared


def _event(render: _Render, before: Page, after: Page) -> Rendered:
    job, prepared, outcome, *_ = render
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


async def _report(
    session: Session, router: Router, before: Page, render: _Render, assessment: Assessment, site: SiteKnowledge
) -> None:
    """Passes the render on to the site's layout, its links, the audit and the announcements."""
    (job, prepared, outcome, *_), content = render, assessment.content
    if isinstance(outcome, Keep) and site.layout.wants_a_sample(session.now) and not content.reads_like_a_notice:
        usual_errors = () if outcome.doubtful else outcome.summary.load_errors or ()
        await add_layout_sample(session, job, layout.sample_of(content, usual_errors))
    if router.settings.discovery.follow_links and isinstance(outcome, Keep | Skip):
        await link_reports.note_render(session, router, before, job.lease, _leads_to(prepared, outcome, router))
    await auditing.note_render(session, router, job, prepared.snapshot, prepared.facts, outcome, content)
    await outbox.note_render(session, router.settings, before)


def _leads_to(prepared: Prepared, outcome: Keep | Skip, router: Router) -> Sequence[str]:
    """A redirect or a canonical URL counts as a link, and a page that doesn't exist has none."""
    if isinstance(outcome, Keep):
        return prepared.links
    destination = outcome.destination and page_at(outcome.destination, router)
    return [*([destination.key] if destination else []), *(() if outcome.reason == "http-gone" else prepared.links)]


async def _follow_up(session: Session, router: Router, render: _Render, *, was_stored: bool) -> None:
    """Acts on what the render says about other URLs."""
    job, prepared, outcome, *_ = render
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
