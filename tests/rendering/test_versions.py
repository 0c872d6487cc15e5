import pytest
from support.rig import DOWN, GONE, HOUR, html

from truepage.extract.reader import parse
from truepage.model.copy import Copy
from truepage.model.structs import replace
from truepage.rendering.versions import fingerprint

PAGE = """<html lang=en><head><meta name=csrf-token content=abc><meta name=description content=Quiet>
<link rel=stylesheet href=/app-1.css><style>h1{color:red}</style><script src=/app-1.js></script>
<script type=application/ld+json>{"price":10}</script></head><body><h1 class="Title_main__x7k2p css-qwerty">Kettle</h1>
<p class=in-stock style="opacity:1">Costs <b>$10</b></p><a href=/more>More</a><img src=/one.jpg alt=Front>
<input type=hidden value=t1></body></html>"""


@pytest.mark.parametrize(
    ("old", "new", "is_a_change"),
    [
        ("app-1", "app-2", False),
        ("color:red", "color:blue", False),
        ("x7k2p css-qwerty", "9fj3a css-asdfgh", False),
        ("content=abc", "content=def", False),
        ("value=t1", "value=t2", False),
        ("opacity:1", "opacity:0.98", False),
        ("Costs ", "Costs \n  ", False),
        ("$10", "$11", True),
        (":10}", ":11}", True),
        ("Quiet", "Loud", True),
        ("in-stock", "sold-out", True),
        ("opacity:1", "display: none", True),
        ("/more", "/less", True),
        ("<a ", "<a rel=nofollow ", True),
        ("one.jpg", "two.jpg", True),
        ("lang=en", "lang=de", True),
        ("b>", "del>", True),
    ],
)
def test_what_counts_as_content(old, new, is_a_change):
    copy = Copy("render", 200, "", "body", 0)
    before, after = (fingerprint(parse(text), text, copy) for text in (PAGE, PAGE.replace(old, new)))
    assert old in PAGE and (before != after) is is_a_change


def test_a_page_too_costly_to_parse_changes_with_its_bytes():
    nested = "<head></head>" + "<div>" * 30_000
    assert len({fingerprint(parse(nested), nested, Copy("render", 200, "", body, 0)) for body in "ab"}) == 2


def costing(price, head="", **snapshot):
    return html(f"<h1>Kettle</h1><p>${price}</p>", head, **snapshot)


async def modified_after(rig, snapshot, device="desktop"):
    await rig.revalidate("/a")
    rig.wait(0.01)
    await rig.drain(snapshot)
    hit = await rig.store.hit(rig.address("/a"), device)
    return hit and hit.copy.modified_at


async def test_the_time_moves_with_the_content_alone(rig):
    first = await modified_after(rig, costing(10))
    assert first == rig.clock.now // 1
    rig.wait(HOUR)
    assert await modified_after(rig, costing(10, "<script src=/new.js></script>")) == first
    assert await modified_after(rig, DOWN) == first

    async def clear(session):
        session.put(replace(await session.page(rig.address("/a")), copies={}))

    await rig.write(clear)
    assert await modified_after(rig, costing(10)) == first

    # All of these fall within one second.
    changes = [costing(11), costing(10), costing(10, headers=(("content-language", "de"),))]
    assert [await modified_after(rig, one) - first for one in changes] == [HOUR, HOUR + 1, HOUR + 2]
    assert await modified_after(rig, GONE) is None
    assert await modified_after(rig, changes[-1]) == first + HOUR + 3


async def test_devices_share_a_time_only_for_the_same_content(rig):
    rig.configure(devices=["desktop", "mobile"])

    async def times_after(desktop, mobile):
        await rig.revalidate("/a")
        rig.wait(HOUR)
        while job := await rig.claim():
            await rig.land(job, costing(desktop if job.lease.device == "desktop" else mobile))
        return [copy.modified_at for _, copy in sorted((await rig.page("/a")).copies.items())]

    first, same = await times_after(10, 10)
    assert first == same and await times_after(10, 11) == [first, first + HOUR]
    assert len(set(await times_after(12, 13))) == 2


async def test_a_copy_that_an_earlier_release_wrote_is_as_new_as_its_render(rig):
    await modified_after(rig, costing(10))
    await rig.write(lambda session: session.sql.script(f"UPDATE copies SET read_at = read_at + {HOUR}"))
    copy = (await rig.store.hit(rig.address("/a"), "desktop")).copy
    assert copy.modified_at == copy.read_at // 1 == (await rig.page("/a")).copies["desktop"].modified_at
