"""Shows what is due, how renders went, and which pages fail."""

from truepage.admin import incidents, page_search
from truepage.admin.analytics import Span
from truepage.admin.console import charts, page_rows
from truepage.admin.console.figures import Figures
from truepage.admin.json_format import Json
from truepage.db import totals
from truepage.db.session import Session
from truepage.metrics import declared as metric
from truepage.model.routes import Router
from truepage.rendering.advice import advice

FAILING = ("wrong-failing", "failing")

_STEP, _STEPS = 1800, 48
_FAILING_SHOWN, _DUE_SHOWN = 25, 10


async def view(session: Session, router: Router, span: Span) -> Json:
    figures = await Figures.read(
        session, router, span, metric.RENDERS, metric.RENDER_SECONDS, metric.COLLECTED, metric.SITEMAP_FILES
    )
    counts, conditions = await totals.counts(session), await totals.by_condition(session)
    start = session.now // _STEP * _STEP
    ahead = [0.0] * (_STEPS + 1)
    for at, count in await totals.due_by_minute(session, session.now + _STEP * _STEPS):
        ahead[max(0, int((at - start) // _STEP))] += count
    ahead[0] = max(0, ahead[0] - counts.due)
    seconds = metric.RENDER_SECONDS
    failing, covers = await page_search.search(session, "", FAILING, None, _FAILING_SHOWN), await session.covers()
    return {
        "counts": counts,
        "due": await session.column(str, "first_due", now=session.now, limit=_DUE_SHOWN),
        "incidents": await incidents.described(session, router),
        "renderers": figures.gauge(metric.RENDERERS),
        "oldest": figures.gauge(metric.OLDEST_DUE),
        "median": figures.quantile(seconds, 0.5),
        "p95": figures.quantile(seconds, 0.95),
        "ahead": charts.stacked({"overdue": [counts.due, *[0] * _STEPS], "due": ahead}, start, _STEP),
        "outcomes": charts.over_time(figures, metric.RENDERS, "outcome"),
        "times": [
            (route, count, figures.quantile(seconds, 0.5, route=route), figures.quantile(seconds, 0.95, route=route))
            for route, count in figures.by(seconds, "route").items()
        ],
        "failing": [(page, page_rows.freshness_by_device(page, router, covers, session.now)) for page in failing],
        "advice": advice,
        "failing_count": sum(conditions.get(name, 0) for name in FAILING),
        "collected": figures.by(metric.COLLECTED, "reason"),
        "sitemap_files": figures.by(metric.SITEMAP_FILES, "outcome"),
    }
