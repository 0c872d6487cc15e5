"""Starts sweeps and canaries when they are due."""

from truepage.checking import mass_change, passes, timetable
from truepage.checking.pass_state import PassKind
from truepage.db.session import Session
from truepage.model.routes import Router

_FIRST_START = "probe since"


async def next_due(session: Session, router: Router, kind: PassKind) -> float | None:
    """A pass is due one interval after the last one, or after the first start. Returns None while one is running."""
    probe = router.settings.change_probe
    last = await passes.latest(session, kind, dry_run=probe.dry_run)
    if last and last.ended_at is None:
        return None
    since = last.began_at if last else float(await session.meta(_FIRST_START) or session.now)
    if kind == "canary":
        return probe.canary.interval and since + probe.canary.interval
    due_at = timetable.next_sweep(probe.sweep, since)
    if last and last.ended_at and last.stopped and (due_at or last.started_by != "operator"):
        return min(due_at or float("inf"), last.ended_at + router.settings.render.retry_after)
    return due_at


async def start_scheduled(session: Session, router: Router) -> None:
    await session.sql.rows("add_meta", name=_FIRST_START, value=str(session.now))
    if await _crawlers_want_a_sweep(session, router):
        await passes.start(session, router, "sweep", "crawlers", dry_run=False)
    kinds: tuple[PassKind, ...] = ("sweep", "canary")
    for kind in kinds:
        if (due_at := await next_due(session, router, kind)) and due_at <= session.now:
            await passes.start(session, router, kind, "schedule", dry_run=router.settings.change_probe.dry_run)


async def _crawlers_want_a_sweep(session: Session, router: Router) -> bool:
    """Whether their checks have noticed a mass change since the last sweep was asked for."""
    wanted_at = max([0, *[(await mass_change.read(session.look_up, site)).swept_at for site in router.settings.sites]])
    if not wanted_at or router.settings.change_probe.dry_run:
        return False
    last = await passes.latest(session, "sweep", dry_run=False)
    return last is None or last.horizon < wanted_at
