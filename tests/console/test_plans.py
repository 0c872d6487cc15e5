"""The views read a bounded number of rows on PostgreSQL, even before it has statistics."""

import pytest

from truepage.admin import coverage, recent
from truepage.admin.analytics import SPANS
from truepage.admin.console import pages
from truepage.admin.console.routes import VIEWS

CLONE = """
    ALTER TABLE {table} SET (autovacuum_enabled = false);
    INSERT INTO {table} SELECT (jsonb_populate_record(one, jsonb_build_object('{id}', md5(n::text)))).*
    FROM {table} one, generate_series(1, 5000) n;
"""
IDS = {"targets": "id", "copies": "url_id", "serves": "url_id"}


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
async def test_no_view_reads_the_whole_store(rig, location, postgres, monkeypatch):
    for module, limit in ((coverage, "_SAMPLE"), (recent, "SERVES_READ")):
        monkeypatch.setattr(module, limit, 50)
    await rig.list("/a")
    await rig.drain()
    await rig.served("/a")
    postgres.sql(location, "".join(CLONE.format(table=table, id=name) for table, name in IDS.items()))

    async def rows_read(session):
        # On a larger store the planner comes to prefer other joins by itself.
        await session.sql.script("SET LOCAL enable_nestloop = off")
        counted = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
        before = await session.sql._connection.fetchval(counted)
        for view in VIEWS.values():
            await view(session, rig.router, SPANS["24h"])
        assert len((await pages._results(session, rig.router, "", "", ""))["found"]) == 25
        assert len((await recent.latest_requests(session, recent.RequestFilter(0, route="default")))[0]) == 50
        return await session.sql._connection.fetchval(counted) - before

    assert 0 < await rig.store.read(rows_read) < 2000
