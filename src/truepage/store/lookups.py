"""The reads behind a crawler's answer. Those asked for together share a statement, which costs far more than a row.

Such a query takes `:asked`, a JSON object with an entry for each URL's id, and begins each row with that id.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property

from truepage.config.values import Device
from truepage.store.database import Connection, Database, Row, as_json

LookUp = Callable[[str, Device, str, str], Awaitable[Sequence[Row]]]
"""Takes a query, a device, a URL's id and its entry."""

_Waiting = list[tuple[str, str, asyncio.Future[Sequence[Row]]]]


def alone(sql: Connection) -> LookUp:
    return lambda query, device, url_id, entry: sql.rows(query, asked=as_json({url_id: entry}), device=device)


class Lookups:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[tuple[str, Device], _Waiting] = {}
        self._reading: set[asyncio.Task[None]] = set()

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    def together(self, query: str, device: Device, url_id: str, entry: str) -> Awaitable[Sequence[Row]]:
        """Read on the loop's next turn, so it sees every change that was committed before it was asked for."""
        if (waiting := self._waiting.get((query, device))) is None:
            waiting = self._waiting[query, device] = []
            self._reading.add(task := asyncio.create_task(self._answer(query, device)))
            task.add_done_callback(self._reading.discard)
        rows: asyncio.Future[Sequence[Row]] = self._loop.create_future()
        waiting.append((url_id, entry, rows))
        return rows

    async def _answer(self, query: str, device: Device) -> None:
        waiting, found = self._waiting.pop((query, device)), defaultdict(list)
        try:
            asked = as_json({url_id: entry for url_id, entry, _ in waiting})
            for row in await self._database.quick(query, {"asked": asked, "device": device}):
                found[row[0]].append(row)
        except Exception as error:
            for _, _, rows in waiting:
                if not rows.done():
                    rows.set_exception(error)
            return
        for url_id, _, rows in waiting:
            if not rows.done():
                rows.set_result(found[url_id])
