"""Finds out when a page whose 404 is stored has come back."""

import contextlib
from functools import partial

from truepage.background import BackgroundTasks
from truepage.checking.serve_check import postponed
from truepage.config.values import Device
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.metrics.declared import NEGATIVES
from truepage.model import urls
from truepage.model.copy import GONE, Copy
from truepage.model.routes import Address, Router
from truepage.origin.client import CHECK_HEADERS, OriginClient, Unreachable, age, page_headers, user_agent
from truepage.serving.origin_cache import storage
from truepage.serving.request import CrawlerRequest

_AT_ONCE = 16


class Negatives:
    def __init__(self, store: Store, client: OriginClient) -> None:
        self._store = store
        self._client = client
        self._rechecks = BackgroundTasks(_AT_ONCE)
        self._endings = BackgroundTasks(10 * _AT_ONCE)

    def recheck_if_due(self, request: CrawlerRequest, copy: Copy) -> None:
        if _is_due(copy, request.router, self._store.now()):
            recheck = partial(self._recheck, request.router, request.address, request.device)
            self._rechecks.start(request.address.id, recheck)

    def fetched(self, request: CrawlerRequest, status: int, asked_at: float) -> None:
        """A request was proxied although a negative copy is stored."""
        if 200 <= status < 400:
            end = partial(self._end, request.router, request.address, asked_at, "negative-fetch")
            self._endings.start(request.address.id, end)

    async def _recheck(self, router: Router, address: Address, device: Device) -> None:
        if not await self._store.write(partial(_claim, router=router, address=address, device=device)):
            return None
        url, asked_at, status = urls.parse(address.key), self._store.now(), 0
        assert url
        headers = page_headers(address.route) | CHECK_HEADERS | {"User-Agent": user_agent(device)}
        with contextlib.suppress(*Unreachable):
            async with await self._client.request(router.settings, url, headers=headers) as reply:
                status, asked_at = reply.status, asked_at - age(reply)
        if 200 <= status < 400:
            return await self._end(router, address, asked_at, "negative-recheck")
        if status in GONE:
            await self._store.write(lambda session: storage.still_gone(session, router, address, device, asked_at))
        return NEGATIVES.add("still-gone" if status in GONE else "error")

    async def _end(self, router: Router, address: Address, asked_at: float, source: str) -> None:
        await self._store.write(lambda session: storage.alive(session, router, address, asked_at, source))


def _is_due(copy: Copy, router: Router, now: float) -> bool:
    return now >= max(copy.check.not_before, copy.right_at + router.settings.negative_cache.fresh_for)


async def _claim(session: Session, router: Router, address: Address, device: Device) -> bool:
    """One process makes the check. If that fails, the claim is also the pause before the next try."""
    page, settings = await session.page(address), router.settings
    if not ((copy := page.copies.get(device)) and copy.kind == "negative" and _is_due(copy, router, session.now)):
        return False
    pause = min(settings.render.retry_after, settings.negative_cache.fresh_for)
    session.put(postponed(page, session.now + pause, devices=[device]))
    return True
