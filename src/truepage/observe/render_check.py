"""The render check: a render gets a baseline of its own, and is compared with it when it lands.

If the two disagree, the origin is asked again which is right.
"""

from collections.abc import Sequence
from typing import Literal

from truepage.config.values import Device
from truepage.core import schedule
from truepage.core.pages import Copy, Lease, Page
from truepage.core.probe import holds
from truepage.core.probe.decision import Terms, decide
from truepage.core.probe.evidence import Evidence
from truepage.core.routes import Address, Router
from truepage.observe import probes
from truepage.observe.probes import Judged, Sighting
from truepage.store import guards
from truepage.store.queue import Job
from truepage.store.session import Session

_REFUSALS_AT_ONCE = 2
_RESTLESS_AFTER = 3
_RESTLESS = "the origin's values changed again with every render"


async def is_restless(session: Session, address: Address) -> bool:
    """A slot that differs at every call would have each device's render withdraw the other's, without end."""
    baseline = (await session.page(address)).baseline
    return bool(baseline and baseline.changes_in_a_row >= _RESTLESS_AFTER)


async def judge_before(session: Session, router: Router, job: Job, sighting: Sighting) -> tuple[Job, Judged]:
    """The render has read nothing yet, so its lease begins again after whatever this answer triggers."""
    judged = await probes.judge(session, router, [sighting], "render-check")
    page, lease = session.current(job.address.id), job.lease
    if not page.target or page.target.lease != lease:
        return job, judged
    session.put(page := schedule.lease(page, lease.device, lease.node, session.now, router.settings.render.lease))
    assert page.target and page.target.lease
    return job._replace(lease=page.target.lease, has_baseline=judged.decisions[0][1].outcome != "failed"), judged


async def reason_to_ask(
    session: Session, router: Router, job: Job, copy: Copy
) -> Literal["disagrees", "uncompared"] | None:
    """Why the origin should be asked again, now that the page has been rendered."""
    evidence = await against_baseline(session, router, job.address, await session.page(job.address), copy)
    if evidence and evidence.disagreeing:
        return "disagrees"
    return "uncompared" if evidence and job.has_baseline and evidence.uncompared() else None


async def against_baseline(
    session: Session, router: Router, address: Address, page: Page, copy: Copy | None
) -> Evidence | None:
    rule = router.rule_for(address)
    if not (rule and copy and page.baseline):
        return None
    values = {path: value for path, (value, _) in page.baseline.values.items()}
    return Evidence(rule, copy, values, (await guards.disarmed(session))[rule.label, address.site], page.key)


def shows_what_it_missed(page: Page, lease: Lease, evidence: Evidence | None) -> bool:
    """Whether a render that began before its trigger had caught up with it all the same."""
    owed = page.turn(lease.device).owed
    if not (owed and evidence) or evidence.disagreeing:
        return False
    return all(evidence.caught_up(path, old) for path, old in owed.items())


def settled(page: Page, job: Job, evidence: Evidence | None, router: Router, now: float) -> Page:
    """The page with its new copy, and the disputes that this copy ends or keeps up."""
    device, rule, checks = job.lease.device, router.rule_for(job.address), router.settings.change_probe.render_check
    # A baseline from before a time with no rule says nothing about what this render saw.
    page = holds.within(page if rule else page.but(baseline=None), rule)
    page = page.with_turn(device, without_baseline=bool(rule and checks and not job.has_baseline))
    if evidence is None:
        return page
    if evidence.disagreeing and checks and not router.settings.change_probe.dry_run:
        page = page.with_copy(device, page.copies[device].but(check_state="owed"))
    return holds.after_render(
        page, device, evidence, now, router.settings.render.retry_after, job.address.route.interval
    )


async def judge(session: Session, router: Router, before: Page, lease: Lease, check: Sighting) -> Judged:
    """Runs the decision on the landed page. The copy that it replaced may have been served while wrong, too."""
    replaced, (address, rule, seen) = Judged(), check
    terms = Terms(session.now, 0, (await guards.disarmed(session))[rule.label, address.site])
    found = [found for found in decide(before, rule, seen, terms).detections if found.device == lease.device]
    await probes.record_detections(session, replaced, before, found, "render-check")
    judged = await probes.judge(session, router, [check], "render-check", unserved=lease.device if found else None)
    judged.served_wrong += replaced.served_wrong
    page, triggered = session.current(address.id), judged.decisions[0][1].triggered
    if lease.device in triggered and not router.settings.change_probe.dry_run:
        earlier = before.turn(lease.device)
        refusals = 1 + (earlier.setbacks if earlier.error in (None, _RESTLESS) else 0)
        page = page.with_turn(lease.device, setbacks=refusals)
        if (repeats := refusals - _REFUSALS_AT_ONCE - 1) >= 0:
            wait = schedule.back_off(router.settings.render.retry_after, repeats, address.route.interval)
            page = _rested(page, triggered, refusals, session.now + wait)
        session.put(page)
    return judged


def _rested(page: Page, devices: Sequence[Device], refusals: int, until: float) -> Page:
    """A slot that differs at every call would have each render's check ask for the next render, without end."""
    assert page.target
    for device in page.target.turns.keys() & devices:
        page = page.with_turn(device, due_at=until, setbacks=refusals, error=_RESTLESS, waiting=False)
    return page
