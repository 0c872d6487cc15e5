"""What crawlers asked for, written in batches so that a hit writes nothing."""

from collections.abc import Collection, Mapping

from truepage.config.values import Device
from truepage.core import schedule
from truepage.store.database import as_json, id_list
from truepage.store.session import Session


async def note_crawls(session: Session, crawls: Mapping[str, int]) -> None:
    counted = as_json(sorted(crawls.items()))
    await session.sql.rows("note_crawls", crawls=counted, now=session.now)
    # Putting a page back works out its place again, now that it has been asked for.
    for page in await session.existing(url_id for (url_id,) in await session.sql.rows("left_out", crawls=counted)):
        session.put(page)


async def note_expiring(session: Session, ids: Collection[str]) -> None:
    await session.sql.rows("note_expiring_asked", ids=id_list(sorted(ids)), now=session.now)


async def note_stale(session: Session, served: Mapping[tuple[str, Device], float]) -> None:
    """`served` has the read time of each stale copy, which a newer render may have replaced since."""
    for page in await session.existing(url_id for url_id, _ in served):
        for device, copy in page.copies.items():
            if page.target and device in page.target.turns and served.get((page.id, device)) == copy.read_at:
                session.put(schedule.hasten(session.current(page.id), device, session.now))
