"""Stores what a batch of a pass has found, and counts it, in the transaction that ends the batch's lease."""

from collections.abc import Sequence
from typing import NamedTuple

from truepage.checking.inputs import checker as inputs
from truepage.checking.inputs.checker import PageCheck
from truepage.checking.pass_leasing import LeasedBatch
from truepage.checking.pass_state import Absences, Pass
from truepage.checking.passes import (
    Ended,
    all_endpoints,
    end,
    get,
    given_up,
    hand_back,
    progress_of,
    render_the_gone,
    save,
)
from truepage.checking.results import Allowance, store_results
from truepage.checking.rules.decision import Decision
from truepage.checking.rules.observation import ProbeResult
from truepage.checking.rules.probe import MOST_STRUGGLES
from truepage.db.session import Session
from truepage.model.routes import Address, Router

_ERRORS_KEPT = 10
_URLS_KEPT = 20
_MOST_UNDECIDED = 500


class _Counted(NamedTuple):
    address: Address
    rule: str
    decision: Decision | None
    error: str | None
    struggling: bool


async def store_batch(
    session: Session, router: Router, batch: LeasedBatch, results: Sequence[ProbeResult]
) -> Ended | None:
    run = await get(session, batch.pass_id, lock=True)
    assert run
    most = router.settings.change_probe.max_triggers_per_sweep
    left = Allowance(most - run.unexplained, most - run.record.unproven)
    decided = await store_results(session, router, results, run.kind, dry_run=run.dry_run, left=left)
    for address, _, seen in results if run.kind == "sweep" and not run.dry_run else ():
        # A failed call goes to the back too, or a few products that always fail would lead every sweep and stop it.
        if seen.error and (page := session.current(address.id)).target:
            session.put(page.with_target(checked_at=seen.asked_at + seen.age))
    counts = [
        _Counted(one.address, one.rule.label, found, one.observation.error, one.observation.struggling)
        for one, found in decided
    ]
    sent_at = min((seen.asked_at + seen.age for _, _, seen in results), default=None)
    return await _finish_batch(session, router, run, batch, counts, sent_at)


async def store_input_batch(
    session: Session, router: Router, batch: LeasedBatch, checks: Sequence[PageCheck]
) -> Ended | None:
    run, counts = await get(session, batch.pass_id, lock=True), []
    assert run
    await session.pages([check.address for check in checks])
    for check in checks:
        decision = await inputs.store_check(session, router, check, run.kind, dry_run=run.dry_run)
        counts.append(_Counted(check.address, batch.endpoint, decision, inputs.error_of(check), check.struggling))
        if not decision and (page := session.current(check.address.id)).target and not run.dry_run:
            session.put(page.with_target(checked_at=session.now))
    return await _finish_batch(session, router, run, batch, counts, batch.horizon)


async def _finish_batch(
    session: Session, router: Router, run: Pass, batch: LeasedBatch, counts: list[_Counted], sent_at: float | None
) -> Ended | None:
    # A batch that has gone to another node, or whose pass has stopped, is stored but not counted.
    if run.ended_at is not None or not (leased := run.batches.pop(batch.token, None)):
        return None
    progress = progress_of(run, batch.endpoint)
    for one in counts:
        run.visited += 1
        if one.decision:
            _count(run, one.rule, one.decision, one.error)
        if (sample := run.samples.get(one.rule)) and (not one.decision or one.decision.outcome == "failed"):
            sample.unanswered += 1
        if progress.struggles < MOST_STRUGGLES:
            progress.struggles = progress.struggles + 1 if one.struggling else 0
    await render_the_gone(session, run, at_the_end=False)
    hand_back(run, batch.endpoint, set(leased.ids) - {one.address.id for one in counts})
    if run.kind == "sweep" and run.horizon > batch.horizon and sent_at is not None:
        # The sweep was asked for again meanwhile, so it must come back to these URLs.
        if batch.endpoint in router.input_endpoints:
            hand_back(run, batch.endpoint, leased.ids)
        else:
            progress.cursor = min(progress.cursor, (sent_at, ""))
    if set(given_up(run)) >= set(all_endpoints(router)):
        return await end(session, router, run)
    await save(session, run)
    return None


def _count(run: Pass, rule: str, decision: Decision, error: str | None) -> None:
    record = run.record
    run.unexplained += decision.unexplained
    record.probed += 1
    setattr(record, decision.outcome, getattr(record, decision.outcome) + 1)
    record.caught_up += decision.caught_up
    record.ignored += decision.ignored
    record.page_mismatch += decision.mismatch
    record.held += decision.held
    record.triggered += bool(decision.triggered)
    record.deferred += decision.deferred and not decision.triggered
    record.verified += decision.verified
    record.unproven += decision.unproven
    for counts, names in ((record.slot_changes, decision.changed_slots), (record.field_mismatch, decision.differing)):
        of_rule = counts.setdefault(rule, {})
        for name in names:
            of_rule[name] = of_rule.get(name, 0) + 1
    if error and (error in record.errors or len(record.errors) < _ERRORS_KEPT):
        record.errors[error] = record.errors.get(error, 0) + 1
    if error and len(record.failed_urls) < _URLS_KEPT:
        record.failed_urls[decision.page.key] = error
    absences = run.absences.get(rule) or run.absences.setdefault(rule, Absences())
    absences.answered += decision.outcome != "failed"
    absences.gone += decision.may_be_gone
    if decision.may_be_gone and len(absences.undecided) < _MOST_UNDECIDED:
        absences.undecided.append(decision.page.id)
    if (sample := run.samples.get(rule)) and decision.outcome in ("unchanged", "changed"):
        sample.compared += 1
        sample.changed += decision.outcome == "changed"
