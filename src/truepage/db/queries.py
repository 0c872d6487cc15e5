"""Reads the named queries and the migrations for one dialect. A line that ends in a dialect's name is for it alone."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from truepage.db.database import Connection, Dialect
from truepage.errors import UserError

_DB = Path(__file__).parent
_NAME = re.compile(r"^-- name: (\w+)$", re.MULTILINE)
_COMMENT = re.compile(r"--.*")


def _texts(paths: Iterable[Path], dialect: Dialect) -> list[str]:
    other = "-- postgres" if dialect == "sqlite" else "-- sqlite"
    lines = (path.read_text("utf-8").splitlines() for path in sorted(paths))
    return ["\n".join(line for line in text if not line.endswith(other)) for text in lines]


@cache
def queries(dialect: Dialect) -> dict[str, str]:
    named = {}
    for text in _texts(_DB.parent.glob("*/queries.sql"), dialect):
        _, *parts = _NAME.split(text)
        for name, sql in zip(parts[::2], parts[1::2], strict=True):
            assert name not in named, f"two queries are named {name}"
            named[name] = _COMMENT.sub("", sql).strip().removesuffix(";")
    return named


def migrations(dialect: Dialect) -> list[str]:
    return _texts(_DB.glob("migrations/*.sql"), dialect)


async def migrate(sql: Connection) -> None:
    known, version = migrations(sql.dialect), await sql.version()
    if version > len(known):
        raise UserError(
            f"the store is of format {version}, and this release reads up to {len(known)}; upgrade truepage"
        )
    if version == 0:
        await sql.script("CREATE TABLE migrations (version INTEGER PRIMARY KEY)")
    for number, script in enumerate(known[version:], version + 1):
        await sql.script(f"{script}\nINSERT INTO migrations VALUES ({number});")
