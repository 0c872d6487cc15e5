"""Shows whether crawlers are getting pages that are right, and what needs attention."""

from truepage.admin import coverage
from truepage.admin.analytics import Span
from truepage.admin.console import alerts, charts, headline, page_groups
from truepage.admin.console.figures import Figures, share
from truepage.admin.json_format import Json
from truepage.checking import passes
from truepage.db import nodes
from truepage.db.session import Session
from truepage.metrics import declared as metric
from truepage.model.routes import Router

FROM_A_COPY = ("fresh", "stale", "verified", "entity", "brief", "raw", "negative")
_PRERENDERED = ("fresh", "stale", "verified", "entity", "render")
_READS = (metric.SERVES, metric.WRONG_SERVES, metric.RENDERS_SAVED, metric.DRY_RUN_PROBES, *alerts.READS)
_PLACEHOLDERS = alerts.Alert(
    "bad",
    "Some stored pages show a placeholder in place of their content.",
    "Run truepage doctor on one of them, to see what it was waiting for.",
    "/stored?group=placeholder",
)


async def view(session: Session, router: Router, span: Span) -> Json:
    figures = await Figures.read(session, router, span, *_READS)
    situation = await _situation(session, router, figures)
    return {
        "sites": router.settings.sites,
        "headline": headline.of(situation),
        "probing": router.checks,
        "groups": page_groups.GROUPS,
        "requests": situation.requests,
        "from_a_copy": share(figures.total(metric.SERVES, detail=FROM_A_COPY), situation.requests),
        "coverage": situation.coverage,
        "targets": figures.gauge(metric.TARGETS),
        "copies": figures.gauge(metric.COPIES),
        "wrong_serves": situation.wrong_serves,
        "saved": figures.total(metric.RENDERS_SAVED),
        "due": figures.gauge(metric.QUEUE_DUE),
        "wrong": figures.gauge(metric.WRONG_COPIES),
        "store_up": figures.gauge(metric.STORE_UP),
        "chart": charts.over_time(figures, metric.SERVES, "detail"),
        "nodes": await nodes.live_nodes(session),
        "alerts": [_PLACEHOLDERS] * bool(situation.coverage.pages["placeholder"])
        + await alerts.current(session, router, figures),
    }


async def _situation(session: Session, router: Router, figures: Figures) -> headline.Situation:
    sweep = await passes.latest(session, "sweep", dry_run=False)
    obstacles = {
        "rendering is paused": figures.gauge(metric.QUEUE_PAUSED),
        "the store is full": figures.gauge(metric.STORE_FULL),
        "no renderer is running": not figures.gauge(metric.RENDERERS),
    }
    return headline.Situation(
        period=figures.span.label,
        coverage=await coverage.read(session, router),
        checking="off" if not router.checks else "dry run" if router.settings.change_probe.dry_run else "on",
        no_renders=next((why for why, applies in obstacles.items() if applies), None),
        has_incident=bool(figures.gauge(metric.INCIDENTS)),
        held=await session.total("held"),
        requests=figures.total(metric.SERVES),
        prerendered=figures.total(metric.SERVES, detail=_PRERENDERED),
        fallbacks=figures.total(metric.FALLBACKS),
        wrong_serves=figures.total(metric.WRONG_SERVES),
        checks=figures.total(metric.PROBES) - figures.total(metric.DRY_RUN_PROBES),
        failed_checks=figures.total(metric.PROBES, outcome="failed")
        - figures.total(metric.DRY_RUN_PROBES, outcome="failed"),
        sweep_failed=bool(sweep and (sweep.stopped or 2 * sweep.record.failed > sweep.record.probed)),
    )
