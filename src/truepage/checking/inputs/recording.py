"""Stores a render's inputs and what its review has learned, in the transaction that stores the render."""

from truepage.checking.hook import index as hook_index
from truepage.checking.inputs import answers, storage
from truepage.checking.inputs.capture import Captured
from truepage.checking.inputs.checker import judge_pages, store_check
from truepage.checking.inputs.decision import Input, InputState
from truepage.checking.inputs.review import Review
from truepage.config.values import Device
from truepage.db.json_values import as_json
from truepage.db.session import Session
from truepage.metrics.declared import AUDITS
from truepage.model import findings, schedule
from truepage.model.copy import Copy, Use
from truepage.model.findings import Outdated
from truepage.model.page import Page
from truepage.model.routes import Router
from truepage.model.schedule import LeasedJob
from truepage.model.structs import replace

_ASKED_AT_MOST_EVERY = 10


def copy_for(found: Review, copy: Copy, *, borrowed: bool) -> Copy:
    on_a_sample = found.build if borrowed and found.agreement and found.agreement.build != found.build else ""
    return replace(
        copy, inputs=replace(found.inputs, borrowed=borrowed, sampled_build=on_a_sample), change_gap=found.change_gap
    )


async def record(
    session: Session, router: Router, job: LeasedJob, found: Review, devices: list[Device], *, learns: bool
) -> None:
    """Call this once the page has been put with its new copies, and before anything flushes the session."""
    page, changed_meanwhile = session.current(job.address.id), False
    # A check locks inputs before endpoints and answers, so a render must too.
    stored = await storage.inputs(session, found.replaces | {use.id for use in found.inputs.uses}, lock=True)
    for one, use in sorted(
        zip(found.capture.inputs, found.inputs.uses, strict=True), key=lambda pair: pair[1].endpoint
    ):
        await session.sql.rows("add_endpoint", id=use.endpoint, label=one.label)
    for endpoint, update, recheck in sorted(found.updates, key=lambda update: update[0]) if learns else ():
        before = await storage.locked_lessons(session, endpoint)
        await storage.save_lessons(session, endpoint, before, update(before), recheck=recheck)
    for one, use in sorted(zip(found.capture.inputs, found.inputs.uses, strict=True), key=lambda pair: pair[1].id):
        changed_meanwhile |= await _store_input(session, router, job, one, use, stored.get(use.id))
    if hook_index.is_kept(router):
        await hook_index.add_url(session, router, page)
        await hook_index.add_inputs(session, page.id, found.capture.inputs, found.inputs.uses)
    for labels in found.audits if learns else ():
        session.after_commit(AUDITS.add, *labels)
    session.put(_scheduled(page, router, job, found, devices, session.now))
    if changed_meanwhile:
        await session.flush()
        [check] = await judge_pages(session, [job.address])
        await store_check(session, router, check, None)


async def _store_input(
    session: Session, router: Router, job: LeasedJob, one: Captured, use: Use, known: Input | None
) -> bool:
    """Returns whether a check has had another answer since the render began."""
    is_code, state = one.request.is_code, InputState(use.version, job.lease.at)
    if known is None:
        due_at = session.now + (router.settings.change_probe.deploy_check.interval or 0) if is_code else None
        row = {"id": use.id, "endpoint": use.endpoint, "request": as_json(one.request), "due_at": due_at}
        await session.sql.rows("add_input", version=use.version, state=as_json(state), **row)
    if not await session.sql.rows("has_answer", input_id=use.id, version=use.version):
        await session.sql.rows("add_answer", input_id=use.id, version=use.version, data=answers.pack(one.answer))
    if known is None or known.state.version == use.version or use.dispute:
        return False
    if known.state.asked_at >= job.lease.at:
        return True
    if not await session.sql.rows("another_user", input_id=use.id, url_id=job.address.id):
        kept = known.state
        await storage.save_state(session, known, replace(state, streaks=kept.streaks, volatile=kept.volatile))
    else:
        # The render has seen a change that other pages may need to hear of. A check says whether it is noise.
        due_at = max(session.now, known.state.asked_at + _ASKED_AT_MOST_EVERY * bool(known.state.source))
        await session.sql.rows("bring_input_forward", id=use.id, due_at=due_at)
    return False


def _scheduled(page: Page, router: Router, job: LeasedJob, found: Review, devices: list[Device], now: float) -> Page:
    page = page.with_target(agreement=found.agreement, by_inputs=router.rule_for(job.address) is None)
    if instant := found.inputs.instant:
        page, _ = findings.apply(page, Outdated(devices=devices, since=instant.at), now)
    if disputes := max(use.disputes for use in found.inputs.uses) if found.inputs.uses else 0:
        # It may be a cache that lags, so the page is looked at again soon.
        retry_at = now + schedule.back_off(router.settings.render.retry_after, disputes - 1, job.address.route.interval)
        for device in devices:
            page = page.with_job(device, due_at=min(page.job(device).due_at, retry_at))
    return page
