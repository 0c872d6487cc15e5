"""The render check asks a page's rule just before its render, and compares the render with that answer.

If the two disagree, the origin is asked again which of them is right.
"""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from typing import Literal

from truepage.checking.render_lease import begin_again
from truepage.checking.results import store_results
from truepage.checking.rules import guard
from truepage.checking.rules.comparators import Comparison
from truepage.checking.rules.decision import Options, decide
from truepage.checking.rules.disputes import disputes_after_render, fitted_to_rule
from truepage.checking.rules.observation import ProbeResult
from truepage.checking.rules.probe import Prober, probe
from truepage.config.values import Device
from truepage.db.database import StoreUnavailable
from truepage.db.rate_limits import CallRate, Lead
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.model import schedule
from truepage.model.copy import Copy
from truepage.model.events import ServedWrong
from truepage.model.job import RenderLease
from truepage.model.page import Baseline, Page
from truepage.model.routes import Address, Router, Rule
from truepage.model.schedule import Lane, LeasedJob
from truepage.model.structs import replace

_RATE_PATIENCE_BEFORE, _RATE_PATIENCE_AFTER = 0.5, 2.0
_ANSWER_PATIENCE = 2.0
_REFUSALS_AT_ONCE = 2
_ALWAYS_CHANGING_AFTER = 3
_ALWAYS_CHANGING = "the origin's values changed again with every render"


class RenderCheck:
    def __init__(self, store: Store, prober: Prober) -> None:
        self._store = store
        self._prober = prober

    async def before(self, router: Router, job: LeasedJob) -> LeasedJob:
        """Gives the render a baseline of its own, unless the rate or a slow endpoint would hold the render up."""
        settings, rule = router.settings.change_probe, router.rule_for(job.address)
        if not (settings.render_check and rule) or settings.dry_run:
            return job
        with contextlib.suppress(StoreUnavailable, TimeoutError):
            # With a slot that differs at every call, each device's render would withdraw the other's without end.
            baseline = (await self._store.read(lambda session: session.page(job.address))).baseline
            if baseline and baseline.changes_in_a_row >= _ALWAYS_CHANGING_AFTER:
                return job
            patience = 0 if job.lane <= Lane.WRONG else _RATE_PATIENCE_BEFORE
            if await self._take_call(router, router.endpoint_of(rule, job.address.site), patience, Lead.HALF):
                async with asyncio.timeout(_ANSWER_PATIENCE):
                    result = await probe(self._prober, router, job.address, rule)
                return await self._store.write_with_retry(partial(store_before, router=router, job=job, result=result))
        return job

    async def after(self, router: Router, job: LeasedJob, copy: Copy | None) -> ProbeResult | None:
        """Asks again if the render disagrees with the baseline, or if a slot may have changed unseen during it."""
        rule = router.rule_for(job.address)
        if not (router.settings.change_probe.render_check and rule and copy and copy.status == 200):
            return None
        endpoint = router.endpoint_of(rule, job.address.site)
        with contextlib.suppress(StoreUnavailable, TimeoutError):
            why = await self._store.read(partial(reason_to_ask, router=router, job=job, copy=copy))
            if why == "disagrees" and await self._take_call(router, endpoint, _RATE_PATIENCE_AFTER, Lead.ALL):
                return await probe(self._prober, router, job.address, rule)
            if why == "unsure" and await self._take_call(router, endpoint, 0, Lead.HALF):
                return await asyncio.wait_for(probe(self._prober, router, job.address, rule), _ANSWER_PATIENCE)
        return None

    async def _take_call(self, router: Router, endpoint: str, patience: float, lead: Lead) -> bool:
        gives_up = self._store.now() + patience
        while opens_at := await self._store.write(
            lambda session: CallRate(session, router, endpoint).take_for_check(1, lead)
        ):
            if opens_at > gives_up:
                return False
            await asyncio.sleep(opens_at - self._store.now())
        return True


async def store_before(session: Session, router: Router, job: LeasedJob, result: ProbeResult) -> LeasedJob:
    [(_, decision)] = await store_results(session, router, [result], "render-check")
    page = session.current(job.address.id)
    if not page.target or page.target.lease != job.lease:
        return job
    return await begin_again(session, router, page, job._replace(has_baseline=decision.outcome != "failed"))


