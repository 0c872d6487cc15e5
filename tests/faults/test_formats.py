"""Stores of another release, or of another program."""

import asyncio
import contextlib

import apsw
import pytest
from support.ports import until
from support.service import Service, truepage

from truepage.db import queries
from truepage.db.queries import migrations
from truepage.db.store import Store
from truepage.errors import UserError


def test_racing_nodes_migrate_once_and_a_newer_store_is_refused(shop, location, postgres, tmp_path):
    def sql(statement):
        if "://" in location:
            return postgres.sql(location, statement)
        with contextlib.closing(apsw.Connection(f"{location}/truepage.db")) as connection:
            return str(connection.execute(statement).get)

    def contents():
        if "://" in location:
            return [line for line in postgres.dump(location).splitlines() if "restrict " not in line]
        return (tmp_path / "store/truepage.db").read_bytes()

    nodes = [Service(tmp_path / name, {"sites": [shop.url], "store": location}, "watch") for name in "abc"]
    with contextlib.ExitStack() as running:
        for node in nodes:
            node.launch()
            running.callback(node.kill)
        until(lambda: all(node.ready() for node in nodes))
        assert len(nodes[0].admin("overview")["nodes"]) == 3
        assert [node.stop() for node in nodes] == [0, 0, 0]
    assert sql("SELECT count(*) FROM migrations") == str(len(migrations("sqlite")))

    sql("INSERT INTO migrations VALUES (999)")
    before, refused = contents(), truepage("serve", "-c", nodes[0].file)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1)
    assert "upgrade truepage" in refused.stderr
    assert contents() == before


async def test_an_older_store_takes_a_new_migration_once(location, monkeypatch):
    async def start():
        async with Store.open(location) as store:
            return await store.read(lambda session: session.meta("migrated"))

    assert await start() is None
    later = "INSERT INTO meta VALUES ('migrated', 'once');"
    monkeypatch.setattr(queries, "migrations", lambda dialect: [*migrations(dialect), later])
    assert await asyncio.gather(*(start() for _ in range(4))) == ["once"] * 4


@pytest.mark.parametrize("table", ["migrations", "events"])
async def test_another_programs_database_is_refused(postgres, table):
    postgres.sql(url := postgres.new_database(), f"CREATE TABLE {table} AS SELECT 1 AS id")
    with pytest.raises(UserError, match="another program's tables"):
        async with Store.open(url):
            pass
    assert postgres.sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == table
