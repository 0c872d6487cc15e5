"""The little of ASGI that the crawler port uses. A framework would cost more than a whole hit."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
HeaderList = list[tuple[bytes, bytes]]

NOT_FOR_SHARED_CACHES = (b"cache-control", b"private, no-cache")


async def reply(send: Send, status: int, headers: HeaderList, body: bytes = b"") -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def say(send: Send, status: int, text: str, *headers: tuple[bytes, bytes]) -> None:
    plain = [(b"content-type", b"text/plain; charset=utf-8"), NOT_FOR_SHARED_CACHES, *headers]
    await reply(send, status, plain, text.encode())


async def body(receive: Receive, most: int) -> bytes | None:
    """The whole request body; None if it is longer than `most`, or breaks off."""
    whole = bytearray()
    while (message := await receive())["type"] == "http.request":
        whole += message.get("body", b"")
        if len(whole) > most:
            break
        if not message.get("more_body"):
            return bytes(whole)
    return None
