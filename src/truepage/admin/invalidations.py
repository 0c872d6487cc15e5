"""Withholding a whole scope of copies, and undoing that."""

from typing import Annotated

import structlog
from fastapi import APIRouter, HTTPException, Query
from pydantic import Field

from truepage.admin.context import Body, Node
from truepage.admin.json_format import Json, to_json
from truepage.checking import passes
from truepage.db.session import Session
from truepage.invalidation.scopes import Invalidation, add, copies_in, in_force, remove

api = APIRouter()
log = structlog.get_logger()


class Invalidate(Body):
    scope: str
    """`all`, or a route's label."""
    reason: str = Field("", max_length=500, pattern=r"^[^\x00]*$")
    verifiable: bool = False
    """A copy that the probe finds right is served again with no render. Starts a sweep."""
    dry_run: bool = False
    """Only count the copies that it would refuse."""


@api.post("/invalidate")
async def invalidate(node: Node, body: Invalidate) -> Json:
    """No copy in the scope that was read before now is served, until it is rendered again or verified."""
    scope = node.scope(body.scope)
    if body.dry_run:
        copies = await node.store.read(lambda session: copies_in(session, scope))
        return {"scope": scope, "dryRun": True, "copies": copies}

    async def write(session: Session) -> Invalidation:
        if body.verifiable and node.router().rules:
            await passes.start(
                session, node.router(), "sweep", "invalidation", dry_run=node.router().settings.change_probe.dry_run
            )
        return await add(session, node.router(), scope, body.reason, verifiable=body.verifiable)

    written = await node.store.write(write)
    log.info("invalidated", scope=scope, reason=body.reason)
    return dict(to_json(written), dryRun=False)


@api.get("/invalidations")
async def standing(node: Node) -> Json:
    return {"invalidations": to_json(await node.store.read(in_force))}


@api.delete("/invalidations/{scope}")
async def undo(node: Node, scope: str, only_id: Annotated[int | None, Query(alias="id")] = None) -> Json:
    """Lifts the scope's latest invalidation, or the one with `id`. `remaining` lists those that still stand."""

    async def write(session: Session) -> tuple[Invalidation | None, list[Invalidation]]:
        return await remove(session, scope, only_id), await in_force(session)

    lifted, remaining = await node.store.write(write)
    if lifted is None:
        scopes = ", ".join(dict.fromkeys(f"`{row.scope}`" for row in remaining))
        named = "invalidation" if only_id is None else f"invalidation {only_id}"
        others = f"; those that stand are of {scopes}" if scopes else ""
        raise HTTPException(404, f"there is no {named} of `{scope if only_id else node.scope(scope)}`{others}")
    log.info("invalidation undone", scope=scope, id=lifted.id)
    return {"scope": scope, "undone": True, "id": lifted.id, "remaining": to_json(remaining)}
