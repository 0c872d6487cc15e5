"""Telling the registry which canonical an observer saw, with the marking and the adoption that follow."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import structlog

from truepage.core import schedule, urls
from truepage.core.entities import moves
from truepage.core.entities import registry as rules
from truepage.core.entities.registry import MARK_OWED, Entry, Observer
from truepage.core.pages import Urgency
from truepage.core.routes import Address, Router
from truepage.metrics.declared import ADOPTIONS, ENTITY_CANONICALS
from truepage.store import limits, registry
from truepage.store.session import Session

log = structlog.get_logger()

_ASKED_AT_MOST_EVERY = 600


class Report(NamedTuple):
    observed: Address
    canonical: object
    """As the observer found it, so perhaps no URL at all."""
    observer: Observer
    asked_at: float


@dataclass
class Registered:
    """Outcomes with their observers, to be published once the transaction has committed."""

    canonicals: list[tuple[str, Observer]] = field(default_factory=list)
    adoptions: list[tuple[str, Observer]] = field(default_factory=list)
    fault: Exception | None = None

    def publish(self) -> None:
        for labels in self.canonicals:
            ENTITY_CANONICALS.add(*labels)
        for labels in self.adoptions:
            ADOPTIONS.add(*labels)
        if self.fault:
            log.error("the entity registry failed", exc_info=self.fault)


async def report(session: Session, router: Router, reports: Sequence[Report], *, dry_run: bool = False) -> Registered:
    """A fault here costs the render, check or reply nothing."""
    by_entity = [(entity, one) for one in reports if (entity := one.observed.entity)]
    if not (by_entity and router.settings.entities.enabled):
        return Registered()
    registrar = _Registrar(session, router, dry_run)
    if fault := await session.contain(lambda: registrar.take(by_entity)):
        return Registered([("error", one.observer) for _, one in by_entity], fault=fault)
    return registrar.outcomes


class _Registrar:
    def __init__(self, session: Session, router: Router, dry_run: bool) -> None:
        self._session = session
        self._router = router
        self._dry_run = dry_run
        self._adopt = router.settings.entities.adopt
        self.outcomes = Registered()

    async def take(self, reports: Sequence[tuple[str, Report]]) -> None:
        stored = await registry.entries(self._session, {entity for entity, _ in reports}, lock=True)
        entries = dict(stored)
        for entity, one in reports:
            if entry := await self._one(entity, entries.get(entity), one):
                entries[entity] = entry
        await registry.save(self._session, stored, entries)

    async def _one(self, entity: str, before: Entry | None, one: Report) -> Entry | None:
        canonical = rules.read(one.canonical, one.observed, self._router)
        if isinstance(canonical, str):
            self.outcomes.canonicals.append((canonical, one.observer))
            return before
        outcome, entry = rules.update(before, canonical.key, one.observer, one.asked_at)
        if before and outcome == "moved" and await self._is_only_an_echo(before, canonical, one):
            self.outcomes.canonicals.append(("echo", one.observer))
            return before
        self.outcomes.canonicals.append((outcome, one.observer))
        if entry is None or outcome == "older":
            return entry
        if before and outcome == "moved":
            self._session.note(one.observed.id, "moved", by=one.observer, canonical=canonical.key, was=before.canonical)
        if outcome == "moved" or entry.marked_at == MARK_OWED:
            entry = await self._mark_old_copies(entity, entry, before if outcome == "moved" else None, one)
        if canonical.key != one.observed.key:
            adoption, entry = await self._offer(entity, entry, canonical, one.observer)
            self.outcomes.adoptions.append((adoption, one.observer))
        return entry

    async def _is_only_an_echo(self, entry: Entry, canonical: Address, one: Report) -> bool:
        """A site may call any URL canonical that a crawler invents. So the product's own page is rendered, to say."""
        session = self._session
        if urls.document(canonical.key) != urls.document(one.observed.key):
            return False
        observed, own = await session.page(one.observed), await session.existing([urls.digest(entry.canonical)])
        if not (observed.target and observed.target.discovered and own and own[0].target and own[0].target.in_rotation):
            return False
        read_at = max(turn.read_at or 0 for turn in own[0].target.turns.values())
        if not self._dry_run and read_at < observed.target.created_at and session.now - read_at > _ASKED_AT_MOST_EVERY:
            session.put(schedule.file(own[0], session.now, Urgency.ASKED))
        return True

    async def _mark_old_copies(self, entity: str, entry: Entry, before: Entry | None, one: Report) -> Entry:
        """Rationed, because two pages under one prefix may each name themselves."""
        session = self._session
        if session.now - entry.marked_at < self._adopt.retry_after:
            return entry
        if self._dry_run:
            return entry.but(marked_at=MARK_OWED)
        old = before.canonical if before and entry.marked_at != MARK_OWED else None
        entry = entry.but(marked_at=max(entry.marked_at, 0))
        for page in await registry.spellings(session, entity):
            if devices := moves.outdated(page, old, entry):
                session.put(moves.condemned(page, devices, session.now))
                session.note(page.id, "trigger", by=f"a move seen by {one.observer}", devices=devices)
                entry = entry.but(marked_at=session.now)
        return entry

    async def _offer(self, entity: str, entry: Entry, canonical: Address, observer: Observer) -> tuple[str, Entry]:
        session, dry_run = self._session, self._dry_run or self._adopt.dry_run
        await session.flush()
        if urls.document(canonical.key) in map(urls.document, await registry.in_rotation(session.sql.rows, entity)):
            return "exists", entry
        page = await session.page(canonical)
        if obstacle := moves.obstacle(page, canonical, entity, entry, session.now, self._adopt, dry_run=dry_run):
            return obstacle, entry
        allowed = await limits.spend(session, "adopt dry run" if dry_run else "adopt", self._adopt.max_per_hour)
        if dry_run:
            return "would-adopt" if allowed else "capped", entry.but(rehearsed_at=max(session.now, entry.first_read_at))
        if not allowed:
            return "capped", entry
        session.put(moves.adopted(page, canonical, self._router.settings.devices, session.now))
        session.note(page.id, "adopted", by=observer)
        return "reactivated" if page.target else "adopted", entry.but(adopted_at=session.now)
