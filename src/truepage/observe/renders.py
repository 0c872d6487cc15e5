"""Landing a render: everything that follows from it is stored in the transaction that ends its lease."""

from dataclasses import dataclass, field

import msgspec
from isal import igzip

from truepage.core import landing, layout, misses, results, schedule, second_sight, urls
from truepage.core.facts import record as records
from truepage.core.facts.reader import Reading, read_page
from truepage.core.facts.record import Record
from truepage.core.incidents import Weighed, set_aside, turned
from truepage.core.pages import CANONICAL_VERDICTS, ROW_BYTES, Copy, Lease, Page, Verdict
from truepage.core.probe.evidence import vouched_facts
from truepage.core.rendered import NoSnapshot, Snapshot
from truepage.core.results import Assessment, Result
from truepage.core.routes import Address, Router
from truepage.observe import canonicals, incidents, render_check
from truepage.observe.canonicals import Registered, Report
from truepage.observe.probes import Judged, Sighting
from truepage.store import limits, queue, retention, room, sites
from truepage.store.queue import Job
from truepage.store.session import Session

_PERMANENT = (301, 308)
_SUMMARY_LENGTH = 200
_THROTTLED_IN_A_ROW = 3


@dataclass(frozen=True)
class Prepared:
    """A snapshot with the slow work done, which is no work for a transaction."""

    snapshot: Snapshot | NoSnapshot
    reading: Reading | None = None
    copy: Copy | None = None
    gzipped: bytes = b""
    length: int = 0
    may_not_exist: bool = False
    """The site's not-found screen could not be learned in time to compare the page with it."""


@dataclass
class Landed:
    outcome: str
    error: str | None = None
    evicted: int = 0
    judged: Judged = field(default_factory=Judged)
    registered: Registered = field(default_factory=Registered)
    health: incidents.Change | None = None


def prepare(snapshot: Snapshot | NoSnapshot, job: Job, router: Router) -> Prepared:
    if isinstance(snapshot, NoSnapshot):
        return Prepared(snapshot)
    headers = "".join(f"{name}: {value}\n" for name, value in snapshot.headers)
    copy = Copy("render", snapshot.status, headers, None, job.lease.at, route=job.address.route.label, size=ROW_BYTES)
    if snapshot.html is None:
        return Prepared(snapshot, copy=copy)
    body = snapshot.html.encode(errors="replace")
    reading, gzipped = read_page(snapshot.html, job.address.key), igzip.compress(body, 3, mtime=0)
    copy = copy.but(body=urls.digest(body), size=copy.size + len(gzipped), record=records.pack(reading.record))
    if canonical := results.canonical_key(reading, router):
        copy = copy.but(canonical=urls.document_id(canonical))
    if snapshot.document and (rule := router.rule_for(job.address)):
        stated = read_page(snapshot.document[0], job.address.key, charset=snapshot.document[1]).record
        copy = copy.but(vouched=vouched_facts(rule, reading.record, stated))
    return Prepared(snapshot, reading, copy, gzipped, len(body))


