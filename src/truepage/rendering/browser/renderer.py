"""Keeps a browser running, and gives each render a clean tab and a deadline."""

import asyncio
import math
from contextlib import suppress
from dataclasses import replace

import structlog

from truepage.background import keep_running
from truepage.config.settings import DEFAULT_ROUTE
from truepage.config.values import Device, spell_duration
from truepage.errors import UserError
from truepage.model.routes import Address, Router
from truepage.rendering.browser.chromium import LAUNCH_LIMIT, Browser
from truepage.rendering.browser.devtools import ProtocolError
from truepage.rendering.browser.pool import Pool
from truepage.rendering.browser.recording import Recording
from truepage.rendering.browser.render_request import RenderRequest
from truepage.rendering.browser.round_trip import RoundTrips
from truepage.rendering.browser.settling import RanAheadUnsafely, Wait
from truepage.rendering.browser.tab import TabSetup
from truepage.rendering.snapshot import NoSnapshot, Snapshot

PAGES_PER_BROWSER = 5000
BYTES_PER_PROCESS = 1500 * 10**6
MEMORY_INTERVAL = 0.1
UPKEEP_INTERVAL = 5.0

log = structlog.get_logger()


class ChromiumRenderer:
    def __init__(self, chromium: str | None) -> None:
        self._configured = chromium
        self._pool: Pool | None = None
        self._retired: list[Pool] = []
        self._launch: asyncio.Task[Pool | UserError] | None = None
        self._background: list[asyncio.Task[None]] = []
        self._ca: str | None = None
        self._launch_ca: str | None = None
        self.healthy = False
        """This is false while no browser can be launched. Launching is tried again every few seconds."""

    async def start(self) -> None:
        await self._running()
        self._background = [
            asyncio.create_task(keep_running("looking after the browser", self._maintain, UPKEEP_INTERVAL)),
            asyncio.create_task(keep_running("measuring memory", self._watch_memory, MEMORY_INTERVAL)),
        ]

    async def warm(self, router: Router, tabs: int) -> None:
        """Opens tabs ahead of the first render. A failure is left for a render to report."""
        self._ca = router.settings.origin.ca
        with suppress(UserError, ProtocolError, OSError):
            async with asyncio.timeout(LAUNCH_LIMIT):
                await (await self._running()).warm(TabSetup.of(router.settings, router.routes[DEFAULT_ROUTE]), tabs)

    async def close(self) -> None:
        tasks = [task for task in (*self._background, self._launch) if task]
        self._background = []
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self.healthy = False
        self._retire()
        while self._retired:
            await self._retired.pop().close()

    async def render(
        self,
        router: Router,
        address: Address,
        device: Device,
        *,
        max_cache_age: float = math.inf,
        screenshot: bool = False,
        recording: Recording | None = None,
    ) -> Snapshot | NoSnapshot:
        now = asyncio.get_running_loop().time()
        request = RenderRequest(router, address, device, screenshot, now, now + router.settings.render.timeout)
        self._ca = router.settings.origin.ca
        for _ in range(2):  # The browser may die through no fault of this page.
            if not self._background:
                return NoSnapshot("crash", "The renderer is not running.")
            if result := await self._attempt(request, now - max_cache_age, recording):
                return result
        return NoSnapshot("crash", "The browser died twice during this render.", "memory")

    async def _attempt(
        self, request: RenderRequest, cached_since: float, recording: Recording | None
    ) -> Snapshot | NoSnapshot | None:
        """Returns None if the browser died."""
        pool = load = None
        oversized, reused = 0, False
        try:
            async with asyncio.timeout_at(request.deadline):
                pool = await self._running()
                setup = TabSetup.of(request.settings, request.address.route, images=request.screenshot)
                tab = await pool.take(setup, request.device, cached_since)
                oversized, reused = len(pool.browser.process.oversized), tab.pages > 0
                reusable = False
                try:
                    load = RoundTrips(tab, request, recording)
                    result = await load.run()
                    reusable = isinstance(result, Snapshot)
                    return result
                finally:
                    pool.give_back(tab, reusable=reusable)
        except RanAheadUnsafely:
            return await self._attempt(replace(request, may_skip=False), cached_since, recording)
        except TimeoutError:
            wait = load.waiting_for() if load else Wait("the browser had no tab ready")
            after = spell_duration(request.settings.render.timeout)
            return NoSnapshot("timeout", f"After {after}, {request.redact(wait.words)}.", wait.remedy)
        except UserError as error:
            return NoSnapshot("crash", str(error))
        except (ProtocolError, OSError) as error:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(request.deadline):
                    if pool and not await pool.browser.check():
                        return None
            if pool and load and len(pool.browser.process.oversized) > oversized:
                if reused:  # Earlier pages may have left most of that memory, so this one gets an unused tab.
                    return await self._attempt(request, math.inf, recording)
                limit = f"{BYTES_PER_PROCESS / 1e9:g} GB"
                return NoSnapshot("too-large", f"The page used more memory than the limit of {limit}.", "size")
            return NoSnapshot("crash", request.redact(f"The tab failed: {str(error).rstrip('.')}."), "memory")

    async def _running(self) -> Pool:
        # A browser reads its authorities once, so a change of `origin.ca` takes a new one.
        if self._pool and self._pool.browser.alive and self._pool.browser.ca == self._ca:
            return self._pool
        if not self._launch or self._launch.done():
            self._launch, self._launch_ca = asyncio.create_task(self._replace_browser(self._ca)), self._ca
        # All who need a browser share the launch, so no one's deadline may cancel it.
        launch, ca = self._launch, self._launch_ca
        await asyncio.wait([launch])
        if ca != self._ca and not launch.cancelled():
            return await self._running()
        launched = UserError("The renderer is not running.") if launch.cancelled() else launch.result()
        if isinstance(launched, UserError):
            raise launched
        return launched

    async def _replace_browser(self, ca: str | None) -> Pool | UserError:
        if self._pool and not self._pool.browser.alive:
            log.warning("the browser died; starting another")
        self._retire()
        try:
            self._pool = Pool(await Browser.launch(self._configured, ca))
        except UserError as error:
            if self.healthy:
                log.error("no browser", why=str(error))
            self.healthy = False
            return error
        self.healthy = True
        return self._pool

    def _retire(self) -> None:
        """Lets the browser finish its renders, but gives it no more."""
        if self._pool:
            self._retired.append(self._pool)
            self._pool = None

    async def _maintain(self) -> None:
        for idle in [pool for pool in self._retired if not pool.busy]:
            await idle.close()
            self._retired.remove(idle)
        if pool := self._pool:
            pool.close_idle_tabs()
            if await pool.browser.check() and await _is_due_for_restart(pool) and pool is self._pool:
                self._retire()
        with suppress(UserError):
            await self._running()

    async def _watch_memory(self) -> None:
        for pool in [self._pool, *self._retired]:
            if pool and pool.runs_pages:
                await asyncio.to_thread(pool.browser.process.end_pages_above, BYTES_PER_PROCESS)


async def _is_due_for_restart(pool: Pool) -> bool:
    return pool.pages >= PAGES_PER_BROWSER or await asyncio.to_thread(pool.browser.process.memory) > BYTES_PER_PROCESS
