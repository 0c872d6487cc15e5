"""A maintenance notice in another language is believed no sooner than an English one."""

import pytest
from support.articles import paths, publish
from support.troubled_shop import framed

pytestmark = pytest.mark.parametrize(
    "notice",
    [framed("<h1>Down for maintenance</h1>"), framed("<h1>Wartungsarbeiten</h1><p>Bis gleich, wir eilen.</p>")],
    ids=["English", "German"],
)


async def test_it_does_not_replace_a_very_short_page_at_first_sight(rig, notice):
    await publish(rig, 3)
    await rig.list(*paths(3), "/contact")
    assert await rig.render(framed("<h1>Contact</h1><p>Ring us on any day.</p>")) == "stored"
    rig.wait(1)
    await rig.revalidate("/contact")
    rig.wait(1)
    assert await rig.render(notice) == "unconfirmed"
