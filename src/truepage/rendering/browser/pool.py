"""Keeps one browser's tabs open between renders, so that a render need not wait for a new one."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass

from truepage.config.values import Device
from truepage.rendering.browser.chromium import Browser
from truepage.rendering.browser.tab import Tab, TabSetup
from truepage.rendering.browser.wiping import WIPE_LIMIT, wipe

PAGES_PER_TAB = 200
IDLE_LIMIT = 120
_SPARE_TABS = 2


@dataclass(eq=False)
class _IdleTab:
    tab: Tab
    wiped: asyncio.Task[bool]
    since: float


class Pool:
    def __init__(self, browser: Browser) -> None:
        self.browser = browser
        self.pages = 0
        self.busy = 0
        self._most_busy = 0
        self._idle: list[_IdleTab] = []
        self._closing: set[asyncio.Task[object]] = set()

    @property
    def runs_pages(self) -> bool:
        """A page may still be running while its tab is wiped or closed."""
        return bool(self.busy or self._closing) or not all(idle.wiped.done() for idle in self._idle)

    async def warm(self, setup: TabSetup, tabs: int) -> None:
        self._most_busy = max(self._most_busy, tabs)
        for _ in range(tabs - self.busy - len(self._idle)):
            self._keep_idle(await self._open(setup))

    async def take(self, setup: TabSetup, device: Device, cached_since: float) -> Tab:
        """Returns a clean tab, which must be given back. Nothing in its cache is from before `cached_since`."""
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
            self._keep_idle(tab)
        else:
            self._close_in_background(tab.close())

    def close_idle_tabs(self) -> None:
        """Closes the tabs that have long been idle, except the latest."""
        now = asyncio.get_running_loop().time()
        for idle in self._idle[:-1]:
            if now - idle.since > IDLE_LIMIT:
                self._drop(idle)

    async def close(self) -> None:
        self.browser.process.kill()
        while self._idle:
            self._drop(self._idle[0])
        while self._closing:
            await asyncio.wait(self._closing)
        await self.browser.process.close()

    async def _reuse(self, setup: TabSetup, device: Device, cached_since: float) -> Tab | None:
        # Waiting for a tab that is being wiped is far quicker than opening one.
        while fitting := [
            idle for idle in self._idle if idle.tab.setup == setup and idle.tab.cached_since >= cached_since
        ]:
            best = max(fitting, key=lambda each: (each.wiped.done(), each.tab.device == device, each.since))
            self._idle.remove(best)
            try:
                if await best.wiped and not best.tab.session.ended:
                    return best.tab
            except BaseException:
                self._close_in_background(best.tab.close())
                raise
            self._close_in_background(best.tab.close())
        # The tab that is opened next takes the place of one whose cache is too old.
        if outdated := next((idle for idle in self._idle if idle.tab.setup == setup), None):
            self._drop(outdated)
        return None

    async def _open(self, setup: TabSetup) -> Tab:
        tab = Tab(self.browser, setup)
        opening = asyncio.create_task(tab.open())
        try:
            await asyncio.shield(opening)
        except BaseException:
            self._close_in_background(self._abandon(tab, opening))
            raise
        return tab

    async def _abandon(self, tab: Tab, opening: asyncio.Task[None]) -> None:
        """Closes a tab that was still opening, once the browser has named the context that must be disposed of."""
        await self.browser.check()
        await asyncio.wait([opening], timeout=WIPE_LIMIT)
        opening.cancel()
        await asyncio.gather(opening, return_exceptions=True)
        await tab.close()

    def _keep_idle(self, tab: Tab) -> None:
        idle = _IdleTab(tab, asyncio.create_task(wipe(tab)), asyncio.get_running_loop().time())
        idle.wiped.add_done_callback(lambda _: self._drop_if_unclean(idle))
        self._idle.append(idle)
        if len(self._idle) + self.busy > self._most_busy + _SPARE_TABS:
            self._drop(self._idle[0])

    def _drop_if_unclean(self, idle: _IdleTab) -> None:
        if idle in self._idle and (idle.wiped.cancelled() or not idle.wiped.result()):
            self._drop(idle)

    def _drop(self, idle: _IdleTab) -> None:
        self._idle.remove(idle)
        idle.wiped.cancel()
        self._close_in_background(idle.tab.close())

    def _close_in_background(self, work: Coroutine[None, None, None]) -> None:
        task: asyncio.Task[object] = asyncio.create_task(work)
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
