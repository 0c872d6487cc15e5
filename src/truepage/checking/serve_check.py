"""The serve check asks the origin about a copy that is about to be served. These are its steps in the store."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from functools import partial
from typing import Literal, NamedTuple

import msgspec

from truepage.checking import mass_change, passes, timetable
from truepage.checking.inputs import checker as inputs
from truepage.checking.inputs.checker import InputChecker, PageCheck
from truepage.checking.inputs.refresh import calls_needed
from truepage.checking.results import Allowance, Asker, render_gone, store_results
from truepage.checking.rules.call_failures import endpoint_has_moved
from truepage.checking.rules.decision import Decision
from truepage.checking.rules.observation import Observation, ProbeResult
from truepage.checking.rules.probe import TIMEOUT
from truepage.config.values import Device
from truepage.db.json_values import as_json
from truepage.db.rate_limits import CallRate, Lead
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.model.copy import Copy
from truepage.model.page import FailedChecks, Page
from truepage.model.routes import Address, Router, Rule
from truepage.model.structs import Frozen, replace

_HISTORY = "serve checks"
_LONGEST_HISTORY = 86400
_CALLS_KEPT = 10
_FIRST_PAUSE = 5.0

Doubt = Literal["mass-change", "first-signs"] | None
"""What has come since the copy was last fully checked."""
Left = Literal["rule", "inputs"] | None
"""What is still to be asked after a check: the page's rule, or the inputs that got no share of the rate."""


class Claim(NamedTuple):
    """A check that this process is to make: by the rule, or else by the inputs."""

    rule: Rule | None
    doubt: Doubt
    since: float = 0
    """An input that has been asked since then is not asked again."""
    first: str | None = None
    """The inputs of this endpoint are asked first, and the rest only if those don't prove the copy wrong."""
    prepaid: Counter[str] | None = None
    """The calls that have been taken from each host's rate."""
    owes_the_rule: bool = False
    """The page's rule is asked afterwards, whatever the inputs say."""
    retry_before: float = 0
    """After a pause, the failure that led to it must not stand in for a call."""
    stands_in: bool = False
    """The rule is asked about a copy in doubt only because its inputs have failed."""


class _History(Frozen, frozen=True):
    """What the serve checks have found since the last sweep began, or for a day. It bounds the renders they cause."""

    since: float = 0
    mismatches: int = 0
    unproven: int = 0
    gone: dict[str, tuple[bool, ...]] = {}
    """For each of a rule's last few calls, whether it newly said "no such thing"."""


async def claim_check(
    session: Session,
    router: Router,
    address: Address,
    device: Device,
    invalidated_at: float | None,
    lead: Lead = Lead.ALL,
    *,
    by_rule: bool = False,
) -> Claim | float | None:
    """Returns when to try again if the rate is spent, or None if there is no check to make now."""
    page, rule, settings = await session.page(address), router.rule_for(address), router.settings.change_probe
    copy, last = page.checkable(device), await mass_change.read(session.look_up, address.site)
    if not (
        copy
        and (rule or copy.inputs)
        and not copy.is_wrong
        and timetable.check_due(copy, settings, session.now, invalidated_at, last.doubted_at)
    ):
        return None
    is_in_doubt = timetable.in_doubt(copy, last.doubted_at) and not settings.dry_run
    doubt: Doubt = ("mass-change" if timetable.in_doubt(copy, last.at) else "first-signs") if is_in_doubt else None
    # A rule knows only the page's own product, and not the other prices and texts on the page.
    wants_inputs = not by_rule and (doubt or timetable.inputs_due(copy, settings, address.route.interval, session.now))
    if rule and wants_inputs and _inputs_can_confirm(router, copy):
        rule = rule if await CallRate(session, router, address.site).backs_off_until() else None
    endpoint = router.endpoint_of(rule, address.site) if rule else address.site
    # To wait for an endpoint that has asked for a pause would hold up the checks of all others.
    if until := await CallRate(session, router, endpoint).backs_off_until():
        session.put(postponed(page, until))
        return None
    claim = Claim(rule, doubt, stands_in=bool(rule and doubt) and _inputs_can_confirm(router, copy))
    calls = Counter([endpoint])
    if not rule and copy.inputs:
        since = max(session.now - timetable.oldest_answer(settings), invalidated_at or 0, last.doubted_at)
        retry_before = 0 if settings.dry_run else min(copy.check.not_before, session.now)
        first = last.likeliest([use.endpoint for use in copy.inputs.uses]) if is_in_doubt else None
        calls = await calls_needed(session, router, inputs.ids_to_ask(page, first), since, retry_before)
        is_owed = any(one.check.state == "owed" for one in page.copies.values())
        claim = claim._replace(
            since=since, first=first, prepaid=calls, owes_the_rule=is_owed, retry_before=retry_before
        )
    if opens_at := await _take(session, router, calls, lead):
        return opens_at
    session.put(postponed(page, session.now + TIMEOUT + 5, "under-way"))
    return claim


