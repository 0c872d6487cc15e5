from unittest.mock import Mock

import pytest

from truepage.admin import gauges
from truepage.db.database import StoreUnavailable
from truepage.metrics import failing_jobs
from truepage.metrics.declared import FAILING_JOBS, RELOAD_FAILED, STORE_UP


@pytest.mark.parametrize("store_is_up", [True, False])
async def test_a_scrape_shows_what_befell_the_node_while_the_store_was_read(rig, monkeypatch, store_is_up):
    monkeypatch.setattr(gauges, "_STORE_PATIENCE", 60)
    monkeypatch.setattr(failing_jobs, "_failures", {})
    for gauge in (RELOAD_FAILED, FAILING_JOBS):
        monkeypatch.setitem(gauge.values, (), 0)

    async def read(work):
        readings = await rig.store.read(work)
        RELOAD_FAILED.set(1)
        failing_jobs.failed("sweeping", ValueError())
        if not store_is_up:
            raise StoreUnavailable("it is down")
        return readings

    await gauges.update(Mock(read=read, refused_writes=0), rig.router)
    assert [gauge.values[()] for gauge in (RELOAD_FAILED, FAILING_JOBS, STORE_UP)] == [1, 1, store_is_up]
