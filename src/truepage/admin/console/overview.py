"""Shows whether crawlers are getting pages that are right, and what needs attention."""

from truepage.admin import page_search
from truepage.admin.analytics import Span
from truepage.admin.console import alerts, charts
from truepage.admin.console.figures import Figures, share
from truepage.admin.json_format import Json
from truepage.db import nodes
from truepage.db.session import Session
from truepage.metrics import declared as metric
from truepage.model.routes import Router

FROM_A_COPY = ("fresh", "stale", "verified", "entity", "brief", "raw", "negative")


async def view(session: Session, router: Router, span: Span) -> Json:
    figures = await Figures.read(
        session, router, span, metric.SERVES, metric.WRONG_SERVES, metric.RENDERS_SAVED, *alerts.READS
    )
    requests = figures.total(metric.SERVES)
    right, sampled = await page_search.right_since(session, session.now - 86400)
    return {
        "sites": router.settings.sites,
        "probing": router.checks,
        "requests": requests,
        "from_a_copy": share(figures.total(metric.SERVES, detail=FROM_A_COPY), requests),
        "confirmed": share(right, sampled),
        "sampled": sampled,
        "copies": figures.gauge(metric.COPIES),
        "targets": figures.gauge(metric.TARGETS),
        "wrong_serves": figures.total(metric.WRONG_SERVES),
        "saved": figures.by(metric.RENDERS_SAVED, "reason"),
        "due": figures.gauge(metric.QUEUE_DUE),
        "wrong": figures.gauge(metric.WRONG_COPIES),
        "store_up": figures.gauge(metric.STORE_UP),
        "chart": charts.over_time(figures, metric.SERVES, "detail"),
        "nodes": await nodes.live_nodes(session),
        "alerts": await alerts.current(session, router, figures),
    }