def _inputs_can_confirm(router: Router, copy: Copy) -> bool:
    return bool(router.checks_inputs and copy.inputs and not copy.inputs.unchecked)


async def _take(session: Session, router: Router, calls: Counter[str], lead: Lead) -> float | None:
    """Takes the calls from every host or from none, since a part of a check confirms nothing."""
    rates = {endpoint: CallRate(session, router, endpoint) for endpoint in sorted(calls)}
    if (opens_at := max([0, *[await rate.opens_for_check(lead) for rate in rates.values()]])) > session.now:
        return opens_at
    for endpoint, rate in rates.items():
        await rate.take_for_check(calls[endpoint], lead)
    return None


async def check_by_inputs(store: Store, checker: InputChecker, router: Router, address: Address, claim: Claim) -> Left:
    page = await store.read(lambda session: session.page(address))
    check = partial(checker.check, router, page, address, claim.since, "check", retry_before=claim.retry_before)
    found = await check(endpoint=claim.first, prepaid=claim.prepaid)
    if claim.first and any(verdict.kind != "wrong" for _, verdict in found.verdicts.values()):
        found = await check()
    return await store.write_with_retry(partial(_store_input_check, router=router, check=found, claim=claim))


async def _store_input_check(session: Session, router: Router, check: PageCheck, claim: Claim) -> Left:
    settings, max_age = router.settings, router.settings.change_probe.serve_check.max_age
    decision = await inputs.store_check(session, router, check, "check")
    page, has_rule = session.current(check.address.id), router.rule_for(check.address) is not None
    is_answered = bool(decision) and check.is_answered
    lacked_rate = not (is_answered or check.has_failed or claim.owes_the_rule) and bool(
        await calls_needed(session, router, inputs.ids_to_ask(page), claim.since)
    )
    left: Left = None
    if lacked_rate and (claim.doubt or not has_rule):
        page, left = postponed(page, 0), "inputs"
    elif has_rule and (not decision or decision.outcome == "failed" or check.has_failed or claim.owes_the_rule):
        # Inputs that fail must not keep a page from its rule, which may well answer. But that ends no doubt.
        doubted_at = (await mass_change.read(session.look_up, check.address.site)).doubted_at
        undoubted = [device for device, copy in page.copies.items() if not timetable.in_doubt(copy, doubted_at)]
        page, left = postponed(inputs.fully_checked(page, claim.since, undoubted), 0, "owed"), "rule"
    elif is_answered or (decision and check.is_complete and not claim.doubt):
        page = postponed(_without_failures(page), session.now + max_age if settings.change_probe.dry_run else 0)
    else:
        page = _paused(page, session.now, min(settings.render.retry_after, max_age))
    session.put(page)
    changed = {endpoint for _, verdict in check.verdicts.values() for endpoint in verdict.endpoints}
    # A check that got no answer is no sign that all is well.
    if changed or is_answered:
        await _watch_for_a_mass_change(session, router, check.address.site, changed, claim.doubt, claim.since)
    return left


async def store_check(
    session: Session, router: Router, result: ProbeResult, *, doubt: Doubt = None, stands_in: bool = False
) -> None:
    (seen, decision), settings = await store_within_limits(session, router, result, "check"), router.settings
    page = session.current(result.address.id)
    if seen.error:
        return session.put(_paused(page, session.now, settings.render.retry_after))
    # Only a copy's inputs know its other prices, so the rule ends no doubt that they could end.
    waiting = [
        device
        for device, copy in page.copies.items()
        if doubt and device not in decision.triggered and _inputs_can_confirm(router, copy)
    ]
    if doubt:
        page = inputs.fully_checked(page, session.now - seen.age, page.copies.keys() - waiting)
    page = _after_an_answer(page, router, seen, session.now)
    if waiting and stands_in:
        page = _paused(page, session.now, settings.render.retry_after, waiting)
    else:
        page = postponed(page, 0, devices=waiting) if waiting else _without_failures(page)
    session.put(page)
    changed = [result.rule.label] if decision.outcome == "changed" and decision.triggered else []
    return await _watch_for_a_mass_change(session, router, result.address.site, changed, doubt)


