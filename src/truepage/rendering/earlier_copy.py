"""Compares a render's text with that of the copy which it may replace, before the transaction that stores it."""

import asyncio
import contextlib

from isal import igzip

from truepage.db.database import StoreUnavailable
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.extract.reader import read_page
from truepage.extract.record import Reading
from truepage.extract.text_changes import text_changes
from truepage.model.copy import Copy
from truepage.model.events import TextChange
from truepage.model.schedule import LeasedJob


async def changes_since(
    store: Store, job: LeasedJob, copy: Copy | None, reading: Reading | None
) -> tuple[TextChange, ...]:
    if not (copy and reading):
        return ()

    async def other_body(session: Session) -> list[bytes]:
        return await session.column(bytes, "other_body", id=job.address.id, device=job.lease.device, hash=copy.body)

    with contextlib.suppress(StoreUnavailable):
        if found := await store.read(other_body):
            return await asyncio.to_thread(_compare, found[0], reading)
    return ()


def _compare(gzipped: bytes, reading: Reading) -> tuple[TextChange, ...]:
    earlier = read_page(igzip.decompress(gzipped).decode(errors="replace"), None)
    return text_changes(earlier.outline.passages, reading.outline.passages)
