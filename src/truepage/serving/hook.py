"""Answers `/_truepage/hook/<secret>`, and queues the ids and slugs that the event holds."""

import asyncio
import hmac
from urllib.parse import unquote_to_bytes

from truepage.checking.hook import names, queue
from truepage.db.store import Store
from truepage.metrics.declared import HOOK_EVENTS
from truepage.model.routes import Router
from truepage.serving import asgi
from truepage.serving.refusals import Refusal, read_body
from truepage.serving.request_bodies import RequestBodies

RESERVED = b"_truepage"
_PREFIX = b"/_truepage/"
_MOST_BYTES = 10_000_000
_READ_INLINE = 20_000


def reserved_part(path: bytes) -> bytes | None:
    """Returns what follows `/_truepage/` in any form of request, so that no secret is ever taken for a page's URL."""
    _, found, rest = unquote_to_bytes(path).partition(_PREFIX)
    return rest if found else None


class HookEndpoint:
    def __init__(self, store: Store, bodies: RequestBodies) -> None:
        self._store = store
        self._bodies = bodies
        self._turn = asyncio.Lock()
        self._names: dict[str, None] = {}
        self._next_write: asyncio.Task[bool] | None = None

    async def answer(
        self, router: Router, path: bytes, receive: asgi.Receive, send: asgi.Send, ids: asgi.HeaderList
    ) -> None:
        """Any method and any content type will do, since senders differ in both."""
        secret = router.settings.change_probe.hook.secret
        if not secret:
            raise Refusal("no-hook")
        if not hmac.compare_digest(path.rstrip(b"/"), b"hook/" + secret.get_secret_value().encode()):
            raise Refusal("wrong-hook-secret")
        body = await read_body(self._bodies, receive, _MOST_BYTES, "10 MB")
        try:
            found = names.in_event(body) if len(body) < _READ_INLINE else await asyncio.to_thread(names.in_event, body)
        except (ValueError, RecursionError) as error:
            raise Refusal("bad-request", f"The body can't be read as JSON: {error}") from None
        # Events that arrive during one write all go into the next.
        self._names |= dict.fromkeys(found)
        self._next_write = self._next_write or asyncio.create_task(self._write())
        HOOK_EVENTS.add("accepted" if await asyncio.shield(self._next_write) else "overflow")
        await asgi.say(send, 202, "Accepted.\n", *ids)

    async def _write(self) -> bool:
        async with self._turn:
            batch, self._names, self._next_write = list(self._names), {}, None
            return await self._store.write(lambda session: queue.add(session, batch))
