"""The canary asks about a small sample of each rule's pages, to notice a change of the whole catalogue early."""

from truepage.checking import mass_change
from truepage.checking.inputs import storage
from truepage.checking.pass_state import Pass, Sample
from truepage.db.session import Session
from truepage.invalidation import scopes
from truepage.model.routes import Router

_FIRST_LOOK, _SHORTEST_TURN = 10, 3
_LAST_TRIP = "canary tripped "
_ROWS_FOR_EACH_WANTED = 10
"""After reading this many rows for each page that it wants, the canary turns to those that the rule has checked."""


async def samples(session: Session, router: Router, started_by: str) -> dict[str, Sample]:
    """A small site's pages take turns, or the same few would get more checks than all its others together."""
    found, holdoff = {}, router.settings.change_probe.canary.holdoff
    for label, site in router.input_endpoints.items():
        pages = await storage.pages_with_inputs(session, site)
        found[label] = Sample(first_look=pages // 1000)
        if started_by == "schedule" and pages // 100 < _FIRST_LOOK:
            # After a sweep, a larger sample would only find the pages that are waiting for their renders.
            may_grow = session.now - await _swept_at(session, router, label) >= holdoff
            found[label] = Sample(first_look=max(_SHORTEST_TURN, pages // 100), takes_turns=True, may_grow=may_grow)
    return found


def still_wanted(router: Router, run: Pass, rule: str) -> int:
    settings, sample = router.settings.change_probe.canary, run.samples.setdefault(rule, Sample())
    if rule not in router.input_endpoints:
        return settings.size - sample.taken
    # A check by inputs takes several calls, so it goes on only if one of the first pages has changed.
    grows = (sample.changed and sample.may_grow) or run.started_by != "schedule"
    # A trip needs `minSample` pages that have answered, so others stand in for those that haven't.
    least = settings.min_sample + sample.unanswered if grows else 0 if sample.takes_turns else _FIRST_LOOK
    return min(settings.size, max(least, sample.first_look)) - sample.taken


def next_query(router: Router, run: Pass, endpoint: str) -> str | None:
    if endpoint in router.input_endpoints and run.samples[endpoint].takes_turns:
        return "by_inputs_least_recently_checked"
    is_rare = run.progress[endpoint].rows_read >= _ROWS_FOR_EACH_WANTED * router.settings.change_probe.canary.size
    if not is_rare:
        return "in_id_order"
    return None if endpoint in router.input_endpoints else "of_rule_in_id_order"


async def trip(session: Session, router: Router, run: Pass) -> None:
    """Notes the rules of which enough pages have changed, and invalidates their scopes. The caller starts a sweep."""
    settings = router.settings.change_probe.canary
    scope_of = {rule.label: rule.written.invalidate_scope for rule in router.rules}
    for label, scope in (scope_of | dict.fromkeys(router.input_endpoints)).items():
        sample = run.samples.get(label, Sample())
        if sample.compared < max(1, settings.min_sample) or sample.changed / sample.compared < settings.threshold:
            continue
        if session.now - await _swept_at(session, router, label) < settings.holdoff:
            run.held_off.append(label)
            continue
        run.tripped.append(label)
        if not run.dry_run:
            await session.set_meta(_LAST_TRIP + label, str(session.now))
            if label in scope_of:
                await _doubt_the_other_prices(session, router, run)
            if scope:
                reason = f"{sample.changed} of {sample.compared} sampled pages of `{label}` changed"
                await scopes.add(session, router, scope, reason, verifiable=True, source="canary")


async def _swept_at(session: Session, router: Router, label: str) -> float:
    """A sweep that crawlers started counts too, except for a rule, whose trip may also have a scope to invalidate."""
    tripped_at = float(await session.meta(_LAST_TRIP + label) or "-inf")
    site = router.input_endpoints.get(label)
    return max(tripped_at, (await mass_change.read(session.look_up, site)).swept_at) if site else tripped_at


async def _doubt_the_other_prices(session: Session, router: Router, run: Pass) -> None:
    """A sweep by rules misses the prices that a page shows of other products, unless crawlers have noticed first."""
    for site in sorted(router.settings.sites):
        last = await mass_change.locked(session, site)
        if run.began_at - last.at > (router.settings.change_probe.canary.interval or 0):
            await mass_change.save(session, site, last, mass_change.noticed(last, session.now))
