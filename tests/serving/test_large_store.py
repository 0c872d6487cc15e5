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
