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


async def view(session: Session, router: Router, span: Span) -> Json:
    figures = await Figures.read(session, router, span, metric.PROBES, metric.INPUT_CALLS, metric.AUDITS)
    states = await session.column(str, "passes_since", since=session.now - span.seconds)
    runs = [msgspec.json.decode(state, type=Pass) for state in states]
    shown = [run for kind in ("sweep", "canary") for run in [one for one in runs if one.kind == kind][:_PASSES_SHOWN]]
    paths = {(rule.label, slot): path for rule in router.rules for slot, path in rule.slots.items()}
    changes, mismatches = Counter[str](), Counter[tuple[str, str]]()
    for record in (run.record for run in runs):
        for rule, slots in record.slot_changes.items():
            changes.update({f"{rule}: {paths.get((rule, slot), slot)}": count for slot, count in slots.items()})
        for rule, fields in record.field_mismatch.items():
            mismatches.update({(rule, field): count for field, count in fields.items()})
    counts, largest = await totals.counts(session), await endpoints.largest(session, _ENDPOINTS_SHOWN + 1)
    audits, mistakes = figures.by(metric.AUDITS, "of"), figures.by(metric.AUDITS, "of", outcome="mistaken")
    return {
        "probing": router.checks,
        "checks_inputs": router.checks_inputs,
        "has_rules": bool(router.rules),
        "dry_run": router.settings.change_probe.dry_run,
        "chart": charts.over_time(figures, metric.PROBES, "outcome"),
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
        "calls": figures.by(metric.INPUT_CALLS, "kind"),
        "call_outcomes": figures.by(metric.INPUT_CALLS, "outcome"),
        "unchecked": await page_search.unchecked(session, _PAGES_SHOWN),
        "unchecked_count": counts.unchecked,
    }