async def land(session: Session, router: Router, job: Job, prepared: Prepared, check: Sighting | None = None) -> Landed:
    """`check` is what the origin said after the render was made, if it was asked."""
    address, lease, snapshot, copy = job.address, job.lease, prepared.snapshot, prepared.copy
    site = await sites.knowledge(session, address.site, lease.device)
    if site.health.incident or site.health.releasing:
        # Whoever holds the site's health may lock its other pages, so on PostgreSQL the health is locked first.
        await sites.locked_health(session, address.site)
    page = await session.page(address)
    await _give_way(session, router, job, snapshot, site.throttled)
    canonical = await _canonical_page(session, router, page, prepared.reading)
    known = landing.known_of(page, lease.device, session.now, router.settings, address.route.interval)._replace(
        canonical_in_rotation=bool(canonical and canonical.target and canonical.target.in_rotation),
        shared=site.shared,
        not_found=site.not_found,
    )
    assessment = results.assess(snapshot, prepared.reading, address, router, known)
    kept = isinstance(assessment.result, results.Keep)
    evidence = await render_check.against_baseline(session, router, address, page, copy) if kept else None
    obstacle: str | None = landing.obstacle(page, lease)
    if isinstance(assessment.result, Verdict) and canonical and landing.changed_since(canonical, lease.at):
        obstacle = obstacle or "superseded"
    if copy and prepared.gzipped and not await room.admits(session, router.settings, copy.size):
        copy, obstacle = None, "store-full" if kept else obstacle
    if obstacle and not (obstacle == "superseded" and render_check.shows_what_it_missed(page, lease, evidence)):
        return _thrown_away(session, page, lease, obstacle)
    health, weighed = await incidents.weigh(
        session, job, site.health, turned(assessment, page, lease, known), assessment
    )
    if weighed.action == "render-again":
        return _thrown_away(session, page, lease, "superseded")
    if obstacle:
        page = schedule.unfile_trigger(page, lease.device)
    result = _believed(assessment, weighed, page, job, router, session.now)
    if isinstance(result, results.Keep) and prepared.may_not_exist:
        result = result.but(doubtful=True)
    copy = _servable(copy, snapshot, result)
    if copy and copy.body:
        session.offer_body(copy.body, prepared.gzipped)
    after = landing.land(page, lease, result, copy, session.now, router, address)
    if isinstance(result, results.Keep):
        after = render_check.settled(after, job, evidence, router, session.now)
        if site.layout.wants_a_sample(session.now) and not assessment.content.speaks_of_trouble:
            sample = layout.sample_of(assessment.content, () if result.doubtful else result.substance.troubles or ())
            await sites.add_sample(session, address.site, lease.device, address.id, sample)
    if isinstance(snapshot, Snapshot) and snapshot.retry_after and after.target:
        not_before = session.now + min(snapshot.retry_after, address.route.interval)
        after = after.with_turn(lease.device, due_at=max(after.turn(lease.device).due_at, not_before))
    session.put(after)
    landed = await _follow_up(session, router, job, prepared, page, result, check)
    landed.health = await incidents.follow_up(session, router, job, health, weighed)
    return landed


async def _give_way(
    session: Session, router: Router, job: Job, snapshot: Snapshot | NoSnapshot, earlier: tuple[str, ...]
) -> None:
    """One page's `Retry-After` is that page's. The whole site waits only when several in a row get one."""
    site, in_a_row = job.address.site, earlier if isinstance(snapshot, NoSnapshot) else ()
    if isinstance(snapshot, Snapshot) and snapshot.throttled:
        in_a_row = tuple(dict.fromkeys([*earlier, job.address.id]))[-_THROTTLED_IN_A_ROW:]
        closes_for = snapshot.retry_after if len(in_a_row) == _THROTTLED_IN_A_ROW else None
        await limits.slow_down(session, queue.render_pace(site), queue.render_rate(router), job.lease.at, closes_for)
    if in_a_row != earlier:
        await sites.set_throttled(session, site, in_a_row)


def _thrown_away(session: Session, page: Page, lease: Lease, why: str) -> Landed:
    session.put(schedule.release(page, lease))
    session.note(page.id, "render", device=lease.device, outcome=why)
    return Landed(why)


def _believed(assessment: Assessment, weighed: Weighed, page: Page, job: Job, router: Router, now: float) -> Result:
    """What comes of the render, given the site's health and the page's earlier renders."""
    result, incident = assessment.result, weighed.health.incident
    if incident and weighed.action == "set-aside":
        return set_aside(incident, job.address.site)
    if weighed.action == "doubt" and not assessment.loss:
        result = result.but(doubtful=True) if isinstance(result, results.Keep) else result
        assessment = assessment._replace(result=result, loss="its text, for a screen that another page shows too")
    if weighed.action == "believe":
        return result
    wait = min(router.settings.render.retry_after, job.address.route.interval)
    result = second_sight.confirmed(assessment, page.turn(job.lease.device), job.lease, now, wait)
    if incident and assessment.loss and not isinstance(result, results.Failure):
        return set_aside(incident, job.address.site).but(retry_at=None)
    return result


