"""Starts sweeps and canaries when they are due."""

from truepage.checking import passes, timetable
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
    kinds: tuple[PassKind, ...] = ("sweep", "canary")
    for kind in kinds:
        if (due_at := await next_due(session, router, kind)) and due_at <= session.now:
            await passes.start(session, router, kind, "schedule", dry_run=router.settings.change_probe.dry_run)
