"""Learns each site's not-found screen, by rendering an invented URL when a page needs to be compared with it."""

import asyncio
from contextlib import suppress
from functools import partial

import msgspec

from truepage.config.values import Device
from truepage.db.database import StoreUnavailable
from truepage.db.json_values import as_json
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.extract.content import Content
from truepage.extract.reader import read_page
from truepage.extract.record import Reading
from truepage.model.routes import Address, Router
from truepage.model.schedule import LeasedJob
from truepage.model.structs import replace
from truepage.rendering.not_found import screen
from truepage.rendering.not_found.screen import INVENTED_PATH, LearnedScreen
from truepage.rendering.site_knowledge import SCREEN, site_knowledge
from truepage.rendering.snapshot import Renderer, Snapshot

_PATIENCE = 6.0
_MOST_REDIRECTS = 2


class NotFoundScreens:
    def __init__(self, store: Store, renderer: Renderer) -> None:
        self._store = store
        self._renderer = renderer
        self._learning: dict[tuple[str, Device], asyncio.Task[None]] = {}

    async def ready_for(self, router: Router, job: LeasedJob, reading: Reading) -> bool:
        """Learns the screen if that is due. Returns False if this page can't wait that long; learning goes on."""
        name = job.address.site, job.lease.device
        if name not in self._learning:
            if (known := await self._store.read(partial(_due, job=job, reading=reading))) is None:
                return True
            if name not in self._learning:
                self._learning[name] = asyncio.create_task(self._learn(router, job, known))
        timeout = min(_PATIENCE, (job.lease.until - self._store.now()) / 2)
        done, _ = await asyncio.wait([self._learning[name]], timeout=timeout)
        return bool(done)

    async def stop(self) -> None:
        for task in self._learning.values():
            task.cancel()
        await asyncio.gather(*self._learning.values(), return_exceptions=True)

    async def _learn(self, router: Router, job: LeasedJob, before: LearnedScreen) -> None:
        site, device, now = job.address.site, job.lease.device, self._store.now()
        try:
            invented = await self._render(router, job, INVENTED_PATH)
            home = invented and await self._render(router, job, "/")
            learned = None
            # After a load error that the home page doesn't have, the screen may be an error's.
            if invented and home and _error_ids(invented[0]) <= _error_ids(home[0]):
                learned = screen.learn(invented[1], home[1], before, now)
            everywhere = home[1].screen if invented and home and invented[1].screen == home[1].screen else None
            with suppress(StoreUnavailable):
                await self._store.write(partial(_store, job=job, learned=learned, at=now, everywhere=everywhere))
        finally:
            del self._learning[site, device]

    async def _render(self, router: Router, job: LeasedJob, path: str) -> tuple[Snapshot, Content] | None:
        """Returns the page if it has a 200. A redirect is followed if it only adds a prefix, such as a language."""
        url = job.address.site + path
        for _ in range(_MOST_REDIRECTS + 1):
            address = router.locate(url)
            if not isinstance(address, Address) or address.route.passthrough or path not in address.path:
                return None
            max_cache_age = self._store.now() - job.scripts_outdated_at
            page = await self._renderer.render(router, address, job.lease.device, max_cache_age=max_cache_age)
            if not isinstance(page, Snapshot):
                return None
            if page.status == 200 and page.html:
                return page, Content(await asyncio.to_thread(read_page, page.html, address.key), address, ())
            url = dict(page.headers).get("location", "")
        return None


async def _store(
    session: Session, job: LeasedJob, learned: LearnedScreen | None, at: float, everywhere: int | None
) -> None:
    """The last screen is kept when nothing is learned, since a page that still shows it does not exist."""
    name = SCREEN.format(site=job.address.site, device=job.lease.device)
    # Another node may have learned one while this one was rendering.
    last = msgspec.json.decode(await session.locked_meta(name) or "{}", type=LearnedScreen)
    await session.set_meta(name, as_json(replace(learned or last, at=at, everywhere=everywhere)))


async def _due(session: Session, job: LeasedJob, reading: Reading) -> LearnedScreen | None:
    """Returns what was last learned, if it should be learned again before this page is compared with it."""
    site, page = await site_knowledge(session, job), await session.page(job.address)
    previous = page.job(job.lease.device).summary if page.target else None
    content = Content(reading, job.address, site.shared)
    has_failed = bool(site.health.symptoms or site.health.releasing)
    is_due = site.not_found.is_too_old_for(
        content, previous, session.now, job.scripts_outdated_at, site_has_failed=has_failed
    )
    return site.not_found if is_due and not site.health.incident else None


def _error_ids(page: Snapshot) -> set[int]:
    return {error.id for error in page.load_errors}
