"""The search for pages whose state is in their copies, on both stores."""

import pytest
from support.rig import HOUR, SITE

from truepage.admin import page_search
from truepage.model.copy import Inputs
from truepage.model.structs import replace


@pytest.mark.parametrize("most_counted", [2, 100], ids=["many", "few"])
async def test_outdated_and_unchecked_pages_are_listed_in_order_and_counted(rig, monkeypatch, most_counted):
    monkeypatch.setattr(page_search, "MOST_COUNTED", most_counted)
    rig.configure(devices=["desktop", "mobile"])
    outdated_in = {"/a/B": -1, "/a/a": -2, "/a/ahead": HOUR, "/a/wrong": -1, "/a_": -3, "/b": -4}
    await rig.revalidate("/a/good", *outdated_in)
    await rig.drain()

    async def mark(session):
        for path, seconds in outdated_in.items():
            page = await session.page(rig.address(path))
            for device, copy in page.copies.items():
                trust = replace(copy.trust, outdated_at=session.now + seconds)
                inputs = Inputs((), unchecked="it streams") if seconds == -1 else None
                page = page.with_copy(device, replace(copy, trust=trust, inputs=inputs))
            session.put(page)

    await rig.write(mark)
    await rig.changed("/a/wrong")

    async def listed(prefix, condition):
        paths, after = [], None
        while found := await rig.write(page_search.search, SITE + prefix, [condition], after, 1):
            paths, after = [*paths, found[0].key.removeprefix(SITE)], page_search.cursor(found[0])
        return paths

    assert await listed("/", "outdated") == ["/a/B", "/a/a", "/a_", "/b"]
    assert await listed("/a/", "outdated") == ["/a/B", "/a/a"]
    assert await listed("/", "unchecked") == ["/a/B", "/a/wrong"]
    assert (await rig.write(page_search.counts))["outdated"] == min(4, most_counted + 1)
    assert await rig.write(page_search.count, [f"{SITE}/a"], ["good", "wrong"]) == min(6, most_counted + 1)
