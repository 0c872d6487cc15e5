"""Sends each host's waiting URLs to the IndexNow endpoint."""

import asyncio
import contextlib
from functools import partial
from urllib.parse import quote

import aiohttp
import msgspec
import structlog

from truepage.announcements import outbox
from truepage.announcements.outbox import SendFailure
from truepage.config.settings import Settings
from truepage.db.database import StoreUnavailable
from truepage.db.store import Store
from truepage.metrics.declared import ANNOUNCED_URLS, ANNOUNCEMENTS
from truepage.model import urls
from truepage.model.routes import CurrentRouter
from truepage.origin.client import OriginClient, Unreachable, in_words, retry_after

log = structlog.get_logger()

_TIMEOUT = aiohttp.ClientTimeout(total=outbox.LEASE - 10)
_HEADERS = {"Content-Type": "application/json; charset=utf-8", "User-Agent": "truepage"}
_SAFE_BY_RFC_3986 = "%/:?#@!$&'()*+,;="
_DROP_EVERY, _AT_EXIT = 3600, 1
_SENT_AGAIN = "The pages are announced again later."
_REFUSALS = {
    403: ("the key is not valid", "Have the site serve the key as /<key>.txt. truepage doctor checks that."),
    422: ("the URLs or the key don't belong to that host", "Check `sites` and indexNow.key with truepage doctor."),
    429: ("too many requests", f"{_SENT_AGAIN} If this lasts, lengthen indexNow.interval."),
}


class Announcer:
    def __init__(self, store: Store, router: CurrentRouter, client: OriginClient) -> None:
        self._store = store
        self._router = router
        self._client = client
        self._dropped_at = 0.0

    async def send_due(self) -> None:
        if self._store.now() - self._dropped_at > _DROP_EVERY:
            await self._drop_old()
        settings = self._router().settings
        for host in outbox.hosts(settings) if settings.index_now.key else ():
            if await self._store.read(partial(outbox.is_due, settings=settings.index_now, host=host)):
                await self._announce(settings, host)

    async def _drop_old(self) -> None:
        dropped = 0
        while batch := await self._store.write(outbox.drop_old):
            dropped += batch
        if dropped:
            ANNOUNCED_URLS.add("dropped", amount=dropped)
            log.warning("pages that could not be announced for a week are dropped", urls=dropped)
        self._dropped_at = self._store.now()

    async def _announce(self, settings: Settings, host: str) -> None:
        if not (entries := await self._store.write(partial(outbox.take, settings=settings.index_now, host=host))):
            return
        finish = partial(outbox.finish, settings=settings.index_now, host=host)
        try:
            failure = await self._post(settings, host, [entry.key for entry in entries])
        except asyncio.CancelledError:
            # The node is stopping, and the next one need not wait for the lease to run out.
            with contextlib.suppress(StoreUnavailable, TimeoutError):
                await asyncio.wait_for(self._store.write(partial(finish, entries=[], failure=None)), _AT_EXIT)
            raise
        await self._store.write(partial(finish, entries=entries, failure=failure))
        if failure:
            log.warning("pages not announced", urls=len(entries), error=failure.problem, fix=failure.fix)
        else:
            ANNOUNCED_URLS.add("accepted", amount=len(entries))
            log.info("pages announced", host=host, urls=len(entries))

    async def _post(self, settings: Settings, host: str, keys: list[str]) -> SendFailure | None:
        key, endpoint = settings.index_now.key, urls.parse(settings.index_now.endpoint)
        assert key and endpoint
        listed = [_escaped(one) for one in keys]
        body = msgspec.json.encode({"host": host, "key": key.get_secret_value(), "urlList": listed})
        try:
            async with await self._client.request(
                settings, endpoint, method="POST", headers=_HEADERS, body=body, secrets=False, timeout=_TIMEOUT
            ) as reply:
                status, wait = reply.status, retry_after(reply.headers.get("Retry-After"))
        except Unreachable as error:
            ANNOUNCEMENTS.add("unreachable")
            problem = f"IndexNow could not be told about {host}: {in_words(error)}."
            return SendFailure(problem, f"Check that the nodes can reach indexNow.endpoint. {_SENT_AGAIN}")
        ANNOUNCEMENTS.add(str(status))
        if status in (200, 202):
            return None
        why, fix = _REFUSALS.get(status, ("", f"Check indexNow.endpoint. {_SENT_AGAIN}"))
        return SendFailure(f"IndexNow answered {status} for {host}{why and f': {why}'}.", fix, wait or 0)


def _escaped(key: str) -> str:
    """A browser leaves characters such as `|` in a URL, which the protocol doesn't allow."""
    path_at = key.index("/", len("https://"))
    return key[:path_at] + quote(key[path_at:], _SAFE_BY_RFC_3986)
