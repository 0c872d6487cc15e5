"""What needs attention, each with its fix. The worst come first."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from truepage.admin import labels
from truepage.admin.console.figures import Figures
from truepage.admin.labels import counted, duration, number
from truepage.checking import passes
from truepage.checking.pass_state import Pass
from truepage.checking.rules.guard import report
from truepage.db import disk_space, nodes, totals
from truepage.db.session import Session
from truepage.invalidation import scopes
from truepage.logs import masked
from truepage.metrics import declared as metric
from truepage.metrics import failing_jobs
from truepage.model.routes import Router
from truepage.rendering.incidents.storage import under_way
from truepage.sitemaps import storage as sitemap_storage

READS = (metric.REFUSALS, metric.FALLBACKS, metric.PROXY_ERRORS, metric.PROBES, metric.RENDER_SECONDS)

_DAY = 86400
_LONG_WAIT = 900
_FILLING = 0.85

_REFUSALS = {
    "no-x-prerender-token-provided": ("it had no token", "Have your edge send ingress.token as X-Prerender-Token."),
    "invalid-x-prerender-token-provided": (
        "its token was wrong",
        "Make the token at your edge equal to ingress.token.",
    ),
    "ignored-domain": (
        "its site is not one of ours",
        "Add the origin to sites, with the scheme and www that crawlers use.",
    ),
    "url-invalid": ("it named no URL", "Run truepage doctor on a public URL, to see what your edge sends."),
    "no-token-set": ("it was a management call, and no token is set", "Set ingress.token, and send it."),
    "unsupported": ("it asked for something other than HTML", "Ask for HTML only: see the page on moving."),
    "bad-request": ("it was malformed", "Read the reply to that call, which names the mistake."),
    "body-too-large": ("its body was too large", "Send fewer URLs at a time."),
    "url-too-long": ("its URL was over 4 KB", "Nothing, unless your real pages have such URLs."),
    "loop": ("it came from truepage itself", "Have your edge send requests that carry X-Prerender to the site."),
}
_FALLBACKS = {
    "failed": "See the failing pages and their causes under Queue.",
    "back-off": "See the failing pages and their causes under Queue.",
    "late": "List these pages in a sitemap, so that they are rendered ahead; or raise ingress.renderWait.",
    "paused": "Resume rendering under Queue, if it is still paused.",
    "no-renderer": "Run a node with the role render, and read its log if its browser won't start.",
    "too-many-waiting": "List these pages in a sitemap, or add renderers.",
    "throttled": "Lower render.maxPerSecond, or let truepage past your bot protection with origin.bypass.",
    "discovery-limit": "If these are real pages, list them in a sitemap or raise discovery.maxPerHour.",
    "store-unavailable": "Look at the database and its disk; the nodes' logs say what failed.",
    "store-full": "Give the store more disk.",
}


class Notice(NamedTuple):
    tone: Literal["bad", "warn"]
    problem: str
    fix: str
    view: str | None = None


async def notices(session: Session, router: Router, figures: Figures) -> list[Notice]:
    found = [*_service(figures), *_traffic(figures)]
    if figures.gauge(metric.INCIDENTS):
        fix = "Good copies serve on for an hour. Mend the site; or accept its new answers, if it really changed."
        incidents = await under_way(session, router)
        found[:0] = [Notice("bad", incident.summary(site), fix, "/queue") for site, incident in incidents.items()]
    troubled = [node for node in await nodes.live_nodes(session) if node.problem]
    for node in troubled:
        found.append(Notice("bad", f"On {node.name}, {node.problem}", "Mend that; the node picks it up by itself."))
    # A node's own report names the line, but comes only with its next heartbeat.
    if figures.gauge(metric.RELOAD_FAILED) and not troubled:
        problem = "This node rejected its changed settings, and runs the older ones."
        found.append(Notice("bad", problem, "Run truepage check, and mend the line that it names."))
    if figures.gauge(metric.FAILING_JOBS) and not troubled:
        problem = f"On this node, {'; '.join(failing_jobs.listed())}."
        found.append(Notice("bad", problem, "Read the node's log. The job is tried again by itself."))
    if (used := await disk_space.share_used(session)) > _FILLING and not figures.gauge(metric.STORE_FULL):
        fix = "Give it more disk, or lower discovery.maxBytes and timeline.maxEvents."
        found.append(Notice("warn", f"The store is {labels.percent(used)} full.", fix))
    found += _capacity(router, figures, await totals.queued_by_route(session))
    conditions, counts = await totals.by_condition(session), await totals.counts(session)
    if failing := conditions.get("failing", 0) + conditions.get("wrong-failing", 0):
        found.append(
            Notice("warn", f"The last render of {counted(failing, 'page')} failed.", "See each one's cause.", "/queue")
        )
    sweep = await passes.latest(session, "sweep", dry_run=router.settings.change_probe.dry_run)
    found += _probe(router, figures, sweep, await report(session, router), conditions)
    if counts.orphaned:
        fix = f"If that was a mistake, undo it within {duration(router.settings.page.max_age)}."
        found.append(
            Notice(
                "warn",
                f"The settings no longer cover {counted(counts.orphaned, 'stored page')}.",
                fix,
                "/pages?state=orphaned",
            )
        )
    for sitemap in await sitemap_storage.known(session):
        if warning := sitemap.last_walk and sitemap.last_walk.get("warning"):
            problem = f"The sitemap {masked(sitemap.url)} has shrunk: {warning}."
            found.append(Notice("warn", problem, "If that is not meant, mend what writes it.", "/pages#sitemaps"))
        if sitemap.last_walk and sitemap.last_walk["errors"]:
            found.append(
                Notice(
                    "warn",
                    f"A sitemap could not be read: {masked(sitemap.last_walk['errors'][0])}",
                    "Mend it; it is tried again by itself.",
                    "/pages#sitemaps",
                )
            )
    for row in await scopes.in_force(session):
        if session.now - row.at < 3600:
            ago = duration(round(session.now - row.at))
            problem = f"The copies of “{row.scope}” were withdrawn {ago} ago by {labels.ASKERS[row.source]}."
            found.append(
                Notice(
                    "warn",
                    problem,
                    "They return as they are rendered or verified. If it was a mistake, undo it.",
                    "/pages#invalidations",
                )
            )
    return sorted(found, key=lambda notice: notice.tone)


def _service(figures: Figures) -> Iterator[Notice]:
    if figures.gauge(metric.STORE_FULL):
        yield Notice(
            "bad", "The store is full, so no page is being rendered.", "Give it more disk. Rendering resumes by itself."
        )
    if not figures.gauge(metric.RENDERERS):
        yield Notice("bad", "No renderer is running.", _FALLBACKS["no-renderer"])
    if figures.gauge(metric.QUEUE_PAUSED):
        yield Notice("warn", "Rendering is paused.", "Resume it when you are done.", "/queue")
    if (waited := figures.gauge(metric.OLDEST_WRONG)) > _LONG_WAIT:
        fix = "Crawlers get the site's own reply for it meanwhile. See whether its render fails, or add renderers."
        yield Notice(
            "warn", f"A page known to be wrong has waited {duration(waited)} for its render.", fix, "/pages?state=wrong"
        )


def _traffic(figures: Figures) -> Iterator[Notice]:
    for reason, count in figures.by(metric.REFUSALS, "reason").items():
        why, fix = _REFUSALS.get(reason, (reason, "Run truepage doctor on a public URL."))
        yield Notice(
            "bad" if "token" in reason or reason == "loop" else "warn",
            f"{_times(count)}, a request was refused because {why}.",
            fix,
        )
    for reason, count in figures.by(metric.FALLBACKS, "reason", reason=_FALLBACKS).items():
        yield Notice(
            "warn",
            f"{_times(count)}, a crawler got no prerendered page because {labels.NO_RENDER[reason]}.",
            _FALLBACKS[reason],
        )
    for site, count in figures.by(metric.PROXY_ERRORS, "site").items():
        yield Notice(
            "bad",
            f"{_times(count)}, {site} did not answer a crawler's request.",
            "Check that the site is up, and reachable from the nodes.",
        )


def _times(count: float) -> str:
    return "Once" if count == 1 else f"{number(count)} times"


def _capacity(router: Router, figures: Figures, queued: list[tuple[str, int]]) -> Iterator[Notice]:
    settings, seconds = router.settings, figures.mean(metric.RENDER_SECONDS)
    needed = len(settings.devices) * sum(
        count * _DAY / router.routes[route].interval for route, count in queued if route in router.routes
    )
    allowed = _DAY * settings.render.max_per_second * len(settings.sites)
    possible = min(allowed, _DAY * figures.gauge(metric.RENDERERS) / seconds) if seconds else allowed
    if needed > possible > 0:
        more = "raise render.maxPerSecond" if possible == allowed else "add renderers"
        problem = f"{number(needed)} renders come due each day, and about {number(possible)} can be made."
        yield Notice("warn", problem, f"Lengthen the routes' intervals, as a probe rule lets you; or {more}.", "/queue")


def _probe(
    router: Router,
    figures: Figures,
    sweep: Pass | None,
    guard: dict[str, dict[str, dict[str, int | bool]]],
    conditions: dict[str, int],
) -> Iterator[Notice]:
    probe = router.settings.change_probe
    for rule, fields in guard.items() if figures.gauge(metric.DISARMED_FIELDS) else ():
        for label in (label for label, state in fields.items() if not state["armed"]):
            fix = "Open one of its pages to see both values, then mend or remove that entry of pageCheck.fields."
            yield Notice(
                "bad",
                f"The rule “{rule}” no longer checks {labels.fact(label)} ({label}): it disagreed on too many pages.",
                fix,
                "/probe",
            )
    if not router.rules:
        return
    if held := conditions.get("held"):
        problem = f"{counted(held, 'page is', 'pages are')} served though a new render still differs from the site."
        yield Notice("warn", problem, "Purge a CDN that holds an old page, or mend the rule.", "/probe#held")
    # The last sweep knows how many of the targets a rule owns.
    owned = sweep.record.probed / sweep.visited if sweep and sweep.visited else 1
    takes = (
        owned
        * sum(n for name, n in conditions.items() if name not in ("suppressed", "orphaned"))
        / probe.rate_per_second
    )
    interval, overdue = _DAY if probe.sweep.at else probe.sweep.interval, figures.gauge(metric.SWEEP_OVERDUE)
    if interval and takes > interval:
        problem = f"A sweep needs {duration(takes)} at the present rate, and is due every {duration(interval)}."
        yield Notice(
            "warn",
            problem,
            f"Raise changeProbe.ratePerSecond above {number(takes / interval * probe.rate_per_second + 0.5)}.",
            "/probe",
        )
    elif overdue > _LONG_WAIT:
        yield Notice(
            "warn",
            f"The next sweep is {duration(overdue)} late.",
            "Check that a node has the role watch, and raise changeProbe.ratePerSecond.",
            "/probe",
        )
    if sweep and sweep.stopped:
        yield Notice(
            "bad", f"The last sweep stopped: {sweep.stopped}.", "Check the rule's endpoint, then run a sweep.", "/probe"
        )
    for rule, failed in figures.by(metric.PROBES, "rule", outcome="failed").items():
        if failed > 0.05 * figures.total(metric.PROBES, rule=rule):
            yield Notice(
                "warn",
                f"{counted(failed, 'call')} of the rule “{rule}” failed, so those pages went unchecked.",
                "The last pass lists the causes.",
                "/probe",
            )
