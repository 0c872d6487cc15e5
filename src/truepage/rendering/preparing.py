"""Reads and compresses a snapshot, before the transaction that stores it."""

from collections.abc import Sequence

from isal import igzip

from truepage.audit import facts as audit_facts
from truepage.audit.facts import AuditFacts
from truepage.checking.inputs.capture import Capture, capture
from truepage.checking.inputs.review import Review
from truepage.checking.inputs.shown import Shown
from truepage.checking.rules.comparators import vouched_facts
from truepage.extract import record
from truepage.extract.reader import parse, read_page, read_tree
from truepage.extract.record import Reading
from truepage.links.extraction import links_in
from truepage.model import urls
from truepage.model.copy import ROW_BYTES, Claims, Copy
from truepage.model.events import TextChange
from truepage.model.routes import Router
from truepage.model.schedule import LeasedJob
from truepage.model.structs import Frozen, replace
from truepage.rendering import auditing, versions
from truepage.rendering.snapshot import NoSnapshot, Snapshot
from truepage.rendering.versions import Fingerprint


class Prepared(Frozen, frozen=True):
    """A snapshot that has been parsed and compressed, which would take too long inside a transaction."""

    snapshot: Snapshot | NoSnapshot
    reading: Reading | None = None
    copy: Copy | None = None
    gzipped: bytes = b""
    length: int = 0
    may_not_exist: bool = False
    """The site's not-found screen could not be learned in time to compare the page with it."""
    capture: Capture | None = None
    review: Review | None = None
    fingerprint: Fingerprint = Fingerprint()
    links: Sequence[str] = ()
    """This is left empty unless links are followed."""
    facts: AuditFacts = AuditFacts()
    text_changes: tuple[TextChange, ...] = ()


def prepare(snapshot: Snapshot | NoSnapshot, job: LeasedJob, router: Router) -> Prepared:
    if isinstance(snapshot, NoSnapshot):
        return Prepared(snapshot)
    headers, address = "".join(f"{name}: {value}\n" for name, value in snapshot.headers), job.address
    copy = Copy("render", snapshot.status, headers, None, job.lease.at, address.route.label, size=ROW_BYTES)
    if snapshot.html is None:
        return Prepared(snapshot, copy=copy)
    body = snapshot.html.encode(errors="replace")
    tree, gzipped = parse(snapshot.html.removeprefix("\ufeff")), igzip.compress(body, 3, mtime=0)
    markup = audit_facts.markup_of(tree, address, router)
    reading = read_tree(tree.clone(), len(snapshot.html), address.key, snapshot.headers, job.lease.at)
    canonical = router.canonical_key(reading.record.canonical)
    claims = Claims(record.pack(reading.record), canonical and urls.document_id(canonical))
    if snapshot.document and (rule := router.rule_for(address)):
        document, charset = snapshot.document
        stated = read_page(document, address.key, charset=charset, headers=snapshot.headers, now=job.lease.at).record
        claims = replace(claims, vouched=vouched_facts(rule, reading.record, stated))
    copy = replace(copy, body=urls.digest(body), size=copy.size + len(gzipped), claims=claims)
    prepared = Prepared(snapshot, reading, copy, gzipped, len(body))
    if snapshot.status != 200:
        return prepared
    shell = auditing.shell_of(snapshot, router)
    render = audit_facts.AuditedRender(
        address, snapshot.html, len(body), snapshot.headers, reading.record, markup, shell
    )
    facts = audit_facts.facts_of(render, router)
    if router.settings.discovery.follow_links:
        robots = [value for name, value in snapshot.headers if name == "x-robots-tag"]
        prepared = replace(prepared, links=links_in(tree, address, router, robots))
    # This comes last, since it takes the tree apart.
    prepared = replace(prepared, fingerprint=versions.fingerprint(tree, snapshot.html, copy), facts=facts)
    if not snapshot.fetched:
        return prepared
    captured = capture(
        snapshot.fetched, router, address, job.lease.device, Shown(snapshot.html, claims.record), job.lease.at
    )
    return replace(prepared, capture=captured)
