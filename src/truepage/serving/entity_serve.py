"""Finds the copy of a product's canonical URL that may answer for another of its URLs, and counts the outcome."""

import time

import structlog

from truepage.checking.serve_check_runner import Check, ServeChecks
from truepage.db.database import StoreUnavailable
from truepage.db.store import Store
from truepage.entities import storage as entities
from truepage.entities.serving import EntityOutcome, Sibling
from truepage.metrics.declared import ENTITY_SERVE_SECONDS, ENTITY_SERVES
from truepage.model.freshness import NOT_INVALIDATED, Hit
from truepage.model.structs import replace
from truepage.serving.access_counts import WANTED, AccessCounter
from truepage.serving.plan import sibling_to_check, unless_in_doubt
from truepage.serving.request import CrawlerRequest

log = structlog.get_logger()


class EntityServer:
    def __init__(self, store: Store, checks: ServeChecks, access: AccessCounter) -> None:
        self._store = store
        self._checks = checks
        self._access = access

    async def find(self, request: CrawlerRequest) -> Sibling | None:
        site = request.address.site
        mass_change_at = self._checks.mass_changes[site]
        outcome, sibling, seconds = await self._evaluate(request)
        if outcome == "served" and (check := self._check(request, sibling)):
            await self._checks.wait_for(check)
            outcome, sibling, seconds = await self._evaluate(request)
        outcome = unless_in_doubt(
            request.router, outcome, sibling, min(mass_change_at, self._checks.mass_changes[site])
        )
        ENTITY_SERVES.add(outcome)
        ENTITY_SERVE_SECONDS.observe(seconds, outcome)
        if outcome == "unconfirmed":
            self._check(request, sibling)
        elif outcome in ("stale", "invalidated") and sibling and sibling.copy:
            self._access.add(request, sibling.id, sibling.copy, WANTED)
        return sibling if outcome == "served" else None

    async def _evaluate(self, request: CrawlerRequest) -> tuple[EntityOutcome, Sibling | None, float]:
        began, store = time.perf_counter(), self._store
        try:
            found = await entities.evaluate(store.look_up, request.router, request.address, request.device, store.now())
            if found[0] == "served" and (sibling := found[1]) and sibling.copy:
                body = await store.body(str(sibling.copy.body))
                found = ("served", replace(sibling, body=body)) if body else ("no-page", None)
        except Exception as error:
            if not isinstance(error, StoreUnavailable):
                log.exception("the entity serve failed", url=request.address.key)
            found = "error", None
        return *found, time.perf_counter() - began

    def _check(self, request: CrawlerRequest, sibling: Sibling | None) -> Check | None:
        """Starts or joins a check of the canonical URL's copy, if one is due."""
        assert sibling and sibling.copy
        router, hit, is_pending = request.router, Hit(sibling.copy, NOT_INVALIDATED), sibling.id in self._checks.pending
        now, mass_change_at = self._store.now(), self._checks.mass_changes[request.address.site]
        address = sibling_to_check(router, sibling, now, mass_change_at, is_pending=is_pending)
        return self._checks.start(router, address, request.device, hit) if address else None
