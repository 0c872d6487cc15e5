"""The named queries and the migrations, as one dialect reads them."""

import re
from functools import cache
from importlib.resources import files
from typing import Literal

Dialect = Literal["sqlite", "postgres"]

_NAME = re.compile(r"^-- name: (\w+)$", re.MULTILINE)
_COMMENT = re.compile(r"--.*")


def _texts(folder: str, dialect: Dialect) -> list[str]:
    other = "-- postgres" if dialect == "sqlite" else "-- sqlite"
    paths = sorted(files(__package__).joinpath(folder).iterdir(), key=lambda path: path.name)
    lines = (path.read_text("utf-8").splitlines() for path in paths if path.name.endswith(".sql"))
    return ["\n".join(line for line in text if not line.endswith(other)) for text in lines]


@cache
def queries(dialect: Dialect) -> dict[str, str]:
    named = {}
    for text in _texts("sql", dialect):
        _, *parts = _NAME.split(text)
        for name, sql in zip(parts[::2], parts[1::2], strict=True):
            named[name] = _COMMENT.sub("", sql).strip().removesuffix(";")
    return named


def migrations(dialect: Dialect) -> list[str]:
    return _texts("migrations", dialect)
