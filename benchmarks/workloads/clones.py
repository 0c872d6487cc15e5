"""Turning a SQLite store of one page into a store of many, in bulk.

Columns and indexes are read from the store. A clone's row is the model's, with each value that is the model's own
replaced by the clone's. A row of an input that names nothing of the model's own is shared by all the clones.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import apsw

from benchmarks.harness.failure import check

_INPUT_TABLES = ("inputs", "answers", "input_users")
TABLES = ("targets", "bodies", "copies", "baselines", "entities", "audit_facts", "audit_findings", *_INPUT_TABLES)
"""Those with rows for each page, parents first. History is not cloned."""

RECOUNT = """
    UPDATE totals SET n = n * (SELECT count(*) FROM targets);
    UPDATE totals SET n = (SELECT sum(size) FROM copies) WHERE name = 'count copy_bytes';
    DELETE FROM totals WHERE name = 'minute';
    INSERT INTO totals (name, bucket, n)
    SELECT 'minute', CAST(floor(rank / 60) AS INTEGER), count(*) FROM targets WHERE rank IS NOT NULL GROUP BY 2;
"""
"""Every page adds to the totals what the model did, but for its size and the minute in which it is due."""

_BATCH = 2000
_SETUP = """
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000; PRAGMA threads = 2;
    PRAGMA mmap_size = 1099511627776;
"""


class Clone(NamedTuple):
    """What differs from page to page."""

    number: str
    url_id: str
    document: str
    """The id of the input that is its document."""
    entity: str | None
    signature: str | None
    body: str
    due_at: float
    data: bytes
    size: int


async def multiply(file: Path, pages: Iterator[Clone], count: int, then: str = "") -> None:
    """The first of `pages` describes the one that is stored. `then` runs last."""
    model, spare = next(pages), file.with_name("clones.db")
    with contextlib.closing(apsw.Connection(str(file))) as database:
        database.execute(_SETUP).fetchall()
        database.execute("ATTACH ? AS spare; PRAGMA spare.journal_mode = OFF", [str(spare)]).fetchall()
        database.execute(f"PRAGMA spare.synchronous = OFF; CREATE TABLE spare.clones ({', '.join(Clone._fields)})")
        database.execute("BEGIN")
        while batch := list(islice(pages, _BATCH)):
            database.executemany(f"INSERT INTO clones VALUES ({', '.join('?' * len(model))})", batch)
            # So that Ctrl-C is heard.
            await asyncio.sleep(0)
        database.execute("CREATE TABLE spare.input_clones AS SELECT number, url_id, document FROM clones ORDER BY 3")
        database.execute("UPDATE answers SET users = ? WHERE input_id <> ?", [count, model.document])
        for table in TABLES:
            _clone_rows(database, table, model)
            await asyncio.sleep(0)
        database.execute(f"{RECOUNT} {then}")
        database.execute("COMMIT; PRAGMA main.journal_mode = WAL").fetchall()
    spare.unlink()


def _clone_rows(database: apsw.Connection, table: str, model: Clone) -> None:
    names = [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]
    rows = database.execute(f"SELECT {', '.join(names)} FROM {table}").fetchall()
    # Built afterwards from sorted keys, an index takes a fraction of the time.
    listing = "SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND tbl_name = ? AND sql IS NOT NULL"
    indexes = database.execute(listing, [table]).fetchall()
    for name, _ in indexes:
        database.execute(f"DROP INDEX {name}")
    for row in rows:
        if not (values := expressions(table, dict(zip(names, row, strict=True)), model)):
            continue
        keys = [value for value in values if value in Clone._fields]
        # These tables are kept in the order of their keys, and fill several times faster in that order.
        source = "clones" if table not in _INPUT_TABLES else "input_clones" + " ORDER BY url_id" * (keys == ["url_id"])
        bound = {f"value{place}": value for place, value in enumerate(row, 1)}
        database.execute(f"INSERT INTO {table} ({', '.join(names)}) SELECT {', '.join(values)} FROM {source}", bound)
    for _, sql in indexes:
        database.execute(sql)


def expressions(table: str, row: dict[str, object], model: Clone) -> list[str]:
    """Returns the SQL of a clone's row, with `:value1` for the model's first value. A shared row has none."""
    values = [_expression(table, name, place, value, model) for place, (name, value) in enumerate(row.items(), 1)]
    has_key = any(value in Clone._fields for value in values)
    check(has_key or table in _INPUT_TABLES, f"a row of `{table}` has no key that can be cloned")
    return values if has_key else []


def _expression(table: str, column: str, place: int, value: object, model: Clone) -> str:
    if (table, column) in (("bodies", "data"), ("copies", "size")):
        return column
    own = {name: mine for name, mine in model._asdict().items() if mine and name not in ("data", "size")}
    if same := [name for name, mine in own.items() if mine == value]:
        return _own(same[0], value)
    expression = f":value{place}"
    for name, mine in own.items():
        if isinstance(value, str) and str(mine) in value:
            expression = f"replace({expression}, '{mine}', CAST({_own(name, mine)} AS TEXT))"
    return expression


def _own(name: str, mine: object) -> str:
    """Whole seconds, so that an instant is the same number in a column and in JSON."""
    return f"round({name})" if isinstance(mine, float) else name
