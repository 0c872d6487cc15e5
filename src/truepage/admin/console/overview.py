"""Are crawlers getting the truth, and does anything need doing?"""

from truepage.admin.console import attention, charts
from truepage.admin.console.figures import Figures, share
from truepage.admin.spelling import Json
from truepage.core.routes import Router
from truepage.metrics import declared as metric
from truepage.store import cluster, surveys
from truepage.store.analytics import Span
from truepage.store.session import Session

FROM_A_COPY = ("fresh", "stale", "verified", "entity", "brief", "raw", "negative")


async def view(session: Session, router: Router, span: Span) -> Json:
    figures = await Figures.read(
        session, router, span, metric.SERVES, metric.WRONG_SERVES, metric.RENDERS_SAVED, *attention.READS
    )
    requests, lately = figures.total(metric.SERVES), await surveys.right_since(session, session.now - 86400)
    return {
        "sites": router.settings.sites,
        "probing": bool(router.rules),
        "requests": requests,
        "from_a_copy": share(figures.total(metric.SERVES, detail=FROM_A_COPY), requests),
        "confirmed": share(*lately),
        "sampled": lately.sampled,
        "copies": figures.gauge(metric.COPIES),
        "targets": figures.gauge(metric.TARGETS),
        "wrong_serves": figures.total(metric.WRONG_SERVES),
        "saved": figures.by(metric.RENDERS_SAVED, "reason"),
        "due": figures.gauge(metric.QUEUE_DUE),
        "wrong": figures.gauge(metric.WRONG_COPIES),
        "store_up": figures.gauge(metric.STORE_UP),
        "chart": charts.over_time(figures, metric.SERVES, "detail"),
        "nodes": await cluster.live_nodes(session),
        "notices": await attention.notices(session, router, figures),
    }
