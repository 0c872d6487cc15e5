"""Landing a render: everything that follows from it is stored in the transaction that ends its lease."""

from dataclasses import dataclass, field

import msgspec
from isal import igzip

from truepage.core import landing, misses, results, schedule, urls
from truepage.core.facts import record as records
from truepage.core.facts.reader import Reading, read_page
from truepage.core.facts.record import Record
from truepage.core.pages import CANONICAL_VERDICTS, ROW_BYTES, Copy, Page, Verdict
from truepage.core.probe.evidence import vouched_facts
from truepage.core.rendered import NoSnapshot, Snapshot
from truepage.core.routes import Address, Router
from truepage.observe import canonicals, render_check
from truepage.observe.canonicals import Registered, Report
from truepage.observe.probes import Judged, Sighting
from truepage.store import limits, queue, retention, room
from truepage.store.queue import Job
from truepage.store.session import Session

_PERMANENT = (301, 308)
_SUMMARY_LENGTH = 200


@dataclass(frozen=True)
class Prepared:
    """A snapshot with the slow work done, which is no work for a transaction."""

    snapshot: Snapshot | NoSnapshot
    reading: Reading | None = None
    copy: Copy | None = None
    gzipped: bytes = b""
    length: int = 0


@dataclass
class Landed:
    outcome: str
    error: str | None = None
    evicted: int = 0
    judged: Judged = field(default_factory=Judged)
    registered: Registered = field(default_factory=Registered)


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
    """`check` is what the origin said after the render was made, if it disagreed with the baseline."""
    address, lease, snapshot = job.address, job.lease, prepared.snapshot
    page = await session.page(address)
    if isinstance(snapshot, Snapshot) and snapshot.throttled:
        pace, rate = queue.render_pace(address.site), queue.render_rate(router)
        await limits.slow_down(session, pace, rate, lease.at, snapshot.retry_after)
    result = results.judge(
        snapshot,
        prepared.reading,
        address,
        router,
        previous=page.turn(lease.device).substance if page.target else None,
        listed=bool(page.target and page.target.listed),
        canonical_in_rotation=await _canonical_in_rotation(session, router, address, prepared.reading),
    )
    copy, kept = prepared.copy, isinstance(result, results.Keep)
    evidence = await render_check.against_baseline(session, router, address, page, copy) if kept else None
    obstacle: str | None = landing.obstacle(page, lease)
    if copy and prepared.gzipped and not await room.admits(session, router.settings, copy.size):
        copy, obstacle = None, "store-full" if kept else obstacle
    if obstacle and not (obstacle == "superseded" and render_check.shows_what_it_missed(page, lease, evidence)):
        session.put(schedule.release(page, lease))
        session.note(page.id, "render", device=lease.device, outcome=obstacle)
        return Landed(obstacle)
    if obstacle:
        page = schedule.unfile_trigger(page, lease.device)
    if isinstance(result, results.Failure) and not (isinstance(snapshot, Snapshot) and _declares_error(snapshot)):
        copy = None
    if copy and copy.body:
        session.offer_body(copy.body, prepared.gzipped)
    after = landing.land(page, lease, result, copy, session.now, router.settings, address.route.interval)
    if evidence:
        after = render_check.settled(after, lease, evidence, router, address, session.now)
    session.put(after)
    landed = Landed(results.outcome(result), result.message if isinstance(result, results.Failure) else None)
    session.note(
        page.id,
        "render",
        device=lease.device,
        outcome=landed.outcome,
        readAt=lease.at,
        says=_summary(prepared.reading.record) if kept and prepared.reading else None,
        error=landed.error,
        destination=result.destination if isinstance(result, Verdict) else None,
        changed=_changed_facts(page.rendered(lease.device), after.rendered(lease.device)) or None,
    )
    if (kept or (isinstance(result, Verdict) and result.reason in CANONICAL_VERDICTS)) and (
        named := prepared.reading and prepared.reading.record.canonical
    ):
        landed.registered = await canonicals.report(session, router, [Report(address, named, "render", lease.at)])
    if kept and check:
        landed.judged = await render_check.judge(session, router, page, lease, check)
    if not kept:
        if isinstance(result, Verdict) and result.destination and copy and copy.status in _PERMANENT:
            await _follow(session, router, result.destination)
        landed.evicted = await retention.evict(session, router.settings.discovery)
    return landed


def _declares_error(snapshot: Snapshot) -> bool:
    return snapshot.declared and snapshot.status >= 400 and snapshot.html is not None


async def _canonical_in_rotation(session: Session, router: Router, address: Address, reading: Reading | None) -> bool:
    canonical = results.canonical_key(reading, router)
    if not canonical or canonical == address.key or urls.document(canonical) != urls.document(address.key):
        return False
    return any(page.target and page.target.in_rotation for page in await session.existing([urls.digest(canonical)]))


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
