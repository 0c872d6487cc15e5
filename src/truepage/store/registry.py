"""The registry's rows, and finding the spellings of an entity."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Literal

from msgspec import structs

from truepage.config.values import Device
from truepage.core.entities import serving
from truepage.core.entities.registry import Entry
from truepage.core.entities.serving import Heard, Outcome, Sibling
from truepage.core.pages import CANONICAL_VERDICTS, Copy, Page
from truepage.core.routes import Address, Router
from truepage.store import invalidations, rows
from truepage.store.database import Row, id_list
from truepage.store.lookups import LookUp
from truepage.store.session import BATCH, Session

Rows = Callable[..., Awaitable[Sequence[Row]]]
"""A session's `sql.rows`, or the store's `quick`."""

_UNUSED_FOR = 30 * 86400


async def entries(session: Session, ids: Collection[str], *, lock: bool = False) -> dict[str, Entry]:
    found = await (session.sql.locked if lock else session.sql.rows)("entities", ids=id_list(ids))
    return {entity: Entry(*fields) for entity, *fields in found}


async def save(session: Session, before: Mapping[str, Entry], after: Mapping[str, Entry]) -> None:
    changed = [structs.asdict(entry) | {"id": entity} for entity, entry in after.items() if entry != before.get(entity)]
    await session.sql.each("insert_entity", [row for row in changed if row["id"] not in before])
    await session.sql.each("update_entity", [row for row in changed if row["id"] in before])


async def spellings(session: Session, entity: str) -> list[Page]:
    await session.flush()
    return await session.existing(url_id for (url_id,) in await session.sql.rows("spelling_ids", entity=entity))


async def in_rotation(read: Rows, entity: str) -> list[str]:
    return [key for (key,) in await read("keys_in_rotation", entity=entity)]


async def gate(read: Rows, router: Router, address: Address) -> Literal["gated", "would-gate", "passed"] | None:
    """For a URL that has no target. None if it has no entity either."""
    if not (entity := address.entity):
        return None
    if not await in_rotation(read, entity):
        return "passed"
    return "would-gate" if router.settings.ingress.entity_gate.dry_run else "gated"


async def evaluate(
    look_up: LookUp, router: Router, address: Address, device: Device, now: float
) -> tuple[Outcome, Sibling | None]:
    if not (entity := address.entity):
        return "no-prefix", None
    if address.has_query:
        return "has-query", None
    siblings, registered, own_verdict = [], None, None
    for row in await look_up("siblings", device, address.id, entity):
        if row[1] is None:
            copy = Copy(*row[6:20]) if row[6] else None
            siblings.append(Sibling(row[2], row[3], copy, row[20], invalidations.covering(row[21], address, row[22])))
            registered = Heard(row[4], row[5]) if row[4] and router.settings.entities.enabled else None
            continue
        for turn in rows.turns_in(row[1]).values():
            if not (turn.verdict and turn.verdict.reason in CANONICAL_VERDICTS):
                return "has-target", None
            if not own_verdict or (turn.read_at or 0) > own_verdict.at:
                own_verdict = Heard(turn.verdict.destination or "", turn.read_at or 0)
    return serving.evaluate(siblings, registered, own_verdict, now, address.route, router.settings)


async def forget_unused(session: Session, after: str) -> str | None:
    """One batch of the entities that have no target and haven't been heard of for a month. Returns where it ended."""
    ids = await session.sql.rows("entity_ids_after", after=after, limit=4 * BATCH)
    if not ids:
        return None
    await session.sql.rows("delete_unused_entities", after=after, last=ids[-1][0], before=session.now - _UNUSED_FOR)
    return str(ids[-1][0])