def _after_an_answer(page: Page, router: Router, seen: Observation, now: float) -> Page:
    settings, longest = router.settings, router.settings.change_probe.serve_check.max_age
    if settings.change_probe.dry_run or seen.age:
        # Neither a dry run nor an answer from a cache marks the copy as checked just now.
        return postponed(page, now + max(longest - seen.age, min(longest, settings.render.retry_after)))
    return postponed(page, 0) if any(timetable.check_under_way(copy, now) for copy in page.copies.values()) else page


def _paused(page: Page, now: float, longest: float, devices: Iterable[Device] = ()) -> Page:
    """Puts off the next try after a failure. The pause doubles with each failure in a row."""
    if not page.target:
        return postponed(page, now + longest, devices=devices)
    last = page.target.failed_checks
    pause = min(longest, 2 * last.pause if last and now < last.at + last.pause + longest else _FIRST_PAUSE)
    return postponed(page.with_target(failed_checks=FailedChecks(now, pause)), now + pause, devices=devices)


def _without_failures(page: Page) -> Page:
    return page.with_target(failed_checks=None) if page.target else page


async def _watch_for_a_mass_change(
    session: Session, router: Router, site: str, changed: Collection[str], doubt: Doubt, since: float = math.inf
) -> None:
    """`since` is how old the check's answers may be."""
    settings, before = router.settings.change_probe, await mass_change.read(session.look_up, site)
    # A mass change may have been noticed while the check was under way.
    was_in_doubt = doubt == "mass-change" or since < before.at
    step = partial(mass_change.after_check, changed=changed, now=session.now, was_in_doubt=was_in_doubt)
    # Most checks change nothing here, and those need no lock.
    if settings.dry_run or step(before) == before:
        return
    after = step(before := await mass_change.locked(session, site))
    if after.at != before.at and settings.canary.interval and session.now - before.swept_at >= settings.canary.holdoff:
        # The scheduler starts the sweep, since a pass is never locked after a page.
        after = replace(after, swept_at=session.now)
    await mass_change.save(session, site, before, after)


async def store_within_limits(
    session: Session, router: Router, result: ProbeResult, asker: Asker
) -> tuple[Observation, Decision]:
    """Stores the result of a check that is no part of a pass."""
    settings = router.settings.change_probe
    # A render holds its page when it comes here, so everyone locks the page first.
    await session.page(result.address)
    history = stored = msgspec.json.decode(await session.locked_meta(_HISTORY) or "{}", type=_History)
    if history.since < max(float(await session.meta(passes.SWEEP_BEGAN_AT) or 0), session.now - _LONGEST_HISTORY):
        history = _History(session.now, gone=history.gone)
    most = settings.max_triggers_per_sweep
    left = Allowance(most - history.mismatches, most - history.unproven)
    [(result, decision)] = await store_results(session, router, [result], asker, left=left)
    if not settings.dry_run and (history := _counted(history, result.rule.label, decision)) != stored:
        await session.set_meta(_HISTORY, as_json(history))
    calls = history.gone.get(result.rule.label, ())
    if decision.may_be_gone and not settings.dry_run and not endpoint_has_moved(calls.count(True), calls.count(False)):
        await render_gone(session, [result.address.id], asker)
    return result.observation, decision


def _counted(history: _History, rule: str, decision: Decision) -> _History:
    gone = history.gone
    if decision.may_be_gone or decision.outcome != "failed":
        gone = gone | {rule: (*gone.get(rule, ()), decision.may_be_gone)[-_CALLS_KEPT:]}
    return _History(
        history.since, history.mismatches + decision.unexplained, history.unproven + decision.unproven, gone
    )


def postponed(
    page: Page, until: float, state: Literal["", "owed", "under-way"] = "", devices: Iterable[Device] = ()
) -> Page:
    """Keeps every process from starting a check of the page's copies until then."""
    for device in devices or page.copies:
        page = page.with_check(device, replace(page.copies[device].check, not_before=until, state=state))
    return page
