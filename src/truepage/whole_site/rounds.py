"""Readies a stored page for each round of a run, where the service's waits and back-offs have no place."""

from truepage.config.values import Device
from truepage.model import findings, schedule
from truepage.model.findings import Suspect
from truepage.model.job import Urgency
from truepage.model.page import Page
from truepage.model.routes import Router
from truepage.model.structs import replace


def resumed(page: Page, now: float, router: Router, invented: str, *, accept: bool) -> Page:
    """A back-off or a lease means nothing in a new run, and what was stored last time was reachable then."""
    if not (address := router.stored_at(page.key)):
        return Page(page.id, page.key)
    device = router.settings.devices[0]
    page = page.targeted(address, (device,), now).with_target(lease=None, linked=page.key != invented)
    skip, copy = page.job(device).skip, page.rendered(device)
    page = replace(page, copies={one: copy for one, copy in page.copies.items() if one == device})
    if accept and copy and copy.doubtful:
        page = page.with_job(device, summary=None)
    return page.with_job(device, failures=0, pending_loss=None, skip=skip and replace(skip, since=now))


def queued(page: Page, now: float) -> Page:
    return findings.apply(page, Suspect(urgency=Urgency.ROUTINE), now)[0]


def tried_again(page: Page, now: float, device: Device, *, only_shrunk: bool) -> Page:
    """The service would wait some minutes before it believed that a page has shrunk. Here a second render does."""
    job, copy = page.job(device), page.rendered(device)
    may_pass = job.error or (copy and copy.doubtful and not (job.summary and job.summary.shrunk))
    if not (job.pending_loss and job.pending_loss.read_at if only_shrunk else may_pass):
        return page
    page = page.with_job(device, pending_loss=job.pending_loss and replace(job.pending_loss, read_at=0))
    return schedule.enqueue(page, now, Urgency.ROUTINE)


def believed(page: Page, device: Device, interval: float) -> Page:
    """What has been accepted is in no doubt, or it would be rendered in every run."""
    copy, summary = page.rendered(device), page.job(device).summary
    if not (copy and copy.doubtful and summary):
        return page
    page = page.with_copy(device, replace(copy, doubtful=False))
    due_at = schedule.due_after(page.id, copy, interval)
    return page.with_job(device, summary=replace(summary, shrunk=False), due_at=due_at)
