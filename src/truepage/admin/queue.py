"""The state of the whole, and filing work."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Self

from fastapi import APIRouter
from pydantic import model_validator

from truepage.admin import incidents
from truepage.admin.context import Body, Context, Node
from truepage.admin.json_format import Json, to_json
from truepage.db import nodes, totals
from truepage.db.session import BATCH, Session
from truepage.invalidation import commands, scopes, webhook
from truepage.model.routes import Address
from truepage.rendering import queue

api = APIRouter()


class Urls(Body):
    urls: list[str]


class UrlsOrScope(Body):
    urls: list[str] | None = None
    scope: str | None = None
    """`all`, or a route's label."""

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.urls is None) == (self.scope is None):
            raise ValueError("give either `urls` or `scope`")
        return self


class Pause(Body):
    paused: bool


@api.get("/overview")
async def overview(node: Node) -> Json:
    """Current counts for the whole cluster. `queue.due` could be leased now, a pause aside."""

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
async def pause(node: Node, body: Pause) -> Json:
    """Pauses or resumes all rendering. Renders under way finish."""
    await node.store.write(lambda session: queue.set_paused(session, body.paused))
    return {"paused": body.paused}


@api.post("/revalidate")
async def revalidate(node: Node, body: UrlsOrScope) -> Json:
    """Renders the URLs now, or a scope behind urgent work. Their copies serve meanwhile."""
    if body.scope is not None:
        return {"filed": await node.to_the_end(commands.revalidate_scope(node.store, node.scope(body.scope)))}
    return await node.to_the_end(_file(node, body.urls or [], commands.revalidate))


@api.post("/changed")
async def changed(node: Node, body: Urls) -> Json:
    """The origin's webhook: the URLs' copies are wrong, and are withheld until they are rendered again."""
    return await node.to_the_end(_file(node, body.urls, webhook.changed))


@api.post("/forget")
async def forget(node: Node, body: Urls) -> Json:
    """Deletes the URLs' targets and copies. A sitemap or a crawler can bring one back."""
    done = await node.to_the_end(_file(node, body.urls, commands.forget))
    return {"forgotten": done["filed"], "rejected": done["rejected"]}


async def _file(node: Context, urls: Sequence[str], filing: Callable[..., Awaitable[None]]) -> Json:
    addresses: list[Address]
    addresses, rejected = node.addresses(urls)
    for start in range(0, len(addresses), BATCH):
        await node.store.write(partial(filing, router=node.router(), addresses=addresses[start : start + BATCH]))
    return {"filed": len(addresses), "rejected": rejected}
