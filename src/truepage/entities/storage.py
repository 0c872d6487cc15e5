"""Reads and writes entities, and finds the pages of one."""

from collections.abc import Collection, Mapping
from typing import Literal

import msgspec
from msgspec import structs

from truepage.config.values import Device
from truepage.db.json_values import id_list
from truepage.db.lookups import LookUp, invalidated_at, served_copy
from truepage.db.rows import HitRow, TargetState
from truepage.db.session import BATCH, Session
from truepage.entities import serving
from truepage.entities.canonicals import Entity
from truepage.entities.serving import EntityOutcome, KnownCanonical, Sibling
from truepage.model.copy import Claims
from truepage.model.job import CANONICAL_SKIPS
from truepage.model.page import Page
from truepage.model.routes import Address, Router
from truepage.model.structs import replace

_UNUSED_FOR = 30 * 86400
_decode_state = msgspec.json.Decoder(TargetState).decode


class _SiblingRow(HitRow):
    """The copy's columns are null if the sibling has no render for the device."""

    id: str
    key: str
    canonical: str | None
    canonical_at: float
    names_itself: bool
    registered: str | None
    registered_at: float
    own_state: str | None
    """This is set only in the row of the asked URL's own target."""


async def entities(session: Session, ids: Collection[str], *, lock: bool = False) -> dict[str, Entity]:
    found = await (session.sql.locked if lock else session.sql.rows)("entities", ids=id_list(ids))
    return {entity_id: Entity(*fields) for entity_id, *fields in found}


async def save(session: Session, before: Mapping[str, Entity], after: Mapping[str, Entity]) -> None:
    changed = [structs.asdict(entity) | {"id": name} for name, entity in after.items() if entity != before.get(name)]
    await session.sql.each("insert_entity", [row for row in changed if row["id"] not in before])
    await session.sql.each("update_entity", [row for row in changed if row["id"] in before])


async def stamp(session: Session, last_read_at: Mapping[str, float]) -> None:
    await session.sql.each("stamp_entity", [{"id": name, "last_read_at": at} for name, at in last_read_at.items()])


async def pages_of(session: Session, entity: str) -> list[Page]:
    await session.flush()
    return await session.selected("entity_page_ids", entity=entity)


async def active_keys(look_up: LookUp, entity: str) -> list[str]:
    return [key for _, key in await look_up("active_entity_keys", entity)]


async def gate(look_up: LookUp, router: Router, address: Address) -> Literal["gated", "would-gate", "passed"] | None:
    """Says whether a URL with no target may get one. Returns None if it has no entity."""
    if not (entity := address.entity):
        return None
    if not await active_keys(look_up, entity):
        return "passed"
    return "would-gate" if router.settings.ingress.entity_gate.dry_run else "gated"


async def evaluate(
    look_up: LookUp, router: Router, address: Address, device: Device, now: float
) -> tuple[EntityOutcome, Sibling | None]:
    """Says whether the copy of another of the product's URLs may answer for this one."""
    if not (entity := address.entity):
        return "no-prefix", None
    if address.has_query:
        return "has-query", None
    siblings, registered, own_canonical = [], None, None
    for values in await look_up("siblings", address.id, entity, device):
        if (row := _SiblingRow(*values)).own_state is None:
            siblings.append(_sibling_in(row, address))
            if row.registered and router.settings.entities.enabled:
                registered = KnownCanonical(row.registered, row.registered_at)
            continue
        for job in _decode_state(row.own_state).jobs.values():
            if not (job.skip and job.skip.reason in CANONICAL_SKIPS):
                return "has-target", None
            if not own_canonical or (job.read_at or 0) > own_canonical.at:
                own_canonical = KnownCanonical(job.skip.destination or "", job.read_at or 0)
    return serving.evaluate(siblings, registered, own_canonical, now, address.route, router.settings)


def _sibling_in(row: _SiblingRow, address: Address) -> Sibling:
    copy = served_copy(row) if row.kind else None
    if copy:
        check = replace(copy.check, canonical_at=row.canonical_at)
        copy = replace(copy, check=check, claims=Claims(canonical=row.canonical))
    return Sibling(row.id, row.key, copy, row.names_itself, invalidated_at(row, address))


async def forget_unused(session: Session, after: str) -> str | None:
    """Deletes a batch of the entities that have had no target and no report for a month. Returns where it ended."""
    if not (ids := await session.column(str, "entity_ids_after", after=after, limit=4 * BATCH)):
        return None
    await session.sql.rows("delete_unused_entities", after=after, last=ids[-1], before=session.now - _UNUSED_FOR)
    return ids[-1]
