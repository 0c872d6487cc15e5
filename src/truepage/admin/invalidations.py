"""Handles the calls that add, list and lift invalidations."""

from typing import Annotated

import structlog
from fastapi import APIRouter, HTTPException, Query
from pydantic import Field

from truepage.admin.context import Body, ThisNode
from truepage.admin.json_format import Json, to_json
from truepage.checking import passes
from truepage.db.session import Session
from truepage.invalidation.scopes import Invalidation, add, copies_in, in_force, remove

api = APIRouter()
log = structlog.get_logger()


class Invalidate(Body):
    scope: str
    """The copies to stop serving. It is `all`, or a route's label."""
    reason: str = Field("", max_length=500, pattern=r"^[^\x00]*$")
    verifiable: bool = False
    """Set to true to start a sweep, and serve each copy again without a render if a check finds it right."""
    dry_run: bool = False
    """Set to true to only count the copies in the scope."""


@api.post("/invalidate")
async def invalidate(node: ThisNode, body: Invalidate) -> Json:
    """Stops serving the scope's present copies, until each is rendered again or verified."""
    scope = node.scope(body.scope)
    if body.dry_run:
        copies = await node.store.read(lambda session: copies_in(session, scope))
        return {"scope": scope, "dryRun": True, "copies": copies}

    async def write(session: Session) -> Invalidation:
        router = node.router()
        if body.verifiable and router.checks:
            await passes.start(session, router, "sweep", "invalidation", dry_run=router.settings.change_probe.dry_run)
        return await add(session, router, scope, body.reason, verifiable=body.verifiable)

    written = await node.store.write(write)
    log.info("invalidated", scope=scope, reason=body.reason)
    return dict(to_json(written), dryRun=False)


@api.get("/invalidations")
async def list_invalidations(node: ThisNode) -> Json:
    """Lists the invalidations in force."""
    return {"invalidations": to_json(await node.store.read(in_force))}


@api.delete("/invalidations/{scope}")
async def undo(node: ThisNode, scope: str, only_id: Annotated[int | None, Query(alias="id")] = None) -> Json:
    """Lifts the scope's latest invalidation, or the one with `id`. `remaining` lists those still in force."""

    async def write(session: Session) -> tuple[Invalidation | None, list[Invalidation]]:
        return await remove(session, scope, only_id), await in_force(session)

    lifted, remaining = await node.store.write(write)
    if lifted is None:
        scopes = ", ".join(dict.fromkeys(f"`{row.scope}`" for row in remaining))
        named = "invalidation" if only_id is None else f"invalidation {only_id}"
        others = f"; there are invalidations of {scopes}" if scopes else ""
        raise HTTPException(404, f"there is no {named} of `{scope if only_id else node.scope(scope)}`{others}")
    log.info("invalidation undone", scope=scope, id=lifted.id)
    return {"scope": scope, "undone": True, "id": lifted.id, "remaining": to_json(remaining)}
