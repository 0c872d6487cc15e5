"""Shows what crawlers were given, how a product's other URLs were answered, and what was served while wrong."""

import operator

from truepage.admin import found_wrong, recent
from truepage.admin.analytics import Span
from truepage.admin.console import charts
from truepage.admin.console.figures import Figures
from truepage.admin.json_format import Json
from truepage.admin.labels import NOT_BORROWED
from truepage.db.session import Session
from truepage.metrics import declared as metric
from truepage.metrics.instruments import Histogram
from truepage.model.routes import Router

_FOUND_SHOWN = 15
_ENTITY_SERVES = {
    "served": "Answered with the product's stored page",
    **{name: f"Not answered, as {why}" for name, why in NOT_BORROWED.items()},
}
_NOT_ADOPTED = {
    "suppressed": "A 404, a redirect or noindex",
    "recent": "The product took a new URL lately",
    "refused": "Not on a prerendered route",
    "capped": "Over the hourly limit",
}
_READS = (
    metric.SERVES,
    metric.ENTITY_SERVES,
    metric.ENTITY_SERVE_SECONDS,
    metric.ENTITY_GATE,
    metric.ENTITY_CANONICALS,
    metric.ADOPTIONS,
    metric.SERVED_WRONG_SECONDS,
    metric.WRONG_SERVES,
    metric.WRONG_FIELDS,
    metric.CAPTURES,
    metric.NEGATIVES,
    metric.TIMELINE_SKIPPED,
)


async def view(session: Session, router: Router, span: Span) -> Json:
    figures = await Figures.read(session, router, span, *_READS)
    return {
        "by": {label: charts.over_time(figures, metric.SERVES, label) for label in ("detail", "route")}
        | {"bot": charts.over_span(figures, _by_bot(figures))},
        "probing": router.checks,
        "wrong": _served_wrong(figures),
        "found_lately": await found_wrong.latest_pages(session, session.now - span.seconds, _FOUND_SHOWN),
        "entity_serve": _entity_serve(figures, router),
        "registry": _registry(figures, router),
        "captures": {
            kind: figures.by(metric.CAPTURES, "outcome", kind=kind) for kind in figures.by(metric.CAPTURES, "kind")
        },
        "negatives": figures.by(metric.NEGATIVES, "outcome"),
        "skipped": figures.total(metric.TIMELINE_SKIPPED),
    }


def _by_bot(figures: Figures) -> dict[str, list[float]]:
    named: dict[str, list[float]] = {}
    for bot, counts in figures.over_time(metric.SERVES, "bot").items():
        name = recent.crawler_name(bot)
        named[name] = list(map(operator.add, named[name], counts)) if name in named else counts
    return named


def _quantiles(figures: Figures, histogram: Histogram, **where: str) -> Json:
    return {"median": figures.quantile(histogram, 0.5, **where), "p95": figures.quantile(histogram, 0.95, **where)}


def _served_wrong(figures: Figures) -> Json:
    seconds = metric.SERVED_WRONG_SECONDS
    # Serves that are counted late may be in the range when their copy is not.
    serves, copies = figures.by(metric.WRONG_SERVES, "detector"), figures.by(seconds, "detector")
    detectors = [
        {"name": name, "copies": copies.get(name, 0), "serves": serves.get(name, 0)}
        | {"bounds": [figures.bound(seconds, share, detector=name) for share in (0.5, 0.95)]}
        for name in serves | copies
    ]
    return {"detectors": detectors, "fields": figures.by(metric.WRONG_FIELDS, "field") or figures.by(seconds, "field")}


def _entity_serve(figures: Figures, router: Router) -> Json:
    counts, ingress = figures.by(metric.ENTITY_SERVES, "outcome"), router.settings.ingress
    outcomes = [
        {"name": name, "meaning": meaning, "count": counts.get(name, 0)}
        | _quantiles(figures, metric.ENTITY_SERVE_SECONDS, outcome=name)
        for name, meaning in _ENTITY_SERVES.items()
    ]
    on = any(route.serves_entities for route in router.routes.values())
    return {
        "state": _state(on, ingress.entity_serve.dry_run),
        "total": sum(counts.values()),
        "outcomes": outcomes,
        "gate": figures.by(metric.ENTITY_GATE, "outcome"),
    }


def _registry(figures: Figures, router: Router) -> Json:
    entities, adoptions = router.settings.entities, figures.by(metric.ADOPTIONS, "outcome")
    on = entities.enabled and any(route.entity_prefix for route in router.routes.values())
    queued = ("would-adopt", "capped") if entities.adopt.dry_run else ("adopted", "reactivated")
    return {
        "state": _state(on, entities.adopt.dry_run),
        "reports": figures.by(metric.ENTITY_CANONICALS, "outcome"),
        "moves": figures.by(metric.ENTITY_CANONICALS, "observer", outcome="moved"),
        "adopted": sum(adoptions.get(outcome, 0) for outcome in queued),
        "not_adopted": {
            why: adoptions[name] for name, why in _NOT_ADOPTED.items() if name in adoptions and name not in queued
        },
    }


def _state(on: bool, dry_run: bool) -> str:
    return "off" if not on else "dry run" if dry_run else "on"
