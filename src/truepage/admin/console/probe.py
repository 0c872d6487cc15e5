"""Passes, what they found, the guard, and the pages that are held."""

from collections import Counter

import msgspec

from truepage.admin.console import charts
from truepage.admin.console.figures import Figures
from truepage.admin.probe import described
from truepage.admin.spelling import Json
from truepage.core.probe.passes import Pass
from truepage.core.routes import Router
from truepage.metrics import declared as metric
from truepage.store import guards, queue
from truepage.store.analytics import Span
from truepage.store.session import Session
from truepage.watch import pass_steps

_PASSES_SHOWN = 6
_HELD_SHOWN = 20


async def view(session: Session, router: Router, span: Span) -> Json:
    figures, rows = (
        await Figures.read(session, router, span, metric.PROBES),
        await session.sql.rows("passes_since", since=session.now - span.seconds),
    )
    runs = [msgspec.json.decode(state, type=Pass) for (state,) in rows]
    shown = [run for kind in ("sweep", "canary") for run in [one for one in runs if one.kind == kind][:_PASSES_SHOWN]]
    paths = {(rule.label, slot): path for rule in router.rules for slot, path in rule.slots.items()}
    changes, mismatches = Counter[str](), Counter[tuple[str, str]]()
    for record in (run.record for run in runs):
        for rule, slots in record.slot_changes.items():
            changes.update({f"{rule}: {paths.get((rule, slot), slot)}": count for slot, count in slots.items()})
        for rule, fields in record.field_mismatch.items():
            mismatches.update({(rule, field): count for field, count in fields.items()})
    held = await session.existing(url_id for (url_id,) in await session.sql.rows("held_ids", limit=_HELD_SHOWN))
    return {
        "probing": bool(router.rules),
        "dry_run": router.settings.change_probe.dry_run,
        "chart": charts.over_time(figures, metric.PROBES, "outcome"),
        "progress": figures.gauge(metric.SWEEP_PROGRESS),
        "next_sweep": await pass_steps.next_due(session, router, "sweep"),
        "passes": [described(run) for run in sorted(shown, key=lambda run: (run.ended_at is not None, -run.id))],
        "changes": dict(changes.most_common()),
        "mismatches": mismatches,
        "guard": await guards.report(session, router),
        "held": held,
        "held_count": (await queue.counts(session)).held,
    }
