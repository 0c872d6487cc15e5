"""Before a render that nothing has demanded, the page's inputs are asked. If they confirm it, it is not rendered."""

import math
import random
from functools import partial

from truepage.checking import mass_change
from truepage.checking.inputs import storage
from truepage.checking.inputs.checker import InputChecker, PageCheck, checkable, judge_pages, store_check
from truepage.checking.inputs.review import AUDITS_OF_SKIPPED
from truepage.checking.render_lease import begin_again
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.metrics.declared import RENDERS_SAVED
from truepage.model import schedule
from truepage.model.findings import Confirmed
from truepage.model.freshness import RENDERED, Freshness, freshness, invalidation_times
from truepage.model.job import Urgency
from truepage.model.page import Page
from truepage.model.routes import Router
from truepage.model.schedule import LeasedJob

_OLDEST_ANSWER = 0.8
"""An answer is reused up to this share of the interval. The next interval then counts from that answer."""


async def unless_confirmed(store: Store, checker: InputChecker, router: Router, job: LeasedJob) -> LeasedJob | None:
    """Returns the job if the page must still be rendered."""
    if not router.checks_inputs or router.settings.change_probe.dry_run:
        return job
    page, state = await store.read(partial(_if_it_may_stand, router=router, job=job))
    if state is None or random.random() < AUDITS_OF_SKIPPED:
        return job
    if state == "outdated":
        # The changes that queued it may have proved to be quiet since, which needs no call to find out.
        [check] = await store.read(partial(judge_pages, addresses=[job.address]))
        if job.lease.device not in check.verdicts or check.verdicts[job.lease.device][1].kind != "confirmed":
            return job
    else:
        copy, last = page.copies[job.lease.device], await mass_change.read(store.look_up, job.address.site)
        since = store.now() - (0 if state == "unverified" else _OLDEST_ANSWER * job.address.route.interval)
        # The copy's own render is no evidence that it is still right.
        since = max(since, math.nextafter(copy.read_at, math.inf), last.at)
        check = await checker.check(router, page, job.address, since, "due-check")
    return await store.write(partial(_store, router=router, job=job, check=check))


async def _if_it_may_stand(session: Session, router: Router, job: LeasedJob) -> tuple[Page, Freshness | None]:
    page, now = await session.page(job.address), session.now
    if not (page.target and (copy := checkable(page, job.lease.device)) and copy.inputs):
        return page, None
    due, instant = page.job(job.lease.device), copy.inputs.instant
    is_demanded = due.must_render or due.failures or due.disputes or (instant and instant.at <= now)
    is_disputed = any(use.disputes for use in copy.inputs.uses)
    if is_demanded or is_disputed or copy.inputs.unchecked or now >= copy.read_at + router.settings.page.max_age:
        return page, None
    invalidated = invalidation_times(await session.covers(), job.address, copy.route)
    state = freshness(copy, now, job.address.route, router.settings, invalidated)
    return page, state if state in RENDERED or state in ("outdated", "unverified") else None


async def _may_be_unheard(session: Session, router: Router, page: Page, job: LeasedJob) -> bool:
    """Whether a price may have changed elsewhere on the site without being remembered."""
    copy = page.copies[job.lease.device]
    lessons = await storage.lessons(session, (use.endpoint for use in copy.inputs.uses) if copy.inputs else ())
    return bool(router.rules) or any(one.forgot_at > copy.read_at for one in lessons.values())


async def _store(session: Session, router: Router, job: LeasedJob, check: PageCheck) -> LeasedJob | None:
    lease, decision = job.lease, await store_check(session, router, check, "due-check", counts_from=check.since)
    page, state = await _if_it_may_stand(session, router, job)
    if not page.target or page.target.lease != lease:
        return None
    _, verdict = check.verdicts.get(lease.device, (None, None))
    is_confirmed = decision and verdict and verdict.kind == "confirmed" and state in RENDERED
    if not (is_confirmed and verdict) or (
        verdict.has_unseen_prices and await _may_be_unheard(session, router, page, job)
    ):
        return await begin_again(session, router, page, job)
    session.apply(page, Confirmed(at=verdict.at, devices=[lease.device], whole=True, renews=True))
    page = schedule.release(session.current(page.id), lease)
    copy = page.copies[lease.device]
    due_at = min(
        schedule.due_after(page.id, copy, job.address.route.interval), copy.read_at + router.settings.page.max_age
    )
    session.put(page.with_job(lease.device, due_at=due_at, urgency=Urgency.ROUTINE, waiting=False, read_at=lease.at))
    session.after_commit(RENDERS_SAVED.add, "confirmed")
    return None
