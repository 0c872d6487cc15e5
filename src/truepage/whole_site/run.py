"""Renders a whole site once, with the service's own worker, sweep and link following, and no ports.

The store outlives the run. So the next one checks each page's inputs, and renders only what they don't confirm.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path

from truepage.background import Job
from truepage.checking import passes
from truepage.checking.inputs.asking import HttpAsker
from truepage.checking.inputs.checker import InputChecker
from truepage.checking.inputs.storage import EvidenceReader
from truepage.checking.pass_runner import PassRunner
from truepage.checking.rules.probe import HttpProber
from truepage.config.settings import Settings
from truepage.db import disk_space, nodes
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.errors import UserError
from truepage.links import progress
from truepage.links.extraction import page_at
from truepage.links.follower import Follower
from truepage.links.robots_watcher import RobotsWatcher
from truepage.model.routes import Router
from truepage.model.schedule import LeasedJob
from truepage.origin.client import OriginClient
from truepage.rendering.browser.capacity import default_concurrency
from truepage.rendering.browser.renderer import ChromiumRenderer
from truepage.rendering.incidents import storage as incidents
from truepage.rendering.worker import Worker
from truepage.sitemaps.watcher import Sitemaps
from truepage.whole_site import pages, rounds
from truepage.whole_site.addresses import Addresses, BothNames
from truepage.whole_site.renders import Renders
from truepage.whole_site.result import Gatherer, WholeSite, all_pages
from truepage.whole_site.settings import fingerprint

Show = Callable[[str], None]
"""Tells the user how far the work has come."""
STORE = "store"
"""The store's folder within the state."""
_POLL = 0.05
_PATIENCE = 60
_RENDERED_UNDER = "rendered under"


async def render_site(
    settings: Settings, addresses: Addresses, state: Path, client: OriginClient, show: Show, *, accept: bool = False
) -> WholeSite:
    """`state` is a folder that nothing else is using. With `accept`, pages that all broke together are believed."""
    browser = ChromiumRenderer(settings.render.chromium)
    async with Store.open(str(state / STORE)) as store, contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(browser.close)
        await browser.start()
        # The last run's machine may have been ahead of this one, and only a write corrects the store's time.
        await store.write(nodes.note_time)
        renders = Renders(browser, Router(settings), client, addresses, state / "renders")
        run = _Run(store, BothNames(settings, addresses), addresses, client, renders, show)
        return await run.all_steps(accept=accept)


