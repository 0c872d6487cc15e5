"""Starts and ends a pass over many URLs: a sweep asks about every page of a rule, and a canary about a sample.

A pass lives in the store, so it outlives any node. Each node with the role `watch` leases a batch of its URLs
(`pass_leasing`), asks about them (`pass_runner`), and stores what it has found (`pass_results`).
"""

import secrets
from collections.abc import Collection
from typing import NamedTuple

import msgspec
import structlog

from truepage.checking import canary
from truepage.checking.pass_state import Batch, Pass, PassKind, PassRecord, Progress
from truepage.checking.results import render_gone
from truepage.checking.rules import guard
from truepage.checking.rules.call_failures import endpoint_has_moved
from truepage.checking.rules.probe import MOST_STRUGGLES
from truepage.db.json_values import as_json
from truepage.db.session import Session
from truepage.model.routes import Router
from truepage.model.structs import replace

log = structlog.get_logger()
PASSES = "passes"
"""This topic is notified when a pass starts or ends."""
SWEEP_BEGAN_AT = "sweep began at"
_ENOUGH_CALLS = 20
_decode = msgspec.json.Decoder(Pass).decode


class Ended(NamedTuple):
    run: Pass


def all_endpoints(router: Router) -> list[str]:
    return [*router.endpoints, *router.input_endpoints]


async def get(session: Session, pass_id: int, *, lock: bool = False) -> Pass | None:
    return next(map(_decode, await session.column(str, "pass", lock=lock, id=pass_id)), None)


async def latest(session: Session, kind: PassKind, *, dry_run: bool, lock: bool = False) -> Pass | None:
    found = await session.column(int, "latest_pass", kind=kind, dry_run=dry_run)
    return await get(session, found[0], lock=lock) if found else None


async def recent(session: Session, limit: int) -> list[Pass]:
    """Returns so many of each kind, since canaries would crowd out the sweeps."""
    sweeps, canaries = [await session.column(str, "recent_passes", kind=k, limit=limit) for k in ("sweep", "canary")]
    return sorted(map(_decode, sweeps + canaries), key=lambda run: -run.id)


async def save(session: Session, run: Pass) -> None:
    await session.sql.rows("save_pass", id=run.id, ended_at=run.ended_at, state=as_json(run))


async def start(session: Session, router: Router, kind: PassKind, by: str, *, dry_run: bool) -> Pass:
    """If a pass of the same kind is running, it takes the request on, so that every page is checked after now."""
    run, now = await latest(session, kind, dry_run=dry_run, lock=True), session.now
    expected = await session.total("targets") - await session.total("suppressed") - await session.total("orphaned")
    if kind == "canary":
        expected = min(expected, router.settings.change_probe.canary.size * len(all_endpoints(router)))
    samples = await canary.samples(session, router, by) if kind == "canary" else {}
    session.notify(PASSES)
    if run is None or run.ended_at is not None:
        if kind == "sweep" and not dry_run:
            await session.set_meta(SWEEP_BEGAN_AT, str(now))
        [pass_id] = await session.column(int, "next_pass_id")
        run = Pass(pass_id, kind, dry_run, by, now, now, expected, PassRecord(), samples=samples)
        await session.sql.rows("insert_pass", id=pass_id, kind=kind, dry_run=dry_run, state=as_json(run))
        return run
    if kind == "canary":
        run = replace(run, horizon=now, cursor=(-1, ""), progress={}, samples=samples, batches={}, started_by=by)
    elif dry_run:
        run = Pass(run.id, kind, dry_run, by, now, now, expected, PassRecord())
    else:
        run.horizon, run.expected = now, run.visited + expected
        for progress in run.progress.values():
            progress.struggles = 0
    await save(session, run)
    return run


def hand_back(run: Pass, endpoint: str, ids: Collection[str]) -> None:
    if ids:
        run.batches[secrets.token_hex(6)] = Batch(list(ids), endpoint)


def progress_of(run: Pass, endpoint: str) -> Progress:
    return run.progress.get(endpoint) or run.progress.setdefault(endpoint, Progress(run.cursor))


def given_up(run: Pass) -> list[str]:
    return [endpoint for endpoint, progress in run.progress.items() if progress.struggles >= MOST_STRUGGLES]


async def render_the_gone(session: Session, run: Pass, *, at_the_end: bool) -> None:
    """A call that says "no such thing" is believed once enough other calls have shown that the endpoint works."""
    for absences in run.absences.values():
        is_known = at_the_end or absences.answered >= _ENOUGH_CALLS
        if absences.undecided and is_known and not endpoint_has_moved(absences.gone, absences.answered):
            believed, absences.undecided = absences.undecided, []
            run.record.gone += len(believed)
            if not run.dry_run:
                await render_gone(session, believed, run.kind)


async def end(session: Session, router: Router, run: Pass) -> Ended:
    run.ended_at, run.stopped, run.batches = session.now, _why_stopped(router, run), {}
    await render_the_gone(session, run, at_the_end=True)
    run.record.field_guard = await guard.report(session, router)
    if run.kind == "canary":
        await canary.trip(session, router, run)
        if run.tripped and not run.dry_run:
            await start(session, router, "sweep", "canary", dry_run=False)
    await save(session, run)
    session.notify(PASSES)
    session.after_commit(_log_end, run)
    return Ended(run)


def _why_stopped(router: Router, run: Pass) -> str | None:
    if not router.checks:
        return "checks are turned off"
    if not (failing := given_up(run)):
        return None
    who = (
        "the origin" if len(router.endpoints) <= 1 and len(failing) == 1 else f"the endpoint of {' and '.join(failing)}"
    )
    return f"{who} failed {MOST_STRUGGLES} times in a row"


def _log_end(run: Pass) -> None:
    logger = log.bind(id=run.id, dry_run=run.dry_run, **msgspec.to_builtins(run.record))
    if run.stopped:
        logger.warning(f"{run.kind} stopped", because=run.stopped)
    else:
        logger.info(f"{run.kind} finished")
    for rule in (*run.tripped, *run.held_off):
        log.warning("a catalogue-wide change is under way", rule=rule, acted=rule in run.tripped and not run.dry_run)
