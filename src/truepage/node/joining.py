"""A node joins a store only if the nodes that already use it are of the same service.

Each service takes what the other stored for leftovers: it drops its sitemaps, sets its pages aside and ends its sweeps.
"""

import asyncio
from collections.abc import Awaitable, Callable

from truepage.config.settings import Settings
from truepage.config.values import is_postgres
from truepage.db import nodes
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.errors import UserError

_POLL = 0.5


async def join(store: Store, settings: Settings, heartbeat: Callable[[Session], Awaitable[None]]) -> None:
    """Waits until each node of another service has sent a new heartbeat, or turns out to have been killed."""
    ours, is_cluster = set(settings.sites), is_postgres(settings.store.get_secret_value())

    async def try_to_join(session: Session) -> list[nodes.LiveNode]:
        await session.locked_meta("joining")
        # A cluster takes on a site one node at a time, so there the lists need only overlap.
        others = [
            node
            for node in await nodes.live_nodes(session)
            if node.sites and (ours.isdisjoint(node.sites) if is_cluster else ours != set(node.sites))
        ]
        if not others:
            await heartbeat(session)
        return others

    first_seen: dict[str, float] = {}
    while others := await store.write(try_to_join):
        for node in others:
            if node.seen_at > first_seen.setdefault(node.name, node.seen_at):
                raise UserError(
                    f"the store is in use by another service, {node.name}, for {', '.join(node.sites)}; "
                    "give this one a `store` of its own, or list all the sites in one service"
                )
        await asyncio.sleep(_POLL)
