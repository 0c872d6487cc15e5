"""Shows what checks have found, what they ignore and how often that was a mistake, and what they can't check."""

from collections import Counter

import msgspec

from truepage.admin import endpoints, page_search
from truepage.admin.analytics import Span
from truepage.admin.console import charts
from truepage.admin.console.figures import Figures
from truepage.admin.json_format import Json
from truepage.admin.probe import described
from truepage.checking import scheduler
from truepage.checking.pass_state import Pass
from truepage.checking.rules import guard
from truepage.db import totals
from truepage.db.session import Session
from truepage.metrics import declared as metric
from truepage.model.routes import Router

_PASSES_SHOWN = 6
_PAGES_SHOWN = 20
_ENDPOINTS_SHOWN = 30
_AUDITED = {
    "unchanged": "A page whose inputs are unchanged is the same",
    "ignored": "An ignored change doesn't show",
    "devices": "Both devices get the same page",
}
_READS = (
    *(metric.PROBES, metric.DRY_RUN_PROBES, metric.RENDERS_SAVED, metric.INPUT_CALLS, metric.AUDITS),
    *(metric.HOOK_EVENTS, metric.HOOK_CHECKS, metric.ANNOUNCEMENTS, metric.ANNOUNCED_URLS),
)


async def view(session: Session, router: Router, span: Span) -> Json:
    figures = await Figures.read(session, router, span, *_READS)
    states = await session.column(str, "passes_since", since=session.now - span.seconds)
    runs = [msgspec.json.decode(state, type=Pass) for state in states]
    shown = [run for kind in ("sweep", "canary") for run in [one for one in runs if one.kind == kind][:_PASSES_SHOWN]]
    paths = {(rule.label, slot): path for rule in router.rules for slot, path in rule.slots.items()}
    changes, mismatches = Counter[str](), Counter[tuple[str, str]]()
    dry_run = router.settings.change_probe.dry_run
    # Each dry run finds the same changes again, so no two are added up.
    last_dry_sweep = [run for run in runs if run.dry_run and run.kind == "sweep"][:1]
    for record in (run.record for run in (last_dry_sweep if dry_run else [run for run in runs if not run.dry_run])):
        for rule, slots in record.slot_changes.items():
            prefix = "" if rule in router.input_endpoints else f"{rule}: "
            changes.update({f"{prefix}{paths.get((rule, slot), slot)}": count for slot, count in slots.items()})
        for rule, fields in record.field_mismatch.items():
            mismatches.update({(rule, field): count for field, count in fields.items()})
    counts, largest = await totals.counts(session), await endpoints.largest(session, _ENDPOINTS_SHOWN + 1)
    audits, mistakes = figures.by(metric.AUDITS, "of"), figures.by(metric.AUDITS, "of", outcome="mistaken")
    return {
        "probing": router.checks,
        "checks_inputs": router.checks_inputs,
        "has_rules": bool(router.rules),
        "dry_run": dry_run,
        "chart": charts.over_span(figures, _outcomes(figures, dry_run=dry_run)),
        "saved": figures.by(metric.RENDERS_SAVED, "reason"),
        "progress": figures.gauge(metric.SWEEP_PROGRESS),
        "next_sweep": await scheduler.next_due(session, router, "sweep"),
        "passes": [described(run) for run in sorted(shown, key=lambda run: (run.ended_at is not None, -run.id))],
        "changes": dict(changes.most_common()),
        "mismatches": mismatches,
        "guard": await guard.report(session, router),
        "held": await session.selected("held_ids", limit=_PAGES_SHOWN),
        "held_count": counts.held,
        "endpoints": largest[:_ENDPOINTS_SHOWN],
        "more_endpoints": len(largest) > _ENDPOINTS_SHOWN,
        "audits": [(_AUDITED.get(name, name), count, mistakes.get(name, 0)) for name, count in audits.items()],
        "hooks": figures.total(metric.HOOK_EVENTS),
        "hook_checks": figures.by(metric.HOOK_CHECKS, "outcome"),
        "announcements": figures.total(metric.ANNOUNCEMENTS),
        "announced": figures.by(metric.ANNOUNCED_URLS, "outcome"),
        "calls": figures.by(metric.INPUT_CALLS, "kind"),
        "call_outcomes": figures.by(metric.INPUT_CALLS, "outcome"),
        "unchecked": await page_search.unchecked(session, _PAGES_SHOWN),
        "unchecked_count": counts.unchecked,
    }


def _outcomes(figures: Figures, *, dry_run: bool) -> dict[str, list[float]]:
    """Returns the outcomes of either the dry runs or the real checks."""
    dry = figures.over_time(metric.DRY_RUN_PROBES, "outcome")
    if dry_run:
        return dry
    return {
        outcome: [max(0, count - dry[outcome][bucket]) for bucket, count in enumerate(counts)]
        if outcome in dry
        else counts
        for outcome, counts in figures.over_time(metric.PROBES, "outcome").items()
    }
