"""Moves an SQLite store into PostgreSQL, either whole or not at all."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import apsw
import asyncpg

from truepage.db import totals
from truepage.db.nodes import is_in_use, live_nodes
from truepage.db.postgres_connect import Connector
from truepage.db.sqlite import FILE_NAME
from truepage.db.store import Store
from truepage.errors import UserError

_FIRST = ("targets", "bodies", "inputs")
"""Other tables refer to these."""
_LEFT_BEHIND = ("migrations", "nodes")
_COLUMNS = """
    SELECT column_name, data_type FROM information_schema.columns
    WHERE table_name = $1 AND table_schema = current_schema() ORDER BY ordinal_position
"""

Progress = Callable[[str, int, int], None]
"""It is called with a table, the rows moved so far, and the number of all its rows."""


async def transfer(folder: Path, url: str, progress: Progress) -> dict[str, int]:
    """Returns the rows moved, by table. The folder is left as it was."""
    if not (folder / FILE_NAME).is_file():
        raise UserError(f"there is no store in {folder}")
    async with Store.open(str(folder), migrate=False) as source:
        if await source.read(is_in_use):
            raise UserError(f"a node is using {folder}; stop it first, or what it stores next would be left behind")
    # Both are brought to this release's format.
    async with Store.open(str(folder)), Store.open(url) as destination:
        counts, nodes = await destination.read(totals.counts), await destination.read(live_nodes)
        if counts.targets or counts.expiring or nodes:
            raise UserError("that database is already in use by truepage; give an empty one")
    shared, embedded = await Connector(url).connect({}), apsw.Connection(str(folder / FILE_NAME))
    try:
        embedded.execute("BEGIN IMMEDIATE")
        async with shared.transaction():
            moved = await _copy(embedded, shared, progress)
        await shared.execute("ANALYZE")
        return moved
    except (apsw.Error, asyncpg.PostgresError, asyncpg.InterfaceError, OSError) as error:
        raise UserError(f"nothing was moved: {error}") from None
    finally:
        embedded.close()
        shared.terminate()


async def _copy(embedded: apsw.Connection, shared: asyncpg.Connection[Any], progress: Progress) -> dict[str, int]:
    listed = embedded.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
    tables = sorted((str(name) for (name,) in listed if name not in _LEFT_BEHIND), key=lambda name: name not in _FIRST)
    await shared.execute(f"TRUNCATE {', '.join(tables)}")
    moved = {}
    for table in tables:
        columns = dict(await shared.fetch(_COLUMNS, table))
        moved[table] = embedded.execute(f"SELECT count(*) FROM {table}").get
        await shared.copy_records_to_table(
            table, columns=list(columns), records=_rows(embedded, table, columns, moved[table], progress)
        )
    await shared.execute("SELECT setval(pg_get_serial_sequence('events', 'seq'), max(seq)) FROM events")
    return moved


def _rows(
    embedded: apsw.Connection, table: str, columns: dict[str, str], total: int, progress: Progress
) -> Iterator[list[object]]:
    flags = [kind == "boolean" for kind in columns.values()]
    for done, row in enumerate(embedded.execute(f"SELECT {', '.join(columns)} FROM {table}")):
        if done % 500 == 0:
            progress(table, done, total)
        yield [bool(value) if is_flag else value for value, is_flag in zip(row, flags, strict=True)]
