"""Decides how much of a render to believe, given what happened while it ran and how its site and page have fared."""

from truepage.extract.placeholder import shows_no_content
from truepage.model.copy import Copy
from truepage.model.job import RenderLease, Skip
from truepage.model.page import Page
from truepage.model.routes import Router
from truepage.model.schedule import LeasedJob
from truepage.model.structs import replace
from truepage.rendering.incidents.detection import Ruling, set_aside
from truepage.rendering.outcome import Assessment, Failure, Keep, Outcome, confirm_loss
from truepage.rendering.snapshot import NoSnapshot, Snapshot


def is_superseded(page: Page, lease: RenderLease, outcome: Outcome, canonical: Page | None) -> bool:
    """Whether the page has been found wrong since the render began."""
    jobs = [page.job(lease.device)]
    if isinstance(outcome, Skip) and canonical and canonical.target:
        # This URL shows the canonical's page, so it may show what has just been found wrong there.
        jobs += canonical.target.jobs.values()
    return any(job.triggered_at >= lease.at for job in jobs)


def believed(assessment: Assessment, ruling: Ruling, page: Page, job: LeasedJob, router: Router, now: float) -> Outcome:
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
    outcome = confirm_loss(assessment, page.job(job.lease.device), job.lease, now, wait)
    if incident and assessment.loss and not isinstance(outcome, Failure):
        return replace(set_aside(incident, job.address.site), retry_at=None)
    return outcome


def servable(
    copy: Copy | None, snapshot: Snapshot | NoSnapshot, outcome: Outcome, assessment: Assessment
) -> Copy | None:
    """Returns what a crawler may be given of the render."""
    if isinstance(outcome, Failure):
        declares_error = isinstance(snapshot, Snapshot) and snapshot.declared and snapshot.html is not None
        return copy if declares_error and outcome.cause == "http-error" and copy and copy.status >= 400 else None
    if copy and isinstance(outcome, Keep):
        return replace(copy, placeholder=shows_no_content(assessment.content))
    if copy and copy.status == 200 and isinstance(outcome, Skip) and outcome.reason == "http-gone":
        return replace(copy, status=404, claims=replace(copy.claims, canonical=None))
    return copy
