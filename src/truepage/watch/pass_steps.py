"""The transactions of a pass: starting on schedule, handing out a share, storing its results, and ending."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from truepage.core.probe import timetable
from truepage.core.probe.passes import MOST_STRUGGLES, Kind, Pass
from truepage.core.routes import Router
from truepage.observe import probes
from truepage.observe.probes import Judged, Sighting
from truepage.store import cluster, guards, invalidations, passes
from truepage.store.passes import PASSES, Later, Share
from truepage.store.session import Session

_FIRST_START = "probe since"


class Ended(NamedTuple):
    run: Pass


async def next_due(session: Session, router: Router, kind: Kind) -> float | None:
    """One interval after the last stored pass, or after the first start. None while one is running."""
    probe = router.settings.change_probe
    last = await passes.latest(session, kind, dry_run=probe.dry_run)
    if last and last.ended_at is None:
        return None
    since = last.began_at if last else float(await cluster.meta(session, _FIRST_START) or session.now)
    if kind == "canary":
        return probe.canary.interval and since + probe.canary.interval
    due_at = timetable.next_sweep(probe.sweep, since)
    if last and last.ended_at and last.stopped and (due_at or last.started_by != "operator"):
        return min(due_at or float("inf"), last.ended_at + router.settings.render.retry_after)
    return due_at


async def start_scheduled(session: Session, router: Router) -> None:
    await session.sql.rows("add_meta", name=_FIRST_START, value=str(session.now))
    kinds: tuple[Kind, ...] = ("sweep", "canary")
    for kind in kinds:
        if (due_at := await next_due(session, router, kind)) and due_at <= session.now:
            await passes.start(session, router, kind, "schedule", dry_run=router.settings.change_probe.dry_run)


async def take(session: Session, router: Router, node: str, busy: Collection[str] = ()) -> Share | Later | Ended | None:
    """None when no pass is running."""
    soonest = None
    for pass_id in await passes.running(session):
        run = await passes.get(session, pass_id, lock=True)
        if run is None or run.ended_at is not None:
            continue
        taken = await passes.take_share(session, router, run, node, busy) if router.rules else None
        if taken is None:
            return await _end(session, router, run, _why_stopped(router, run))
        await passes.save(session, run)
        if isinstance(taken, Share) or taken.at <= session.now:
            return taken
        soonest = min(soonest or taken, taken)
    return soonest


async def store_share(
    session: Session, router: Router, share: Share, sightings: Sequence[Sighting]
) -> tuple[Judged, Ended | None]:
    run = await passes.get(session, share.pass_id, lock=True)
    assert run
    most = router.settings.change_probe.max_triggers_per_sweep
    left = probes.Allowance(most - run.unexplained, most - run.record.unproven)
    judged = await probes.judge(session, router, sightings, run.kind, dry_run=run.dry_run, left=left)
    if run.kind == "sweep" and not run.dry_run:
        _move_failures_to_the_back(session, sightings)
    # A share that was given to another node, or whose pass has stopped, is judged but not counted.
    if run.ended_at is not None or not (batch := run.batches.pop(share.token, None)):
        return judged, None
    for (_, rule, seen), decision in judged.decisions:
        run.count(rule.label, share.endpoint, decision, seen)
    run.visited += len(sightings)
    await _render_the_gone(session, run, at_the_end=False)
    passes.hand_back(run, share.endpoint, set(batch.ids) - {sighting.address.id for sighting in sightings})
    if run.kind == "sweep" and run.horizon > share.horizon and sightings:
        # The sweep was asked for again meanwhile, and must come back to these.
        walk = run.walk(share.endpoint)
        walk.cursor = min(walk.cursor, (min(sighting.seen.sent_at for sighting in sightings), ""))
    if set(run.given_up) >= router.endpoints.keys():
        return judged, await _end(session, router, run, _why_stopped(router, run))
    await passes.save(session, run)
    return judged, None


def _why_stopped(router: Router, run: Pass) -> str | None:
    if not router.rules:
        return "no probe rule is enabled"
    if not run.given_up:
        return None
    who = "the origin" if len(router.endpoints) == 1 else f"the endpoint of {' and '.join(run.given_up)}"
    return f"{who} failed {MOST_STRUGGLES} times in a row"


def _move_failures_to_the_back(session: Session, sightings: Sequence[Sighting]) -> None:
    """Or a few products that always fail would lead every sweep, and stop it."""
    for address, _, seen in sightings:
        if seen.error and (page := session.current(address.id)).target:
            session.put(page.with_target(checked_at=seen.sent_at))


async def _render_the_gone(session: Session, run: Pass, *, at_the_end: bool) -> None:
    for absences in run.absences.values():
        believed = absences.take_believed(at_the_end=at_the_end)
        run.record.gone += len(believed)
        if believed and not run.dry_run:
            await probes.render_gone(session, believed, run.kind)


async def _end(session: Session, router: Router, run: Pass, stopped: str | None) -> Ended:
    run.ended_at, run.stopped, run.batches = session.now, stopped, {}
    await _render_the_gone(session, run, at_the_end=True)
    run.record.field_guard = await guards.report(session, router)
    if run.kind == "canary":
        await _trip(session, router, run)
    await passes.save(session, run)
    session.announce(PASSES)
    return Ended(run)


async def _trip(session: Session, router: Router, run: Pass) -> None:
    canary = router.settings.change_probe.canary
    for rule in router.rules:
        if not ((sample := run.samples.get(rule.label)) and sample.trips(canary)):
            continue
        last_trip = f"canary tripped {rule.label}"
        if session.now - float(await cluster.meta(session, last_trip) or "-inf") < canary.holdoff:
            run.held_off.append(rule.label)
            continue
        run.tripped.append(rule.label)
        if not run.dry_run:
            await cluster.set_meta(session, last_trip, str(session.now))
            await passes.start(session, router, "sweep", "canary", dry_run=False)
            if scope := rule.written.invalidate_scope:
                reason = f"{sample.changed} of {sample.compared} sampled pages of `{rule.label}` changed"
                await invalidations.add(session, router, scope, reason, verifiable=True, source="canary")
