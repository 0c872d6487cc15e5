"""Streams rows from the store as a CSV file that a spreadsheet opens safely."""

import csv
import io
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from starlette.responses import StreamingResponse

from truepage.admin.console.templating import SECURITY_HEADERS
from truepage.db.store import Store

Place = TypeVar("Place")
Rows = Iterable[tuple[object, ...]]
Batch = tuple[Rows, Place | None]
"""Some rows, and the place from which to read the next. After the last rows that is None."""
Reader = Callable[..., Awaitable[Batch[Any]]]
"""Takes a session, and reads the batch that follows the place `after`. For the first batch that is None."""

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")


def as_csv(rows: Rows) -> str:
    """A spreadsheet would run a cell that starts like a formula. A leading apostrophe keeps it text."""
    text = io.StringIO()
    escaped = ([f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(escaped)
    return text.getvalue()


async def csv_reply(store: Store, name: str, columns: tuple[str, ...], *readers: Reader) -> StreamingResponse:
    """Each batch has its own transaction, so that a slow download holds nothing in the store."""
    rest = _batches(store, readers)
    # The first batch is read before the reply starts, so that a store which is down can still be reported.
    first = await anext(rest, "")

    async def text() -> AsyncIterator[str]:
        # Excel misreads UTF-8 that has no byte order mark.
        yield f"\ufeff{as_csv([columns])}{first}"
        async for lines in rest:
            yield lines

    headers = {"Content-Disposition": f'attachment; filename="{name}"', **SECURITY_HEADERS}
    return StreamingResponse(text(), media_type="text/csv", headers=headers)


async def _batches(store: Store, readers: Iterable[Reader]) -> AsyncIterator[str]:
    for read in readers:
        place = None
        while True:
            rows, place = await store.read(partial(read, after=place))
            yield as_csv(rows)
            if place is None:
                break
