"""Hands the audit what a render has shown of its page, given what came of the render."""

from truepage.audit import recording
from truepage.audit.facts import LONGEST_DETAIL, AuditFacts, Notes
from truepage.db.session import Session
from truepage.extract.content import Content
from truepage.extract.placeholder import placeholder_in
from truepage.model.job import Skip
from truepage.model.routes import Router
from truepage.model.schedule import LeasedJob
from truepage.origin.redaction import Redactor
from truepage.rendering import advice
from truepage.rendering.not_found.screen import INVENTED_PATH
from truepage.rendering.outcome import Failure, Keep, Outcome
from truepage.rendering.snapshot import NoSnapshot, Snapshot

_SIGN_IN_NEEDED = (401, 403)


def shell_of(snapshot: Snapshot, router: Router) -> str | None:
    """Returns the HTML that the server sent, if the browser kept it, masked as the render is."""
    kept = next((one.reply for one in snapshot.fetched if one.kind == "document"), None)
    shell = kept or (snapshot.document[0].decode(errors="replace") if snapshot.document else None)
    return shell and Redactor.of(router.settings).text(shell)


async def note_render(
    session: Session,
    router: Router,
    job: LeasedJob,
    snapshot: Snapshot | NoSnapshot,
    facts: AuditFacts,
    outcome: Outcome,
    content: Content,
) -> None:
    """Call this once the render's page has been put. A page has one set of facts, whatever its devices."""
    page, audited = session.current(job.address.id), recording.audited_device(router.settings)
    if page.target is None or job.address.path.endswith(INVENTED_PATH):
        return
    # Another device's render counts if it is stored for the audited one too, or if that has had none.
    if page.job(audited).read_at not in (None, job.lease.at):
        return
    if isinstance(outcome, Failure):
        # The facts go on describing the copy that crawlers still get.
        if any(map(page.rendered, page.copies)):
            return
        is_private = isinstance(snapshot, Snapshot) and snapshot.status in _SIGN_IN_NEEDED and not page.target.listed
        name = "placeholder" if outcome.cause == "incomplete" else "render-failed"
        facts = AuditFacts() if is_private else _only(name, advice.problem(outcome.message))
    elif isinstance(outcome, Skip) and outcome.reason == "noindex":
        facts = AuditFacts(links=facts.links, menu=facts.menu)
    elif isinstance(outcome, Skip) and outcome.reason in ("http-gone", "redirect"):
        facts = AuditFacts(Notes(destination=router.canonical_key(outcome.destination) or ""))
    elif placeholder := placeholder_in(content):
        has_errors = isinstance(snapshot, Snapshot) and snapshot.load_errors
        if placeholder.certain or (isinstance(outcome, Keep) and outcome.doubtful and has_errors):
            facts = _only("placeholder", f"it shows “{placeholder.text[:100]}”" if placeholder.text else "it is blank")
    await recording.record(session, page.id, facts)


def _only(check: str, detail: str) -> AuditFacts:
    """What else such a page lacks would only be noise."""
    return AuditFacts(Notes({check: detail[:LONGEST_DETAIL]}))
