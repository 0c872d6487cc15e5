"""Giving a PostgreSQL store the pages of a SQLite one."""

import contextlib
from pathlib import Path

import apsw
import asyncpg

from benchmarks.workloads import clones
from truepage.db.store import Store

_COLUMNS = """
    SELECT column_name, data_type = 'boolean' FROM information_schema.columns
    WHERE table_name = $1 AND table_schema = current_schema()
"""


async def copy(file: Path, url: str) -> None:
    async with Store.open(url):
        pass  # Opening it makes the tables.
    postgres = await asyncpg.connect(url)
    try:
        with contextlib.closing(apsw.Connection(str(file))) as sqlite:
            for table in (*clones.TABLES, "endpoints", "totals"):
                boolean = dict(await postgres.fetch(_COLUMNS, table))
                names = [name for (name,) in sqlite.execute("SELECT name FROM pragma_table_info(?)", [table])]
                names = [name for name in names if name in boolean]
                rows = (
                    [bool(value) if boolean[name] else value for name, value in zip(names, row, strict=True)]
                    for row in sqlite.execute(f"SELECT {', '.join(names)} FROM {table}")
                )
                await postgres.copy_records_to_table(table, records=rows, columns=names)
        await postgres.execute("ANALYZE; CHECKPOINT")
    finally:
        await postgres.close()
