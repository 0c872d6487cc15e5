"""Records the canonical URL that an observer saw. When it has moved, old copies are marked and the new URL adopted."""

from collections.abc import Sequence
from typing import NamedTuple

import structlog

from truepage.db import rate_limits
from truepage.db.session import Session
from truepage.entities import canonicals, moves, storage
from truepage.entities.canonicals import MARK_PENDING, Entity, Observer
from truepage.metrics.declared import ADOPTIONS, ENTITY_CANONICALS
from truepage.model import urls
from truepage.model.events import Event, Moved
from truepage.model.findings import Suspect, Wrong
from truepage.model.routes import Address, Router
from truepage.model.structs import replace

log = structlog.get_logger()
_ASKED_AT_MOST_EVERY = 600


class CanonicalReport(NamedTuple):
    observed: Address
    canonical: object
    """This is as the observer found it, so it may be no URL at all."""
    observer: Observer
    asked_at: float


async def report(
    session: Session, router: Router, reports: Sequence[CanonicalReport], *, dry_run: bool = False
) -> None:
    """A fault in here does not undo the render, check or reply that made the report."""
    by_entity = [(entity, one) for one in reports if (entity := one.observed.entity)]
    if not (by_entity and router.settings.entities.enabled):
        return
    registrar = _Registrar(session, router, dry_run)
    if fault := await session.in_savepoint(lambda: registrar.take(by_entity)):
        session.after_commit(log.error, "the entity registry failed", exc_info=fault)
        for _, one in by_entity:
            session.after_commit(ENTITY_CANONICALS.add, "error", one.observer)
    else:
        # This is all that a sweep changes of most entities, and it costs three times as much inside a savepoint.
        await storage.stamp(session, registrar.only_read_at)


class _Registrar:
    def __init__(self, session: Session, router: Router, dry_run: bool) -> None:
        self._session = session
        self._router = router
        self._dry_run = dry_run
        self._adopt = router.settings.entities.adopt
        self.only_read_at: dict[str, float] = {}

    async def take(self, reports: Sequence[tuple[str, CanonicalReport]]) -> None:
        stored = await storage.entities(self._session, {entity_id for entity_id, _ in reports}, lock=True)
        entities = dict(stored)
        for entity_id, one in reports:
            outcome, entity = await self._take_one(entity_id, entities.get(entity_id), one)
            self._session.after_commit(ENTITY_CANONICALS.add, outcome, one.observer)
            if entity:
                entities[entity_id] = entity
        for entity_id, before in stored.items():
            if entities[entity_id] == replace(before, last_read_at=entities[entity_id].last_read_at):
                self.only_read_at[entity_id] = entities.pop(entity_id).last_read_at
        await storage.save(self._session, stored, entities)

    async def _take_one(self, entity_id: str, before: Entity | None, one: CanonicalReport) -> tuple[str, Entity | None]:
        canonical = canonicals.read(one.canonical, one.observed, self._router)
        if isinstance(canonical, str):
            return canonical, before
        outcome, entity = canonicals.update(before, canonical.key, one.observer, one.asked_at)
        if entity is None or outcome == "older":
            return outcome, entity
        moved_from = before if outcome == "moved" else None
        if moved_from:
            if await self._is_only_an_echo(moved_from, canonical, one):
                return "echo", before
            event = Moved("moved", one.observer, canonical=canonical.key, was=moved_from.canonical)
            self._session.record(one.observed.id, event)
        if moved_from or entity.marked_at == MARK_PENDING:
            entity = await self._mark_old_copies(entity_id, entity, moved_from, one.observer)
        if canonical.key != one.observed.key:
            adoption, entity = await self._offer(entity_id, entity, canonical, one.observer)
            self._session.after_commit(ADOPTIONS.add, adoption, one.observer)
        return outcome, entity

    async def _is_only_an_echo(self, entity: Entity, canonical: Address, one: CanonicalReport) -> bool:
        """A site may call any URL canonical that a crawler invents, so the product's own page is rendered to see."""
        session = self._session
        if urls.document(canonical.key) != urls.document(one.observed.key):
            return False
        observed, own = await session.page(one.observed), await session.existing([urls.digest(entity.canonical)])
        if not (observed.target and observed.target.discovered and own and own[0].target and own[0].target.is_active):
            return False
        read_at = max(job.read_at or 0 for job in own[0].target.jobs.values())
        if not self._dry_run and read_at < observed.target.created_at and session.now - read_at > _ASKED_AT_MOST_EVERY:
            session.apply(own[0], Suspect())
        return True

    async def _mark_old_copies(self, entity_id: str, entity: Entity, before: Entity | None, by: Observer) -> Entity:
        """This is rationed, because two pages under one prefix may each name themselves as canonical."""
        session = self._session
        if session.now - entity.marked_at < self._adopt.retry_after:
            return entity
        if self._dry_run:
            return replace(entity, marked_at=MARK_PENDING)
        old = before.canonical if before and entity.marked_at != MARK_PENDING else None
        entity = replace(entity, marked_at=max(entity.marked_at, 0))
        for page in await storage.pages_of(session, entity_id):
            if devices := moves.outdated(page, old, entity):
                session.apply(
                    page, Wrong(source=f"a move seen by {by}", devices=devices, action=moves.action_for(page))
                )
                entity = replace(entity, marked_at=session.now)
        return entity

    async def _offer(self, entity_id: str, entity: Entity, canonical: Address, by: Observer) -> tuple[str, Entity]:
        session, adopt, dry_run = self._session, self._adopt, self._dry_run or self._adopt.dry_run
        await session.flush()
        if urls.document(canonical.key) in map(urls.document, await storage.active_keys(session.look_up, entity_id)):
            return "exists", entity
        page = await session.page(canonical)
        if why := moves.why_not_adopted(page, canonical, entity_id, entity, session.now, adopt, dry_run=dry_run):
            return why, entity
        allowed = await rate_limits.spend_budget(session, "adopt dry run" if dry_run else "adopt", adopt.max_per_hour)
        if dry_run:
            rehearsed = replace(entity, rehearsed_at=max(session.now, entity.first_read_at))
            return "would-adopt" if allowed else "capped", rehearsed
        if not allowed:
            return "capped", entity
        session.put(moves.adopted(page, canonical, self._router.settings.devices, session.now), Event("adopted", by))
        return "reactivated" if page.target else "adopted", replace(entity, adopted_at=session.now)
