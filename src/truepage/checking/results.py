"""Stores what follows from a rule's observations, whoever asked."""

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from truepage.checking.rules import guard
from truepage.checking.rules.call_failures import believed_gone, may_be_gone, screened
from truepage.checking.rules.comparators import value_of
from truepage.checking.rules.decision import Decision, Options, decide
from truepage.checking.rules.observation import Observation, ProbeResult
from truepage.config.values import Device
from truepage.db.rate_limits import CallRate
from truepage.db.session import Session
from truepage.entities import registry
from truepage.entities.registry import CanonicalReport
from truepage.metrics.declared import DRY_RUN_PROBES, PROBES, RENDERS_SAVED
from truepage.model.events import ServedWrong
from truepage.model.freshness import invalidation_times
from truepage.model.page import Page
from truepage.model.routes import Router, Rule

Asker = Literal["sweep", "canary", "check", "render-check", "hook"]
Decided = list[tuple[ProbeResult, Decision]]


class Allowance(NamedTuple):
    """How many more pages may be rendered with no change at the origin behind them."""

    mismatches: float = math.inf
    unproven: float = 0


_ANY_MISMATCH = Allowance()


async def store_results(
    session: Session,
    router: Router,
    results: Sequence[ProbeResult],
    asker: Asker,
    *,
    dry_run: bool = False,
    left: Allowance = _ANY_MISMATCH,
    unserved: Device | None = None,
) -> Decided:
    """The findings and the new baselines are stored together or not at all. No crawler has seen `unserved`'s copy."""
    settings, decided, reports, witnessed = router.settings, Decided(), [], []
    dry_run = dry_run or settings.change_probe.dry_run
    await session.pages([result.address for result in results])
    all_disarmed, covers = await guard.disarmed(session), await session.covers()
    mismatches_left, unproven_left = left
    for result in results:
        address, rule, _ = result
        page, disarmed = session.current(address.id), all_disarmed[rule.label, address.site]
        if (seen := screened(page, rule, result.observation)) is not result.observation:
            result = ProbeResult(address, rule, seen)
        options = Options(
            session.now,
            min(settings.render.retry_after, address.route.interval),
            disarmed,
            dry_run,
            mismatches_left > 0,
            invalidation_times(covers, address).verifiable if covers else None,
            unproven_left > 0 and settings.change_probe.render_check,
            asker,
        )
        decision = decide(page, rule, seen, options)
        mismatches_left -= decision.unexplained
        unproven_left -= decision.unproven
        session.put(decision.page)
        for event in decision.events:
            if not (isinstance(event, ServedWrong) and event.device == unserved):
                session.record(page.id, event)
        decided.append((result, decision))
        witnessed += [(rule.label, address.site, field, agreed) for field, agreed in decision.witnessed]
        if address.route.entity_prefix and (named := _canonical_in(decision.page, rule, seen, disarmed)) is not None:
            reports.append(CanonicalReport(address, named, "check" if asker == "check" else "probe", seen.asked_at))
    await _slow_down_for_struggles(session, router, decided)
    await guard.count(session, router, witnessed)
    if reports:
        await registry.report(session, router, reports, dry_run=dry_run)
    session.after_commit(_count, decided, dry_run=dry_run)
    return decided


async def render_gone(session: Session, ids: Sequence[str], asker: Asker) -> None:
    for page in await session.existing(ids):
        if may_be_gone(page):
            after, events = believed_gone(page, asker, session.now)
            session.put(after, *events)


def _canonical_in(page: Page, rule: Rule, seen: Observation, disarmed: Collection[str]) -> object:
    """Returns the value of the slot that is mapped to `canonical`, unless that field can't be trusted for this page."""
    held = page.target.held if page.target else ()
    for field in rule.fields:
        if field.fact == "canonical" and field.id not in disarmed and field.label not in held:
            vouched = any("canonical" in copy.claims.vouched for copy in page.copies.values())
            named = value_of(seen.values.get(field.path))
            if (field.compare != "same" or vouched) and named not in (None, ""):
                return named
    return None


async def _slow_down_for_struggles(session: Session, router: Router, decided: Decided) -> None:
    """Each endpoint is slowed once, by the longest pause that it asked for."""
    struggles = sorted(
        (router.endpoint_of(rule, address.site), seen.retry_after or 0, seen.asked_at + seen.age)
        for (address, rule, seen), _ in decided
        if seen.struggling
    )
    for endpoint, retry_after, sent_at in {struggle[0]: struggle for struggle in struggles}.values():
        await CallRate(session, router, endpoint).slow_down(sent_at, retry_after)


def _count(decided: Decided, *, dry_run: bool) -> None:
    for result, decision in decided:
        PROBES.add(result.rule.label, decision.outcome)
        if dry_run:
            DRY_RUN_PROBES.add(result.rule.label, decision.outcome)
        elif not decision.triggered and (decision.caught_up or decision.ignored or decision.verified):
            RENDERS_SAVED.add("caught-up" if decision.caught_up else "ignored" if decision.ignored else "verified")
