"""The canary asks about a small sample of each rule's pages, to notice a change of the whole catalogue early."""

from truepage.checking.pass_state import Pass, Progress, Sample
from truepage.db.session import Session
from truepage.invalidation import scopes
from truepage.model.routes import Router

_ROWS_FOR_EACH_WANTED = 10
"""After reading this many rows for each page that it wants, the canary turns to those that the rule has checked."""


def still_wanted(router: Router, run: Pass, rule: str) -> int:
    settings = router.settings.change_probe.canary
    # A check by inputs takes several calls, so its sample is a hundredth of the pages, or the least that can tell.
    size = (
        min(settings.size, max(settings.min_sample, run.expected // 100))
        if rule in router.input_endpoints
        else settings.size
    )
    return size - run.samples.setdefault(rule, Sample()).taken


def next_query(router: Router, progress: Progress, endpoint: str) -> str | None:
    is_rare = progress.rows_read >= _ROWS_FOR_EACH_WANTED * router.settings.change_probe.canary.size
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
        last_trip = f"canary tripped {label}"
        if session.now - float(await session.meta(last_trip) or "-inf") < settings.holdoff:
            run.held_off.append(label)
            continue
        run.tripped.append(label)
        if not run.dry_run:
            await session.set_meta(last_trip, str(session.now))
            if scope:
                reason = f"{sample.changed} of {sample.compared} sampled pages of `{label}` changed"
                await scopes.add(session, router, scope, reason, verifiable=True, source="canary")
