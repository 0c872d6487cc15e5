"""Lists what needs attention, each with its fix. The worst come first."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from truepage.admin import labels
from truepage.admin.console.figures import Figures
from truepage.admin.json_format import Json
from truepage.admin.labels import counted, duration, number
from truepage.announcements import outbox
from truepage.checking import passes
from truepage.checking.inputs import checker
from truepage.checking.inputs.review import AUDITS_OF_SKIPPED
from truepage.checking.pass_state import Pass
from truepage.checking.rules.guard import report
from truepage.db import disk_space, nodes, totals
from truepage.db.session import Session
from truepage.invalidation import scopes
from truepage.links import state as link_state
from truepage.logs import masked
from truepage.metrics import declared as metric
from truepage.metrics import failing_jobs
from truepage.model.routes import Router
from truepage.rendering.incidents.storage import under_way
from truepage.retention.past_bodies import NEARLY_FULL
from truepage.sitemaps import storage as sitemap_storage

READS = (metric.REFUSALS, metric.FALLBACKS, metric.PROXY_ERRORS, metric.PROBES, metric.RENDER_SECONDS)

_DAY = 86400
_LONG_WAIT = 900

_REFUSALS = {
    "no-x-prerender-token-provided": ("it had no token", "Have your proxy send ingress.token as X-Prerender-Token."),
    "invalid-x-prerender-token-provided": ("its token was wrong", "Make your proxy's token equal to ingress.token."),
    "ignored-domain": ("its site is not in sites", "Add the site there, with the scheme and www that crawlers use."),
    "url-invalid": ("it named no URL", "Run truepage doctor on a public URL, to see what your proxy sends."),
    "no-token-set": ("it was a management call, and no token is set", "Set ingress.token, and send it."),
    "no-hook": ("it was a webhook, and the hook is off", "Set changeProbe.hook.secret, or remove the webhook."),
    "wrong-hook-secret": (
        "it was a webhook with the wrong secret",
        "End the webhook's URL with /_truepage/hook/ and the value of changeProbe.hook.secret.",
    ),
    "unsupported": (
        "it asked for something other than HTML",
        "Ask only for HTML. See docs/reference/compatibility.md.",
    ),
    "bad-request": ("it was malformed", "Read the reply to that call, which names the mistake."),
    "body-too-large": ("its body was too large", "Send fewer URLs at a time."),
    "url-too-long": ("its URL was over 4 KB", "You can ignore this, unless your real pages have such URLs."),
    "loop": ("it came from truepage itself", "Have your proxy send requests that carry X-Prerender to the site."),
}
_FALLBACKS = {
    "failed": "See the failing pages and their causes under Queue.",
    "back-off": "See the failing pages and their causes under Queue.",
    "late": "List these pages in a sitemap, so that they are rendered in advance, or raise ingress.renderWait.",
    "paused": "Resume rendering under Queue, if it is still paused.",
    "no-renderer": "Run a node with the role render, and read its log if its browser won't start.",
    "too-many-waiting": "List these pages in a sitemap, or add renderers.",
    "throttled": "Lower render.maxPerSecond, or let truepage past your bot protection with origin.bypass.",
    "discovery-limit": "If these are real pages, list them in a sitemap or raise discovery.maxPerHour.",
    "store-unavailable": "Look at the database and its disk. The nodes' logs say what failed.",
    "store-full": "Give the store more disk.",
}


class Alert(NamedTuple):
    tone: Literal["bad", "warn"]
    problem: str
    fix: str
    view: str | None = None


async def current(session: Session, router: Router, figures: Figures) -> list[Alert]:
    found = [*_service(figures), *_traffic(figures)]
    if figures.gauge(metric.INCIDENTS):
        fix = "Good copies are served for an hour. Fix the site, or accept its new answers if it really changed."
        incidents = await under_way(session, router)
        found[:0] = [Alert("bad", incident.summary(site), fix, "/queue") for site, incident in incidents.items()]
    found += _nodes(figures, await nodes.live_nodes(session))
    if (used := await disk_space.share_used(session)) > NEARLY_FULL and not figures.gauge(metric.STORE_FULL):
        fix = "Give it more disk, or lower discovery.maxBytes and timeline.maxEvents."
        found.append(Alert("warn", f"The store is {labels.percent(used)} full.", fix))
    conditions, counts = await totals.by_condition(session), await totals.counts(session)
    confirmable = await _share_confirmable(session, router, conditions, counts.unchecked)
    found += _capacity(router, figures, await totals.queued_by_route(session), confirmable)
    if failing := conditions.get("failing", 0) + conditions.get("wrong-failing", 0):
        problem = f"The last render of {counted(failing, 'page')} failed."
        found.append(Alert("warn", problem, "See each one's cause and fix.", "/queue"))
    if figures.gauge(metric.DISARMED_FIELDS):
        found += _disarmed_fields(await report(session, router))
    if router.checks:
        sweep = await passes.latest(session, "sweep", dry_run=router.settings.change_probe.dry_run)
        found += _checks(router, figures, sweep, conditions)
    if counts.orphaned:
        problem = f"The settings no longer cover {counted(counts.orphaned, 'stored page')}."
        fix = f"If that was a mistake, undo it within {duration(router.settings.page.max_age)}."
        found.append(Alert("warn", problem, fix, "/pages?state=orphaned"))
    for sitemap in await sitemap_storage.known(session):
        found += _sitemap(sitemap.url, sitemap.last_walk) if sitemap.last_walk else ()
    if router.settings.discovery.follow_links:
        found += [Alert("warn", masked(one.message), one.fix) for one in (await link_state.read(session)).problems]
    found += [Alert("warn", one.problem, one.fix) for one in await outbox.failures(session, router.settings)]
    for row in await scopes.in_force(session):
        if session.now - row.at < 3600:
            ago = duration(round(session.now - row.at))
            problem = f"The copies of “{row.scope}” were withdrawn {ago} ago by {labels.SOURCES[row.source]}."
            fix = "They are served again as they are rendered or verified. If it was a mistake, undo it."
            found.append(Alert("warn", problem, fix, "/pages#invalidations"))
    return sorted(found, key=lambda alert: alert.tone)


def _nodes(figures: Figures, live: list[nodes.LiveNode]) -> Iterator[Alert]:
    failing = [node for node in live if node.problem]
    for node in failing:
        yield Alert("bad", f"On {node.name}, {node.problem}", "Fix that, and the node will recover by itself.")
    # A node's own report names the line, but comes only with its next heartbeat.
    if figures.gauge(metric.RELOAD_FAILED) and not failing:
        problem = "This node rejected its changed settings, and runs the older ones."
        yield Alert("bad", problem, "Run truepage check, and fix the line that it names.")
    if figures.gauge(metric.FAILING_JOBS) and not failing:
        problem = f"On this node, {'; '.join(failing_jobs.listed())}."
        yield Alert("bad", problem, "Read the node's log. The job is tried again by itself.")


def _service(figures: Figures) -> Iterator[Alert]:
    if figures.gauge(metric.STORE_FULL):
        fix = "Give it more disk. Rendering resumes by itself."
        yield Alert("bad", "The store is full, so no page is being rendered.", fix)
    if not figures.gauge(metric.RENDERERS):
        yield Alert("bad", "No renderer is running.", _FALLBACKS["no-renderer"])
    if figures.gauge(metric.QUEUE_PAUSED):
        yield Alert("warn", "Rendering is paused.", "Resume it when you are done.", "/queue")
    if (waited := figures.gauge(metric.OLDEST_WRONG)) > _LONG_WAIT:
        problem = f"A page that is known to be wrong has waited {duration(waited)} for its render."
        fix = "Crawlers get the site's own reply for it meanwhile. See whether its render fails, or add renderers."
        yield Alert("warn", problem, fix, "/pages?state=wrong")


def _traffic(figures: Figures) -> Iterator[Alert]:
    for reason, count in figures.by(metric.REFUSALS, "reason").items():
        why, fix = _REFUSALS.get(reason, (reason, "Run truepage doctor on a public URL."))
        problem = f"{_times(count)}, a request was refused because {why}."
        yield Alert("bad" if "token" in reason or reason == "loop" else "warn", problem, fix)
    for reason, count in figures.by(metric.FALLBACKS, "reason", reason=_FALLBACKS).items():
        problem = f"{_times(count)}, a crawler got no prerendered page because {labels.NO_RENDER[reason]}."
        yield Alert("warn", problem, _FALLBACKS[reason], f"/requests?answer=origin&range={figures.span.name}")
    for site, count in figures.by(metric.PROXY_ERRORS, "site").items():
        problem = f"{_times(count)}, {site} did not answer a crawler's request."
        yield Alert("bad", problem, "Check that the site is up, and that the nodes can reach it.")


def _sitemap(url: str, walk: Json) -> Iterator[Alert]:
    if warning := walk.get("warning"):
        problem = f"The sitemap {masked(url)} has shrunk: {warning}."
        yield Alert("warn", problem, "If that is not meant, fix what writes it.", "/pages#sitemaps")
    if walk["errors"]:
        others = f" Nor could {number(walk['failedFiles'] - 1)} more." if walk["failedFiles"] > 1 else ""
        problem = f"A sitemap could not be read: {masked(walk['errors'][0]).removesuffix('.')}.{others}"
        yield Alert("warn", problem, "Fix it. truepage will read it again by itself.", "/pages#sitemaps")


def _times(count: float) -> str:
    return "Once" if count == 1 else f"{number(count)} times"


async def _share_confirmable(session: Session, router: Router, conditions: dict[str, int], unchecked: int) -> float:
    """Returns the share of the rendered pages for which a check of their inputs can stand in for a render."""
    if not router.checks_inputs or router.settings.change_probe.dry_run:
        return 0
    sites = router.settings.sites
    with_inputs = sum([sum(await session.column(int, "total", name=f"pages of {site}")) for site in sites])
    rendered = sum(count for name, count in conditions.items() if name not in ("suppressed", "orphaned", "pending"))
    return min(1, (with_inputs - unchecked) / rendered) if rendered else 1


def _capacity(router: Router, figures: Figures, queued: list[tuple[str, int]], confirmable: float) -> Iterator[Alert]:
    settings, seconds = router.settings, figures.mean(metric.RENDER_SECONDS)

    def renders_a_second(interval: float) -> float:
        """A page that its inputs confirm is still rendered for audits, and once in `page.maxAge`."""
        least = min(1 / interval, max(AUDITS_OF_SKIPPED / interval, 1 / settings.page.max_age))
        return confirmable * least + (1 - confirmable) * len(settings.devices) / interval

    needed = _DAY * sum(
        count * renders_a_second(router.routes[route].interval) for route, count in queued if route in router.routes
    )
    allowed = _DAY * settings.render.max_per_second * len(settings.sites)
    possible = min(allowed, _DAY * figures.gauge(metric.RENDERERS) / seconds) if seconds else allowed
    if needed > possible > 0:
        more = "raise render.maxPerSecond" if possible == allowed else "add renderers"
        problem = f"{number(needed)} renders come due each day, and about {number(possible)} can be made."
        yield Alert("warn", problem, f"Lengthen the routes' intervals, which checks make safe, or {more}.", "/queue")


def _disarmed_fields(guard: dict[str, dict[str, dict[str, int | bool]]]) -> Iterator[Alert]:
    fix = "Open one of its pages to see both values, then fix or remove that entry of pageCheck.fields."
    for rule, fields in guard.items():
        for label in (label for label, state in fields.items() if not state["armed"]):
            problem = f"The rule “{rule}” no longer checks {labels.fact(label)} ({label})"
            yield Alert("bad", f"{problem}, because it disagreed on too many pages.", fix, "/probe")


def _checks(router: Router, figures: Figures, sweep: Pass | None, conditions: dict[str, int]) -> Iterator[Alert]:
    probe = router.settings.change_probe
    if held := conditions.get("held"):
        problem = f"{counted(held, 'page is', 'pages are')} served though a new render still differs from the site."
        yield Alert("warn", problem, "Purge any CDN that holds an old page, or fix the rule.", "/probe#held")
    # The last sweep shows what share of the tracked pages is checked. Each takes a call, or more if it has no rule.
    covered = sweep.record.probed / sweep.visited if sweep and sweep.visited else 1
    active = sum(count for name, count in conditions.items() if name not in ("suppressed", "orphaned"))
    hosts = set(router.hosts.values() or router.settings.sites)
    takes = covered * active / sum(probe.host_rates.get(host, probe.rate_per_second) for host in hosts)
    interval, overdue = _DAY if probe.sweep.at else probe.sweep.interval, figures.gauge(metric.SWEEP_OVERDUE)
    if interval and takes > interval:
        problem = f"A sweep needs {duration(takes)} or more at the present rate, and is due every {duration(interval)}."
        needed = number(covered * active / interval / len(hosts) + 0.5)
        fix = f"Raise changeProbe.ratePerSecond{' and hostRates' * bool(probe.host_rates)} above {needed}."
        yield Alert("warn", problem, fix, "/probe")
    elif overdue > _LONG_WAIT:
        fix = "Check that a node has the role watch, and raise changeProbe.ratePerSecond."
        yield Alert("warn", f"The next sweep is {duration(overdue)} late.", fix, "/probe")
    if sweep and sweep.stopped:
        fix = "Check that the site and its API answer, then run a sweep."
        yield Alert("bad", f"The last sweep stopped: {sweep.stopped}.", fix, "/probe")
    for rule, failed in figures.by(metric.PROBES, "rule", outcome="failed").items():
        if failed > 0.05 * figures.total(metric.PROBES, rule=rule):
            what = f"{counted(failed, 'call')} of the rule “{rule}”"
            if rule == checker.LABEL:
                what = counted(failed, "check of a page's inputs", "checks of pages' inputs")
            problem = f"{what} failed, so those pages went unchecked."
            yield Alert("warn", problem, "Each sweep and canary run lists its causes.", "/probe")
