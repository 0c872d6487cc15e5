"""Handles the calls that report overall counts, pause rendering, and queue or delete pages."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Self

from fastapi import APIRouter
from pydantic import model_validator

from truepage.admin import incidents
from truepage.admin.context import Body, Context, ThisNode
from truepage.admin.json_format import Json, to_json
from truepage.db import nodes, totals
from truepage.db.session import BATCH, Session
from truepage.invalidation import commands, scopes, webhook
from truepage.rendering import queue

api = APIRouter()


class Urls(Body):
    urls: list[str]


class UrlsOrScope(Body):
    urls: list[str] | None = None
    scope: str | None = None
    """The pages to render. It is `all`, or a route's label."""

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.urls is None) == (self.scope is None):
            raise ValueError("give either `urls` or `scope`")
        return self


class Pause(Body):
    paused: bool


@api.get("/overview")
async def overview(node: ThisNode) -> Json:
    """Returns the present counts for all nodes. `queue.due` counts the pages that are due, even during a pause."""

    async def read(session: Session) -> Json:
        counts = (await totals.counts(session))._asdict()
        del counts["serves"]
        work = {name: counts.pop(name) for name in ("due", "leased", "waiting")}
        return counts | {
            "queue": work | {"paused": await queue.paused(session)},
            "nodes": await nodes.live_nodes(session),
            "incidents": await incidents.described(session, node.router()),
            "invalidations": await scopes.in_force(session),
            "sites": node.router().settings.sites,
        }

    return dict(to_json(await node.store.read(read)))


@api.post("/queue")
async def pause(node: ThisNode, body: Pause) -> Json:
    """Pauses or resumes all rendering. Renders under way finish."""
    await node.store.write(lambda session: queue.set_paused(session, body.paused))
    return {"paused": body.paused}


@api.post("/revalidate")
async def revalidate(node: ThisNode, body: UrlsOrScope) -> Json:
    """Queues renders of the URLs at once, or of a scope behind urgent work. Their copies are served meanwhile."""
    if body.scope is not None:
        return {"filed": await node.run_to_completion(commands.revalidate_scope(node.store, node.scope(body.scope)))}
    return await node.run_to_completion(_apply_to_urls(node, body.urls or [], commands.revalidate))


@api.post("/changed")
async def changed(node: ThisNode, body: Urls) -> Json:
    """Marks the URLs' copies wrong, and queues renders. Your site calls this as a webhook when pages change."""
    return await node.run_to_completion(_apply_to_urls(node, body.urls, webhook.changed))


@api.post("/forget")
async def forget(node: ThisNode, body: Urls) -> Json:
    """Stops tracking the URLs, and deletes their copies. A sitemap or a crawler can bring one back."""
    done = await node.run_to_completion(_apply_to_urls(node, body.urls, commands.forget))
    return {"forgotten": done["filed"], "rejected": done["rejected"]}


async def _apply_to_urls(node: Context, urls: Sequence[str], command: Callable[..., Awaitable[None]]) -> Json:
    addresses, rejected = node.addresses(urls)
    for start in range(0, len(addresses), BATCH):
        await node.store.write(partial(command, router=node.router(), addresses=addresses[start : start + BATCH]))
    return {"filed": len(addresses), "rejected": rejected}