async def reason_to_ask(
    session: Session, router: Router, job: LeasedJob, copy: Copy
) -> Literal["disagrees", "unsure"] | None:
    """Returns why the origin should be asked again, now that the page has been rendered."""
    page, rule = await session.page(job.address), router.rule_for(job.address)
    if not (rule and page.baseline):
        return None
    compare = await _comparer(session, rule, job.address, page.baseline)
    if not (comparison := compare(copy)).disagreeing:
        return "unsure" if job.has_baseline and comparison.uncompared() else None
    old = None if job.has_baseline else page.rendered(job.lease.device)
    # A baseline that agrees with a copy which is known to be wrong is probably as old as that copy.
    return "unsure" if old and old.is_wrong and not compare(old).disagreeing else "disagrees"


async def against_baseline(
    session: Session, router: Router, address: Address, page: Page, copy: Copy | None
) -> Comparison | None:
    rule = router.rule_for(address)
    return (await _comparer(session, rule, address, page.baseline))(copy) if rule and copy and page.baseline else None


async def _comparer(session: Session, rule: Rule, address: Address, baseline: Baseline) -> Callable[[Copy], Comparison]:
    values = {path: value for path, (value, _) in baseline.values.items()}
    disarmed = (await guard.disarmed(session))[rule.label, address.site]
    return lambda copy: Comparison(rule, copy, values, disarmed, address.key)


def has_caught_up(page: Page, lease: RenderLease, comparison: Comparison | None) -> bool:
    """Whether a render that began before a change was found shows that change all the same."""
    must_show = page.job(lease.device).must_show
    if not (must_show and comparison) or comparison.disagreeing:
        return False
    return all(comparison.caught_up(path, old) for path, old in must_show.items())


def with_new_copy(page: Page, job: LeasedJob, comparison: Comparison | None, router: Router, now: float) -> Page:
    """Ends or keeps up the page's disputes, now that it has a new copy."""
    device, rule, settings = job.lease.device, router.rule_for(job.address), router.settings
    checks = settings.change_probe.render_check
    # A baseline from before a time with no rule says nothing about what this render saw.
    page = fitted_to_rule(page if rule else replace(page, baseline=None), rule)
    page = page.with_job(device, without_baseline=bool(rule and checks and not job.has_baseline))
    if comparison is None:
        return page
    if comparison.disagreeing and checks and not settings.change_probe.dry_run:
        page = page.with_check(device, replace(page.copies[device].check, state="owed"))
    return disputes_after_render(page, device, comparison, now, settings.render.retry_after, job.address.route.interval)


async def found_wrong(session: Session, before: Page, device: Device, result: ProbeResult) -> list[ServedWrong]:
    """Returns what the answer says about the copy that the render replaces."""
    address, rule, seen = result
    options = Options(session.now, 0, (await guard.disarmed(session))[rule.label, address.site], source="render-check")
    events = decide(before, rule, seen, options).events
    return [event for event in events if isinstance(event, ServedWrong) and event.device == device]


async def store_after(session: Session, router: Router, before: Page, lease: RenderLease, result: ProbeResult) -> None:
    """Decides about the new copy."""
    address, device = result.address, lease.device
    replaced = await found_wrong(session, before, device, result)
    [(_, decision)] = await store_results(
        session, router, [result], "render-check", unserved=device if replaced else None
    )
    if device not in decision.triggered or router.settings.change_probe.dry_run:
        return
    earlier = before.job(device)
    refusals = 1 + (earlier.failures if earlier.error in (None, _ALWAYS_CHANGING) else 0)
    page = session.current(address.id).with_job(device, failures=refusals)
    if (repeats := refusals - _REFUSALS_AT_ONCE - 1) >= 0:
        # With a slot that differs at every call, each render's check would ask for the next render without end.
        due_at = session.now + schedule.back_off(router.settings.render.retry_after, repeats, address.route.interval)
        for other in filter(page.has_job, decision.triggered):
            page = page.with_job(
                other, due_at=due_at, failures=refusals, error=_ALWAYS_CHANGING, remedy=None, waiting=False
            )
    session.put(page)