class _Run:
    def __init__(
        self, store: Store, router: Router, addresses: Addresses, client: OriginClient, renders: Renders, show: Show
    ) -> None:
        self._store = store
        self._router = router
        self._addresses = addresses
        self._client = client
        self._renders = renders
        self._show = show
        self._device = router.settings.devices[0]
        self._name = f"export-{os.getpid()}-{store.now()}"
        self._prober = HttpProber(client, store.now)
        self._checker = InputChecker(store, HttpAsker(client, store.now))
        self._began = store.now()

    async def all_steps(self, *, accept: bool) -> WholeSite:
        store, under = self._store, fingerprint(self._router.settings, self._addresses)
        await store.write(partial(disk_space.measure, settings=self._router.settings))
        invented = self._addresses.invented
        await store.rewrite_targets(partial(rounds.resumed, router=self._router, invented=invented, accept=accept))
        standing = set[str]()
        if await store.read(partial(Session.meta, name=_RENDERED_UNDER)) == under:
            await self._sweep()
            standing = await store.read(self._confirmed)
        await store.rewrite_targets(lambda page, now: page if page.id in standing else rounds.queued(page, now))
        await store.write(partial(Session.set_meta, name=_RENDERED_UNDER, value=under))
        await store.write(self._seed)

        async with self._rendering():
            # A page that is set aside at first can be found to have shrunk only in the second round.
            for only_shrunk in (False, True):
                if not await self._until(self._crawl_has_ended):
                    break
                if accept:
                    await store.write(partial(incidents.accept, site=self._addresses.site))
                await store.rewrite_targets(partial(rounds.tried_again, device=self._device, only_shrunk=only_shrunk))
            else:
                await self._until(self._crawl_has_ended)
        return await Gatherer(store, self._router, self._addresses, self._renders, self._began).gather()

    async def _sweep(self) -> None:
        run = await self._store.write(
            partial(passes.start, router=self._router, kind="sweep", by="export", dry_run=False)
        )

        async def has_ended() -> tuple[bool, str]:
            latest = await self._store.read(partial(passes.get, pass_id=run.id)) or run
            return latest.ended_at is not None, f"Checking pages: {latest.visited:,} of {latest.expected:,}"

        async with _running(PassRunner(self._store, lambda: self._router, self._prober, self._name, self._checker).run):
            await self._until(has_ended)

    async def _confirmed(self, session: Session) -> set[str]:
        """Returns the pages that need no render. Missing evidence vouches for nothing, so a failed check doesn't."""
        found, reader = set(), EvidenceReader(session)
        async for page in all_pages(session):
            copy, job = page.rendered(self._device), page.job(self._device)
            if not (copy and copy.inputs and not copy.doubtful and pages.is_right(copy, job, self._began)):
                continue
            evidence = (await reader.about(copy)).values()
            if not any(map(pages.has_another_document, evidence)) and self._renders.has_kept(page.id, copy):
                found.add(page.id)
        return found

    async def _seed(self, session: Session) -> None:
        for key in (self._addresses.home, self._addresses.invented):
            if not (address := page_at(key, self._router)):
                continue
            page = (await session.page(address)).targeted(address, (self._device,), session.now)
            session.put(page.with_target(linked=key != self._addresses.invented, wanted_at=session.now))

    @contextlib.asynccontextmanager
    async def _rendering(self) -> AsyncIterator[None]:
        store, router = self._store, lambda: self._router
        slots = self._router.settings.render.concurrency or default_concurrency()
        renders = self._renders

        class TellingWorker(Worker):
            async def render(self, router: Router, job: LeasedJob) -> None:
                renders.leased[job.address.id] = job.address
                await super().render(router, job)

        worker = TellingWorker(store, router, renders, self._prober, self._name, lambda: slots, self._checker)
        sitemaps = Sitemaps(store, router, self._client)
        robots = RobotsWatcher(store, router, self._client, sitemaps)
        try:
            async with _running(worker.run, robots.tend, sitemaps.tend, Follower(store, router).run):
                yield
        finally:
            with contextlib.suppress(UserError, TimeoutError):
                await asyncio.wait_for(worker.drain(0), 5)

    async def _crawl_has_ended(self) -> tuple[bool, str]:
        crawl = await self._store.read(partial(progress.of, router=self._router, since=self._began))
        return crawl.finished, f"Rendering pages: {self._renders.count:,} done, {crawl.waiting:,} waiting"

    async def _until(self, look: Callable[[], Awaitable[tuple[bool, str]]]) -> bool:
        """Returns False if the work has stood still for too long, as it does when the site asks for a long pause."""
        shown, patience = "", max(_PATIENCE, 3 * self._router.settings.render.timeout)
        gives_up_at = time.monotonic() + patience
        while time.monotonic() < gives_up_at:
            if self._renders.fault:
                raise self._renders.fault
            if self._store.refused_writes or await self._store.read(disk_space.is_full):
                raise UserError("the disk that holds the rendered pages is full; free some space")
            has_ended, words = await look()
            if has_ended or words != shown:
                await self._store.write(nodes.note_time)
            if has_ended:
                return True
            if words != shown:
                self._show(shown := words)
                gives_up_at = time.monotonic() + patience
            await asyncio.sleep(_POLL)
        return False


@contextlib.asynccontextmanager
async def _running(*jobs: Job) -> AsyncIterator[None]:
    """Repeats each job while the block runs. A fault in one ends the run, since nobody would see it in a log."""

    async def repeat(job: Job) -> None:
        while True:
            await job()
            await asyncio.sleep(_POLL)

    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(repeat(job)) for job in jobs]
            yield
            for task in tasks:
                task.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
