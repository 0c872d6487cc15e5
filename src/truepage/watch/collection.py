"""Removing what has expired or lost its place, and fitting targets to changed settings."""

from collections.abc import Awaitable, Callable
from functools import partial

import structlog

from truepage.core import listing, urls
from truepage.core.routes import CurrentRouter, Router
from truepage.metrics.declared import COLLECTED
from truepage.store import cluster, registry, retention
from truepage.store.session import Session
from truepage.store.store import Store

log = structlog.get_logger()

_REFIT_EVERY = 86400


class Collector:
    def __init__(self, store: Store, router: CurrentRouter) -> None:
        self._store = store
        self._router = router
        self._fitted_to: str | None = None

    async def collect(self) -> None:
        settings = self._router().settings
        await self._exhaust("expired", retention.drop_expired)
        await self._exhaust("evicted", lambda session: retention.evict(session, settings.discovery))
        await self._exhaust("expired", lambda session: retention.drop_forgotten(session, settings.page.max_age))
        # Nothing is an orphan by settings that a refit has yet to apply.
        if self._fitted_to == _shape(self._router()):
            await self._exhaust("orphaned", lambda session: retention.drop_orphans(session, settings.page.max_age))
        while await self._store.write(partial(retention.drop_history, most_events=settings.timeline.max_events)):
            pass

    async def _exhaust(self, reason: str, batch: Callable[[Session], Awaitable[int]]) -> None:
        while removed := await self._store.write(batch):
            COLLECTED.add(reason, amount=removed)

    async def refit(self) -> None:
        """After a change of settings, and daily for what nodes with other settings wrote during a roll-out."""
        router, now = self._router(), self._store.now()
        shape = _shape(router)
        fitted, _, at = (await self._store.read(lambda session: cluster.meta(session, "fitted")) or " 0").partition(" ")
        if shape not in (fitted, self._fitted_to) or now - float(at) > _REFIT_EVERY:
            if changed := await self._store.rewrite_targets(lambda page, now: listing.refitted(page, router, now)):
                log.info("targets fitted to the settings", changed=changed)
            await self._forget_entities()
            await self._store.write(lambda session: cluster.set_meta(session, "fitted", f"{shape} {now}"))
        self._fitted_to = shape

    async def _forget_entities(self) -> None:
        after = await self._store.write(partial(registry.forget_unused, after=""))
        while after:
            after = await self._store.write(partial(registry.forget_unused, after=after))


def _shape(router: Router) -> str:
    """Differs between settings that would give a stored target another key, route, entity, due time, device or hold."""
    settings = router.settings
    routes = [
        (route.label, route.site, route.mode, route.interval, route.query_params) for route in settings.ingress.routes
    ]
    patterns = [
        pattern and pattern.pattern
        for route in settings.ingress.routes
        for pattern in (route.path_pattern, route.entity_prefix)
    ]
    rules = [
        (rule.written.site, rule.written.path_pattern.pattern, [field.id for field in rule.fields])
        for rule in router.rules
    ]
    return urls.digest(repr((settings.sites, settings.devices, settings.page.interval, routes, patterns, rules)))
