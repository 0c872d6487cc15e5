"""Shows the sweeps and canary runs, what they found, which fields are off, and the pages that still disagree."""

from collections import Counter

import msgspec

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
_HELD_SHOWN = 20


async def view(session: Session, router: Router, span: Span) -> Json:
    figures = await Figures.read(session, router, span, metric.PROBES)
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
    return {
        "probing": router.checks,
        "dry_run": router.settings.change_probe.dry_run,
        "chart": charts.over_time(figures, metric.PROBES, "outcome"),
        "progress": figures.gauge(metric.SWEEP_PROGRESS),
        "next_sweep": await scheduler.next_due(session, router, "sweep"),
        "passes": [described(run) for run in sorted(shown, key=lambda run: (run.ended_at is not None, -run.id))],
        "changes": dict(changes.most_common()),
        "mismatches": mismatches,
        "guard": await guard.report(session, router),
        "held": await session.selected("held_ids", limit=_HELD_SHOWN),
        "held_count": (await totals.counts(session)).held,
    }
