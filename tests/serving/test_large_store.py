import asyncio
import itertools
import threading

import psutil
from support.rig import Clock, Rig

from truepage.db import sqlite
from truepage.db.store import Store


async def test_a_store_is_mapped_only_until_it_grows_large(tmp_path, monkeypatch):
    async def maps_after_a_hit():
        assert (await store.hit(rig.address("/a"), "desktop")).gzipped
        return sum(one.path == str(tmp_path / sqlite.FILE_NAME) for one in psutil.Process().memory_maps(grouped=False))

    clock = Clock()
    async with Store.open(str(tmp_path), clock) as store:
        await (rig := Rig(store, clock)).list("/a")
        await rig.drain()
    # Closing the store has moved its log into the file.
    async with Store.open(str(tmp_path), clock) as store:
        assert await maps_after_a_hit()
        monkeypatch.setattr(sqlite, "_LARGEST_MAPPED", 10_000)
        await store.write(lambda session: session.set_meta("a", "b"))
        assert not await maps_after_a_hit()


async def test_a_body_that_waits_for_the_disk_holds_up_no_page_that_is_in_memory(tmp_path, monkeypatch):
    disk_has_answered = threading.Event()

    def slow_disk():
        if threading.current_thread() is not threading.main_thread():
            disk_has_answered.wait(30)
        return 0

    monkeypatch.setattr(sqlite, "_LARGEST_MAPPED", 0)
    monkeypatch.setattr(sqlite, "_COLD_FOR", 3600)
    clock = Clock()
    async with Store.open(str(tmp_path), clock) as store:
        await (rig := Rig(store, clock)).list("/a")
        await rig.drain()
        body_hash = (await rig.page("/a")).copies["desktop"].body
        store.bodies.capacity = 10_000
        monkeypatch.setattr(sqlite, "_blocks_read", itertools.count().__next__)
        body = await store.body(body_hash)
        monkeypatch.setattr(sqlite, "_blocks_read", slow_disk)
        cold = asyncio.ensure_future(store.look_up("bodies", body_hash))
        try:
            assert (await store.hit(rig.address("/a"), "desktop")).gzipped == body
            assert not cold.done()
        finally:
            disk_has_answered.set()
        assert await cold == [(body_hash, body)]
