"""Provides the little of ASGI that the crawler port uses. A framework would cost more than a whole hit."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, MutableMapping
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
HeaderList = list[tuple[bytes, bytes]]
Upload = asyncio.Queue[Message]

NOT_FOR_SHARED_CACHES = (b"cache-control", b"private, no-cache")
PIECE = 64 * 1024
"""The most bytes of a streamed reply that are sent at once. The server queues several for a slow reader."""


async def reply(send: Send, status: int, headers: HeaderList, body: bytes = b"") -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def say(send: Send, status: int, text: str, *headers: tuple[bytes, bytes]) -> None:
    plain = [(b"content-type", b"text/plain; charset=utf-8"), NOT_FOR_SHARED_CACHES, *headers]
    await reply(send, status, plain, text.encode())


async def until_client_leaves(receive: Receive, work: Coroutine[Any, Any, None], upload: Upload | None = None) -> None:
    """Cancels the work when nobody is left to answer. The request's body, if it is wanted, goes to `upload`."""

    async def leaves() -> None:
        while (message := await receive())["type"] != "http.disconnect":
            if upload:
                await upload.put(message)
        working.cancel()

    working, leaving = asyncio.create_task(work), asyncio.create_task(leaves())
    try:
        await asyncio.wait([working])
    finally:
        leaving.cancel()
        working.cancel()
    if not working.cancelled():
        working.result()
