"""Withholding a whole scope of copies, and undoing that."""

import structlog
from fastapi import APIRouter, HTTPException
from pydantic import Field

from truepage.admin.context import Body, Node
from truepage.admin.spelling import Json, spelled
from truepage.store import invalidations, passes
from truepage.store.invalidations import Invalidation
from truepage.store.session import Session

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
        copies = await node.store.read(lambda session: invalidations.copies_in(session, scope))
        return {"scope": scope, "dryRun": True, "copies": copies}

    async def write(session: Session) -> Invalidation:
        if body.verifiable and node.router().rules:
            await passes.start(
                session, node.router(), "sweep", "invalidation", dry_run=node.router().settings.change_probe.dry_run
            )
        return await invalidations.add(session, scope, body.reason, verifiable=body.verifiable)

    written = await node.store.write(write)
    log.info("invalidated", scope=scope, reason=body.reason)
    return dict(spelled(written), dryRun=False)


@api.get("/invalidations")
async def standing(node: Node) -> Json:
    return {"invalidations": spelled(await node.store.read(invalidations.standing))}


@api.delete("/invalidations/{scope}")
async def undo(node: Node, scope: str) -> Json:
    """The copies that it refused, and that have not been replaced since, are served again."""
    if scope not in [row.scope for row in await node.store.read(invalidations.standing)]:
        raise HTTPException(404, f"there is no invalidation of `{node.scope(scope)}`")
    await node.store.write(lambda session: invalidations.remove(session, scope))
    log.info("invalidation undone", scope=scope)
    return {"scope": scope, "undone": True}
