"""Serving a stored 404, and finding out when the page is back."""

from functools import partial

from truepage.config.values import Device
from truepage.core import urls
from truepage.core.pages import Copy
from truepage.core.routes import Address, Router
from truepage.core.unrendered import GONE
from truepage.metrics.declared import NEGATIVES
from truepage.observe import replies
from truepage.origin import identity
from truepage.origin.client import OriginClient, Unreachable, age
from truepage.serve.errands import Errands
from truepage.serve.visit import Visit
from truepage.store.session import Session
from truepage.store.store import Store

_AT_ONCE = 16


class Negatives:
    def __init__(self, store: Store, client: OriginClient) -> None:
        self._store = store
        self._client = client
        self._rechecks = Errands(_AT_ONCE)
        self._endings = Errands(10 * _AT_ONCE)

    def answers(self, visit: Visit, copy: Copy) -> bool:
        settings, now = visit.router.settings.negative_cache, self._store.now()
        if settings.dry_run:
            NEGATIVES.add("would-serve")
            return False
        if now - copy.right_at > settings.fresh_for and now >= copy.check_after:
            self._rechecks.start(visit.address.id, partial(self._recheck, visit.router, visit.address, visit.device))
        return True

    def fetched(self, visit: Visit, status: int, asked_at: float) -> None:
        """A request was proxied although a negative copy is stored."""
        if _is_alive(status):
            self._endings.start(
                visit.address.id, partial(self._end, visit.router, visit.address, asked_at, "negative-fetch")
            )

    async def _recheck(self, router: Router, address: Address, device: Device) -> None:
        if not await self._store.write(partial(_claim, router=router, address=address, device=device)):
            return None
        url = urls.parse(address.key)
        assert url
        asked_at, status = self._store.now(), 0
        headers = identity.page_headers(address.route) | identity.CHECK_HEADERS
        headers["User-Agent"] = identity.user_agent(device)
        try:
            async with await self._client.request(router.settings, url, headers=headers) as reply:
                status, asked_at = reply.status, asked_at - age(reply)
        except Unreachable:
            pass
        if _is_alive(status):
            return await self._end(router, address, asked_at, "negative-recheck")
        if status in GONE:
            await self._store.write(lambda session: replies.still_gone(session, router, address, device, asked_at))
        return NEGATIVES.add("still-gone" if status in GONE else "error")

    async def _end(self, router: Router, address: Address, asked_at: float, detector: str) -> None:
        if judged := await self._store.write(
            lambda session: replies.alive(session, router, address, asked_at, detector)
        ):
            judged.publish()
            NEGATIVES.add("alive")


def _is_alive(status: int) -> bool:
    return 200 <= status < 400


async def _claim(session: Session, router: Router, address: Address, device: Device) -> bool:
    """One process re-checks. If that fails, the claim is also the pause before the next try."""
    page, settings = await session.page(address), router.settings
    copy, fresh_for = page.copies.get(device), settings.negative_cache.fresh_for
    if not copy or copy.kind != "negative" or session.now < max(copy.check_after, copy.right_at + fresh_for):
        return False
    session.put(page.with_copy(device, copy.but(check_after=session.now + min(settings.render.retry_after, fresh_for))))
    return True
