"""Reads a request's whole body, in bounded time and memory."""

import asyncio

from truepage.serving.asgi import Receive

_SECONDS = 20
_MOST_HELD = 50_000_000


class BodyTooLarge(Exception):
    pass


class BodyUnfinished(Exception):
    pass


class RequestBodies:
    """When the unfinished bodies of a port hold too much between them, the oldest are given up."""

    def __init__(self) -> None:
        self._unfinished: dict[asyncio.Timeout, bytearray] = {}
        self._held = 0

    async def read(self, receive: Receive, most: int) -> bytes:
        deadline, body = asyncio.timeout(_SECONDS), bytearray()
        self._unfinished[deadline] = body
        try:
            async with deadline:
                while (message := await receive())["type"] == "http.request" and deadline in self._unfinished:
                    body += (part := message.get("body", b""))
                    self._held += len(part)
                    if len(body) > most:
                        raise BodyTooLarge
                    if not message.get("more_body"):
                        return bytes(body)
                    self._make_room()
        except TimeoutError:
            pass
        finally:
            given_up = deadline not in self._unfinished
            self._forget(deadline)
        if given_up:
            raise BodyUnfinished("too many bodies are arriving at once, and this was the oldest")
        raise BodyUnfinished(f"the whole body did not arrive within {_SECONDS} s")

    def _make_room(self) -> None:
        while self._held > _MOST_HELD:
            oldest = next(iter(self._unfinished))
            self._forget(oldest)
            if not oldest.expired():
                oldest.reschedule(0)

    def _forget(self, deadline: asyncio.Timeout) -> None:
        self._held -= len(self._unfinished.pop(deadline, b""))
