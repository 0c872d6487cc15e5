"""The entity serve: each evaluation is counted and timed under its one outcome."""

import time

import structlog

from truepage.core.entities.serving import Outcome, Sibling
from truepage.metrics.declared import ENTITY_SERVE_SECONDS, ENTITY_SERVES
from truepage.serve.checks import Check, Checks
from truepage.serve.tally import Tally
from truepage.serve.visit import Visit
from truepage.store import demand, registry
from truepage.store.database import StoreUnavailable
from truepage.store.store import Store

log = structlog.get_logger()


class EntityServe:
    def __init__(self, store: Store, checks: Checks, tally: Tally) -> None:
        self._store = store
        self._checks = checks
        self._tally = tally

    async def answer(self, visit: Visit) -> Sibling | None:
        """The sibling to serve. None falls through to the ordinary miss."""
        outcome, sibling, seconds = await self._evaluate(visit)
        if outcome == "served" and visit.router.rules and (check := self._check(visit, sibling)):
            await self._checks.verdict(visit, check)
            outcome, sibling, seconds = await self._evaluate(visit)
        ENTITY_SERVES.add(outcome)
        ENTITY_SERVE_SECONDS.observe(seconds, outcome)
        if outcome == "unconfirmed":
            self._check(visit, sibling)
        elif outcome in ("stale", "invalidated") and sibling and sibling.copy:
            self._tally.add(visit, sibling.id, sibling.copy, demand.WANTED)
        return sibling if outcome == "served" else None

    async def _evaluate(self, visit: Visit) -> tuple[Outcome, Sibling | None, float]:
        began = time.perf_counter()
        try:
            found = await registry.evaluate(
                self._store.look_up, visit.router, visit.address, visit.device, self._store.now()
            )
            if found[0] == "served" and (sibling := found[1]) and sibling.copy:
                body = await self._store.body(str(sibling.copy.body))
                found = ("served", sibling.but(body=body)) if body else ("no-page", None)
        except Exception as error:
            if not isinstance(error, StoreUnavailable):
                log.exception("the entity serve failed", url=visit.address.key)
            found = "error", None
        return *found, time.perf_counter() - began

    def _check(self, visit: Visit, sibling: Sibling | None) -> Check | None:
        """It is the canonical's copy that is checked."""
        assert sibling and sibling.copy
        if self._checks.due(visit, sibling.id, sibling.copy, "fresh", None) and (
            address := visit.router.stored_at(sibling.key)
        ):
            return self._checks.start(visit, address, None)
        return None
