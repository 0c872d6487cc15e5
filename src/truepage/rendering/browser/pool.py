"""The warm tabs of one browser."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass

from truepage.config.values import Device
from truepage.rendering.browser.chromium import Browser
from truepage.rendering.browser.devtools import ProtocolError
from truepage.rendering.browser.tab import Setup, Tab

PAGES_PER_TAB = 200
IDLE_LIMIT = 120
WIPE_LIMIT = 2
_SPARE_TABS = 2


@dataclass(eq=False)
class _Resting:
    tab: Tab
    wiped: asyncio.Task[bool]
    since: float


class Pool:
    def __init__(self, browser: Browser) -> None:
        self.browser = browser
        self.pages = 0
        self.busy = 0
        self._most_busy = 0
        self._resting: list[_Resting] = []
        self._chores: set[asyncio.Task[object]] = set()

    @property
    def runs_pages(self) -> bool:
        """A page may still be running while its tab is wiped or closed."""
        return bool(self.busy or self._chores) or not all(resting.wiped.done() for resting in self._resting)

    async def warm(self, setup: Setup, tabs: int) -> None:
        self._most_busy = max(self._most_busy, tabs)
        for _ in range(tabs - self.busy - len(self._resting)):
            self._rest(await self._open(setup))

    async def take(self, setup: Setup, device: Device, cached_since: float) -> Tab:
        """A clean tab, which must be given back. Nothing in its cache is from before `cached_since`."""
        self.pages += 1
        self.busy += 1
        self._most_busy = max(self._most_busy, self.busy)
        try:
            return await self._reuse(setup, device, cached_since) or await self._open(setup)
        except BaseException:
            self.busy -= 1
            raise

    def give_back(self, tab: Tab, *, reusable: bool) -> None:
        """Returns at once: the render's caller doesn't wait for the cleaning."""
        self.busy -= 1
        tab.listener = None
        if reusable and tab.wipeable and tab.pages < PAGES_PER_TAB:
            self._rest(tab)
        else:
            self._chore(tab.close())

    def shed(self) -> None:
        """Closes the tabs that have long been idle, but for the latest."""
        now = asyncio.get_running_loop().time()
        for resting in self._resting[:-1]:
            if now - resting.since > IDLE_LIMIT:
                self._drop(resting)

    async def close(self) -> None:
        self.browser.process.kill()
        while self._resting:
            self._drop(self._resting[0])
        while self._chores:
            await asyncio.wait(self._chores)
        await self.browser.process.close()

    async def _reuse(self, setup: Setup, device: Device, cached_since: float) -> Tab | None:
        # Waiting for a tab that is being wiped is far quicker than opening one.
        while fitting := [
            resting
            for resting in self._resting
            if resting.tab.setup == setup and resting.tab.cached_since >= cached_since
        ]:
            best = max(fitting, key=lambda each: (each.wiped.done(), each.tab.device == device, each.since))
            self._resting.remove(best)
            try:
                if await best.wiped and not best.tab.session.ended:
                    return best.tab
            except BaseException:
                self._chore(best.tab.close())
                raise
            self._chore(best.tab.close())
        # The tab that is opened next takes the place of one whose cache is too old.
        if outdated := next((resting for resting in self._resting if resting.tab.setup == setup), None):
            self._drop(outdated)
        return None

    async def _open(self, setup: Setup) -> Tab:
        tab = Tab(self.browser, setup)
        opening = asyncio.create_task(tab.open())
        try:
            await asyncio.shield(opening)
        except BaseException:
            self._chore(self._abandon(tab, opening))
            raise
        return tab

    async def _abandon(self, tab: Tab, opening: asyncio.Task[None]) -> None:
        """Lets the browser name the context that it is making, or that could never be disposed of."""
        await self.browser.check()
        await asyncio.wait([opening], timeout=WIPE_LIMIT)
        opening.cancel()
        await asyncio.gather(opening, return_exceptions=True)
        await tab.close()

    def _rest(self, tab: Tab) -> None:
        resting = _Resting(tab, asyncio.create_task(_wipe(tab)), asyncio.get_running_loop().time())
        resting.wiped.add_done_callback(lambda _: self._drop_if_spoilt(resting))
        self._resting.append(resting)
        if len(self._resting) + self.busy > self._most_busy + _SPARE_TABS:
            self._drop(self._resting[0])

    def _drop_if_spoilt(self, resting: _Resting) -> None:
        if resting in self._resting and (resting.wiped.cancelled() or not resting.wiped.result()):
            self._drop(resting)

    def _drop(self, resting: _Resting) -> None:
        self._resting.remove(resting)
        resting.wiped.cancel()
        self._chore(resting.tab.close())

    def _chore(self, work: Coroutine[None, None, None]) -> None:
        task: asyncio.Task[object] = asyncio.create_task(work)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)


async def _wipe(tab: Tab) -> bool:
    try:
        async with asyncio.timeout(WIPE_LIMIT):
            if tab.pages:
                await tab.wipe()
    except (ProtocolError, TimeoutError):
        return False
    return tab.wipeable
