"""Handles the calls that start a sweep or a canary, and those that read their results."""

import msgspec
from fastapi import APIRouter, HTTPException

from truepage.admin import page_search
from truepage.admin.context import Body, ThisNode
from truepage.admin.json_format import Json, instant
from truepage.checking import passes, scheduler
from truepage.checking.pass_state import Pass, PassKind
from truepage.checking.passes import PASSES
from truepage.checking.rules import guard
from truepage.db import nodes, totals
from truepage.db.session import Session

api = APIRouter()

_PASSES_SHOWN = 10
_PAGES_SHOWN = 100


class NewPass(Body):
    kind: PassKind = "sweep"
    wait: bool = False
    """Set to true to reply only when the run has ended, and all that it did is stored."""
    dry_run: bool = False
    """Set to true to only count, and change no copy or render job. `changeProbe.dryRun` forces this."""


@api.post("/change-probe")
async def run_pass(node: ThisNode, body: NewPass) -> Json:
    """Starts a sweep or a canary. If one is already running, it is extended instead."""
    router = node.router()
    if not router.checks:
        raise HTTPException(409, "checks are turned off; see `changeProbe.enabled` and `changeProbe.inputs.enabled`")
    if not any("watch" in alive.roles for alive in await node.store.read(nodes.live_nodes)):
        raise HTTPException(409, "no node with the role `watch` is running")
    dry_run = body.dry_run or router.settings.change_probe.dry_run
    with node.store.subscribe(PASSES) as updates:
        run = await node.store.write(
            lambda session: passes.start(session, router, body.kind, "operator", dry_run=dry_run)
        )
        while body.wait and run.ended_at is None:
            if not node.ready():
                raise HTTPException(503, f"this node is stopping; {run.kind} {run.id} goes on")
            await updates.sleep(1)
            run = await _stored(node, run.id)
    return described(run)


@api.get("/change-probe")
async def state(node: ThisNode) -> Json:
    """Returns the recent sweeps and canary runs, which fields are off, and pages that disagree or can't be checked."""
    router = node.router()

    async def read(session: Session) -> Json:
        held, counts = await session.selected("held_ids", limit=_PAGES_SHOWN), await totals.counts(session)
        unchecked = await page_search.unchecked(session, _PAGES_SHOWN)
        return {
            "passes": [described(run) for run in await passes.recent(session, _PASSES_SHOWN)],
            "nextSweepAt": instant(await scheduler.next_due(session, router, "sweep")) if router.checks else None,
            "fieldGuard": await guard.report(session, router),
            "heldCount": counts.held,
            "held": [{"url": page.key, "fields": page.target.held} for page in held if page.target],
            "uncheckedCount": counts.unchecked,
            "unchecked": [{"url": key, "why": why} for key, why in unchecked.items()],
        }

    return await node.store.read(read)


@api.get("/change-probe/{pass_id}")
async def one_pass(node: ThisNode, pass_id: int) -> Json:
    """Returns the result so far of one sweep or canary run."""
    return described(await _stored(node, pass_id))


async def _stored(node: ThisNode, pass_id: int) -> Pass:
    if 0 < pass_id < 2**63 and (run := await node.store.read(lambda session: passes.get(session, pass_id))):
        return run
    raise HTTPException(404, f"no sweep or canary run has the id {pass_id}")


def described(run: Pass) -> Json:
    return {
        "id": run.id,
        "kind": run.kind,
        "dryRun": run.dry_run,
        "startedBy": run.started_by,
        "beganAt": instant(run.began_at),
        "endedAt": instant(run.ended_at),
        "visited": run.visited,
        "expected": run.visited if run.ended_at and not run.stopped else max(run.expected, run.visited),
        "stopped": run.stopped,
        "tripped": bool(run.tripped),
        "heldOff": bool(run.held_off),
        **msgspec.to_builtins(run.record),
    }
