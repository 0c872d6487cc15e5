"""Keeps the store from other roles. A host such as Supabase grants each new table to those of its public API."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import asyncpg

from truepage.db.queries import migrations

# Only what is still open is touched, so a start beside running nodes takes no lock that they would wait for.
_STATEMENTS = """
    WITH named AS (
        SELECT oid FROM pg_class
        WHERE relname = ANY ($1::name[])
        AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
    ), ours AS (
        SELECT * FROM pg_class
        WHERE pg_has_role(relowner, 'USAGE') AND oid IN (
            SELECT oid FROM named
            UNION SELECT objid FROM pg_depend JOIN named ON refobjid = named.oid
            WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass AND deptype = 'i'
        )
    )
    SELECT format(
        'REVOKE ALL ON %s FROM %s CASCADE',
        oid::regclass, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    )
    FROM ours, aclexplode(relacl) WHERE grantee <> relowner
    UNION SELECT format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', oid::regclass)
    FROM ours WHERE relkind = 'r' AND NOT relrowsecurity
"""


def migrated_names() -> list[str]:
    """The schema may hold another program's tables too, and those are left alone."""
    made = r"(?:CREATE (?:UNLOGGED )?(?:TABLE|VIEW|SEQUENCE)(?: IF NOT EXISTS)?|RENAME TO) (\w+)"
    return ["migrations", *re.findall(made, "\n".join(migrations("postgres")))]


async def keep_private(connection: asyncpg.pool.PoolConnectionProxy[Any], names: Sequence[str]) -> None:
    """Row security with no policy hides the rows from all but the owner, even after a later grant of every table."""
    for (statement,) in await connection.fetch(_STATEMENTS, names):
        await connection.execute(statement, timeout=3600)
