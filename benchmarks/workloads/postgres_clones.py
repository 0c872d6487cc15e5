"""Turning a PostgreSQL store of one page into a store of many, as `clones` does for SQLite."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import islice

import asyncpg

from benchmarks.workloads import clones
from benchmarks.workloads.clones import Clone

_TABLES = (*clones.TABLES, "fetches")
_BATCH = 20_000
_CLONES = """
    CREATE TEMPORARY TABLE clones (
        number TEXT, url_id TEXT, document TEXT, entity TEXT, signature TEXT, body TEXT, due_at DOUBLE PRECISION,
        data BYTEA, size BIGINT
    )
"""
_COLUMNS = """
    SELECT attname, format_type(atttypid, NULL) FROM pg_attribute
    WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
# These list each thing's table, the statement that drops it, and the one that makes it again.
_KEYS = """
    SELECT conrelid::regclass::text, format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
        format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint
    WHERE contype::text = $2 AND (conrelid::regclass::text = ANY($1) OR confrelid::regclass::text = ANY($1))
"""
_INDEXES = "SELECT tablename, 'DROP INDEX ' || indexname, indexdef FROM pg_indexes WHERE tablename = ANY($1)"

_Insert = tuple[str, Sequence[object]]


async def multiply(url: str, pages: Iterator[Clone], count: int, then: str = "") -> None:
    """The first of `pages` describes the one that is stored. `then` runs before the indexes are built again."""
    model, postgres = next(pages), await asyncpg.connect(url)
    try:
        await postgres.execute("UPDATE answers SET users = $1 WHERE input_id <> $2", count, model.document)
        references = await _drop(postgres, _KEYS, "f")
        indexes = [*await _drop(postgres, _KEYS, "p"), *await _drop(postgres, _INDEXES)]
        async with postgres.transaction():
            inserts = [insert for table in _TABLES for insert in await _prepare(postgres, table, model)]
            await _insert(postgres, inserts, pages)
            await postgres.execute(f"{clones.RECOUNT} {then}")
        work = ([f"VACUUM ANALYZE {table}", *(sql for on, sql in indexes if on == table)] for table in _TABLES)
        await asyncio.gather(_work_through(url, work), _work_through(url, work))
        await postgres.execute("VACUUM ANALYZE serves, events")
        for _, sql in references:
            # Later writes are checked all the same.
            await postgres.execute(f"{sql} NOT VALID")
    finally:
        postgres.terminate()


async def _drop(postgres: asyncpg.Connection, listing: str, *kind: str) -> list[tuple[str, str]]:
    listed = await postgres.fetch(listing, _TABLES, *kind)
    for _, drop, _ in listed:
        await postgres.execute(drop)
    return [(table, make) for table, _, make in listed]


async def _prepare(postgres: asyncpg.Connection, table: str, model: Clone) -> list[_Insert]:
    """Returns the statements that add a batch of clones to the table."""
    columns, rows = dict(await postgres.fetch(_COLUMNS, table)), await postgres.fetch(f"SELECT * FROM {table}")
    # A table that is emptied and filled in one transaction writes no log, if the server's `wal_level` is minimal.
    await postgres.execute(f"TRUNCATE {table}")
    await postgres.copy_records_to_table(table, records=rows)
    inserts = []
    for row in rows:
        if values := clones.expressions(table, dict(row), model):
            typed = ", ".join(
                f"CAST(${place} AS {kind}) AS value{place}" for place, kind in enumerate(columns.values(), 1)
            )
            selected = ", ".join(value.replace(":value", "model.value") for value in values)
            inserts.append((f"INSERT INTO {table} SELECT {selected} FROM clones, (SELECT {typed}) model", tuple(row)))
    return inserts


async def _insert(postgres: asyncpg.Connection, inserts: list[_Insert], pages: Iterator[Clone]) -> None:
    async def store(batch: list[Clone]) -> None:
        await postgres.execute("TRUNCATE clones")
        await postgres.copy_records_to_table("clones", records=batch)
        for sql, values in inserts:
            await postgres.execute(sql, *values)

    await postgres.execute(_CLONES)
    batch: list[Clone] = []
    while True:
        # The next batch is described while the server stores this one.
        _, batch = await asyncio.gather(store(batch), asyncio.to_thread(list, islice(pages, _BATCH)))
        if not batch:
            return


async def _work_through(url: str, work: Iterator[list[str]]) -> None:
    postgres = await asyncpg.connect(url)
    try:
        for statements in work:
            for sql in statements:
                await postgres.execute(sql)
    finally:
        postgres.terminate()