def _servable(copy: Copy | None, snapshot: Snapshot | NoSnapshot, result: Result) -> Copy | None:
    """What a crawler may be given of the render."""
    if isinstance(result, results.Failure):
        declares_error = isinstance(snapshot, Snapshot) and snapshot.declared and snapshot.html is not None
        return copy if declares_error and result.cause == "http-error" and copy and copy.status >= 400 else None
    if copy and copy.status == 200 and isinstance(result, Verdict) and result.reason == "http-gone":
        return copy.but(status=404, canonical=None)
    return copy


async def _follow_up(
    session: Session, router: Router, job: Job, prepared: Prepared, before: Page, result: Result, check: Sighting | None
) -> Landed:
    """Notes the render in the URL's history, and acts on what it says about other URLs."""
    address, lease, kept = job.address, job.lease, isinstance(result, results.Keep)
    landed = Landed(results.outcome(result), result.message if isinstance(result, results.Failure) else None)
    after, status = session.current(address.id), prepared.copy and prepared.copy.status
    session.note(
        address.id,
        "render",
        device=lease.device,
        outcome=landed.outcome,
        readAt=lease.at,
        says=_summary(prepared.reading.record) if kept and prepared.reading else None,
        error=landed.error,
        destination=result.destination if isinstance(result, Verdict) else None,
        despite200=(landed.outcome == "http-gone" and status == 200) or None,
        changed=_changed_facts(before.rendered(lease.device), after.rendered(lease.device)) or None,
    )
    if (kept or (isinstance(result, Verdict) and result.reason in CANONICAL_VERDICTS)) and (
        named := prepared.reading and prepared.reading.record.canonical
    ):
        landed.registered = await canonicals.report(session, router, [Report(address, named, "render", lease.at)])
    if kept and check:
        landed.judged = await render_check.judge(session, router, before, lease, check)
    if not kept:
        if isinstance(result, Verdict) and result.destination and status in _PERMANENT:
            await _follow(session, router, result.destination)
        landed.evicted = await retention.evict(session, router.settings.discovery)
    return landed


async def _canonical_page(session: Session, router: Router, page: Page, reading: Reading | None) -> Page | None:
    """The other URL that an unlisted page names as its canonical, if anything is stored for it."""
    canonical = results.canonical_key(reading, router)
    if not canonical or canonical == page.key or (page.target and page.target.listed):
        return None
    return next(iter(await session.existing([urls.digest(canonical)])), None)


async def _follow(session: Session, router: Router, destination: str) -> None:
    """A permanent redirect's destination is discovered like a crawler's URL, so that no chain of them is endless."""
    address = router.locate(destination)
    if isinstance(address, Address) and not address.route.passthrough:
        page: Page = await session.page(address)
        if page.target is None and await retention.admit_discovery(session, router.settings.discovery):
            session.put(misses.discovered(page, address, router.settings.devices, session.now, at_once=True))


def _summary(record: Record) -> str | None:
    """Enough for the timeline to show what a crawler read, long after the copy is gone."""
    offers = (record.product and record.product.offers) or ()
    stated = dict.fromkeys(
        " ".join(filter(None, (offer.price, offer.currency, offer.availability))) for offer in offers
    )
    name = (record.product and record.product.name) or record.h1 or record.title
    return ", ".join(filter(None, (name and f"“{name[:80]}”", *stated)))[:_SUMMARY_LENGTH] or None


def _changed_facts(before: Copy | None, after: Copy | None) -> dict[str, tuple[object, object]]:
    if not (before and after and before.record and after.record) or before.record == after.record:
        return {}
    old, new = (_flat(msgspec.to_builtins(records.unpack(record))) for record in (before.record, after.record))
    return {fact: (old.get(fact), new.get(fact)) for fact in old | new if old.get(fact) != new.get(fact)}


def _flat(facts: dict[str, object], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in facts.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
