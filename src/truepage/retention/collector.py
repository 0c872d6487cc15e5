"""Runs the clean-up and the refit in the background, a batch in each transaction."""

from collections.abc import Awaitable, Callable
from functools import partial

import structlog

from truepage.db.session import Session
from truepage.db.store import Store
from truepage.entities.storage import forget_unused
from truepage.metrics.declared import COLLECTED
from truepage.model.routes import CurrentRouter
from truepage.retention import cleanup, discovery, past_bodies
from truepage.retention.refit import refitted, settings_digest

log = structlog.get_logger()
_REFIT_EVERY = 86400


class Collector:
    def __init__(self, store: Store, router: CurrentRouter) -> None:
        self._store = store
        self._router = router
        self._fitted_to: str | None = None

    async def collect(self) -> None:
        settings = self._router().settings
        await self._exhaust(past_bodies.review)
        await self._exhaust(partial(past_bodies.trim, settings=settings))
        await self._exhaust(cleanup.drop_expired, "expired")
        await self._exhaust(partial(discovery.evict, limits=settings.discovery))
        await self._exhaust(partial(cleanup.drop_forgotten, max_age=settings.page.max_age), "expired")
        # Until the refit has run, an orphan may be one only under settings that no longer hold.
        if self._fitted_to == settings_digest(self._router()):
            await self._exhaust(partial(cleanup.drop_orphans, grace=settings.page.max_age), "orphaned")
        await self._exhaust(partial(cleanup.drop_history, most_events=settings.timeline.max_events))
        await self._exhaust(partial(cleanup.drop_fetches, most=settings.timeline.max_events))

    async def _exhaust(self, batch: Callable[[Session], Awaitable[int]], counted_as: str | None = None) -> None:
        while removed := await self._store.write(batch):
            if counted_as:
                COLLECTED.add(counted_as, amount=removed)

    async def refit(self) -> None:
        """Runs after a change of settings, and daily for what nodes with other settings wrote during a roll-out."""
        router, now = self._router(), self._store.now()
        digest = settings_digest(router)
        fitted, _, at = (await self._store.read(lambda session: session.meta("fitted")) or " 0").partition(" ")
        if digest not in (fitted, self._fitted_to) or now - float(at) > _REFIT_EVERY:
            # If this stops halfway, the pages fit neither the old settings nor the new.
            self._fitted_to = None
            await self._store.write(lambda session: session.set_meta("fitted", f"nothing {at}"))
            if changed := await self._store.rewrite_targets(lambda page, now: refitted(page, router, now)):
                log.info("targets fitted to the settings", changed=changed)
            await self._store.write(lambda session: session.sql.rows("delete_unused_endpoints"))
            after: str | None = ""
            while after is not None:
                after = await self._store.write(partial(forget_unused, after=after))
            await self._store.write(lambda session: session.set_meta("fitted", f"{digest} {now}"))
        self._fitted_to = digest
