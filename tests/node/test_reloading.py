import asyncio

import pytest

from truepage.config.reading import Source
from truepage.node import reloading

WHOLE = "sites: [https://shop.test]\nsitemaps:\n  - https://shop.test/a.xml\n  - https://shop.test/b.xml\n"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "truepage.yaml").write_text(WHOLE)
    return tmp_path / "truepage.yaml"


async def test_a_file_that_lacks_something_is_taken_only_once_it_has_stayed_so(file, monkeypatch):
    live, seen, changed = reloading.LiveSettings(Source(file)), [], asyncio.Event()
    stays = live._stays

    async def finished_meanwhile(stamp, seconds):
        if seconds == reloading._SETTLE_IF_SHORTER:
            file.write_text(WHOLE + "logLevel: warning\n")
            live.hangup.set()
        return await stays(stamp, 0)

    monkeypatch.setattr(live, "_stays", finished_meanwhile)
    monkeypatch.setattr(live, "announce", lambda: None)
    file.write_text(WHOLE.rpartition("  - ")[0])
    live.hangup.set()
    following = asyncio.create_task(live.follow(lambda: (seen.append(live.router().settings), changed.set())))
    await changed.wait()
    following.cancel()
    assert [(len(settings.sitemaps), settings.log_level) for settings in seen] == [(2, "warning")]


async def test_no_exception_from_reading_the_file_ends_the_reloader(file, monkeypatch):
    live, changed = reloading.LiveSettings(Source(file)), asyncio.Event()
    monkeypatch.setattr(live, "announce", lambda: None)
    following = asyncio.create_task(live.follow(changed.set))
    with monkeypatch.context() as broken:
        broken.setattr(Source, "read", lambda _: 1 / 0)
        live.reload_now()
        while not live.problem:
            await asyncio.sleep(0.01)
    assert "ZeroDivisionError" in live.problem
    live.reload_now()
    await changed.wait()
    following.cancel()
    assert live.problem is None
