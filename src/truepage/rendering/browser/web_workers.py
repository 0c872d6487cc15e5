"""Waits for a page's workers to start, and to go idle."""

import asyncio
from contextlib import suppress

from truepage.rendering.browser.devtools import DevToolsSession, ProtocolError
from truepage.rendering.browser.events import Events
from truepage.rendering.browser.tab import Tab
from truepage.rendering.browser.traffic import REPEAT_LIMIT, REQUEST_LIMIT

_POLL = 0.025


class WebWorkers:
    def __init__(self, tab: Tab, events: Events) -> None:
        self._tab = tab
        self._events = events
        self._awaited = self._seen = 0

    async def attached(self, made: int) -> None:
        """Waits for the workers that the page has made, since each is attached some time later."""
        now = asyncio.get_running_loop().time
        until = now() + REPEAT_LIMIT
        while made > max(self._awaited, len(self._tab.workers)) and now() < until:
            await self._events.next(until)
        self._awaited = made

    async def quiet(self) -> None:
        new, self._seen = self._tab.workers[self._seen :], len(self._tab.workers)
        await asyncio.gather(*map(_runs, new))
        await asyncio.gather(*(_goes_quiet(worker) for worker in self._tab.workers if not worker.ended))


async def _goes_quiet(worker: DevToolsSession) -> None:
    with suppress(ProtocolError, TimeoutError):
        async with asyncio.timeout(REQUEST_LIMIT):
            await worker.ask("quiet", True)


async def _runs(worker: DevToolsSession) -> None:
    """A module worker is said to be loaded before it runs, and it gets its watcher only then."""
    with suppress(ProtocolError, TimeoutError):
        async with asyncio.timeout(REPEAT_LIMIT):
            while not await worker.run_script("Runtime.evaluate", expression="'__truepage' in self"):
                await asyncio.sleep(_POLL)
