"""Frees a page from an overdue script, style sheet or frame, which holds up its parser or its load event."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from truepage.origin.guard import endpoint
from truepage.rendering.browser.devtools import ProtocolError
from truepage.rendering.browser.tab import Tab
from truepage.rendering.browser.traffic import Traffic

STOPS_THE_PARSER = ("Script", "Stylesheet")
TIME_TO_FAIL = 0.5
_BLOCKING = ("Document", *STOPS_THE_PARSER)
_MOST_CUTS = 2  # The browser tries again if the connection had been used before.


async def cut_off_third_parties(tab: Tab, traffic: Traffic, sites: Iterable[str]) -> bool:
    """Returns whether there were any. Their requests then fail, which is waited for."""
    own = set(map(endpoint, sites))
    overdue = [
        request
        for request in traffic.unanswered()
        if request.kind in _BLOCKING and request.times_cut < _MOST_CUTS and endpoint(request.url) not in own
    ]
    for request in overdue:
        request.times_cut += 1
        request.awaited_until = asyncio.get_running_loop().time() + TIME_TO_FAIL
    for third_party in {endpoint(request.url) for request in overdue}:
        await tab.proxy.cut(third_party)
    return bool(overdue)


async def stop_hung_frames(tab: Tab, traffic: Traffic) -> bool:
    """Returns whether there were any. Cutting the site's own connections would fail its other requests too."""
    hung = {request.frame for request in traffic.unanswered() if request.kind in _BLOCKING and not request.essential}
    for frame in hung:
        with suppress(ProtocolError):
            await tab.session.call("Runtime.evaluate", expression="stop()", contextId=await tab.isolated_world(frame))
    return bool(hung)
