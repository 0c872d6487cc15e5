"""Closes the connections whose clients have stalled, which granian would keep for as long as the client likes.

granian shows us no sockets, so they are found among the process's open files, and Linux says how each is doing.
"""

import asyncio
import contextlib
import socket
import struct
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import structlog

from truepage.serving.asgi import Message, Receive, Send

log = structlog.get_logger()

App = Callable[[Message, Receive, Send], Awaitable[None]]

_LOOK_EVERY, _LOOK_EVERY_IN_A_CROWD = 1.0, 0.25
_OPEN_FILES = Path("/proc/self/fd")
_FILES_AT_ONCE = 32
# A transfer has stalled when it moves less than this many bytes in this many seconds.
_PROGRESS, _PATIENCE = 30_000, 30.0
# An unread reply holds memory, so only so many are waited for that long.
_MOST_UNREAD, _UNREAD_GRACE = 50, 2.0
_CROWDED, _CROWDED_GRACE = 0.875, 0.5

# These are tcpi_bytes_acked, tcpi_bytes_received and tcpi_notsent_bytes of `struct tcp_info`.
_TCP_INFO = struct.Struct("=120xQQ8xI")
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class _Wait(NamedTuple):
    """Records what a client has yet to do, since when, and the count of bytes at that time."""

    to: Literal["read", "send", "ask"]
    since: float
    mark: int


class _Connection(NamedTuple):
    descriptor: int
    host: str
    port: int


class Connections:
    """Wraps a port's application, to tell a client that waits for us from one that we wait for."""

    def __init__(self, app: App, port: int, most: int) -> None:
        self._app = app
        self._port = port
        self._most = most
        self._answering: dict[int, Message] = {}
        self._receiving: dict[int, Message] = {}
        self._waits: dict[_Connection, _Wait] = {}

    async def answer(self, scope: Message, receive: Receive, send: Send) -> None:
        self._answering[key := id(scope)] = scope
        try:
            await self._app(scope, receive if scope["method"] == "GET" else self._watched(scope, receive), send)
        except asyncio.CancelledError:
            pass  # The process is ending, and granian would log a traceback for each request that is left.
        finally:
            del self._answering[key]

    def _watched(self, scope: Message, receive: Receive) -> Receive:
        more = True

        async def watched() -> Message:
            nonlocal more
            if more:
                self._receiving[id(scope)] = scope
            try:
                message = await receive()
            finally:
                self._receiving.pop(id(scope), None)
            more = message.get("more_body", False)
            return message

        return watched

    async def close_stalled(self) -> None:
        while sys.platform == "linux":
            count = await self._note_waits()
            crowded = count >= _CROWDED * self._most
            if stalled := self._stalled(count - self._most // 2 if crowded else 0):
                log.warning("closed stalled connections", port=self._port, closed=len(stalled), open=count)
            for connection in stalled:
                _close(connection, reset=self._waits.pop(connection).to == "read")
            await asyncio.sleep(_LOOK_EVERY_IN_A_CROWD if crowded else _LOOK_EVERY)

    async def _note_waits(self) -> int:
        """Notes what each connection waits for, and returns how many there are."""
        counts = {}
        for number, descriptor in enumerate(int(file.name) for file in _OPEN_FILES.iterdir()):
            if number % _FILES_AT_ONCE == 0:
                await asyncio.sleep(0)
            with contextlib.suppress(OSError), _borrowed(descriptor) as found:
                if found.family in (socket.AF_INET, socket.AF_INET6) and found.getsockname()[1] == self._port:
                    info = found.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
                    counts[_Connection(descriptor, *found.getpeername()[:2])] = _TCP_INFO.unpack(info)
        answering, receiving = _clients(self._answering), _clients(self._receiving)
        now, earlier, self._waits = time.monotonic(), self._waits, {}
        for connection, (sent, received, unsent) in counts.items():
            if unsent:
                wait, progress = _Wait("read", now, sent), _PROGRESS
            elif connection[1:] in receiving:
                wait, progress = _Wait("send", now, received), _PROGRESS
            elif connection[1:] not in answering:
                # Only a reply counts as progress, or a head that is sent byte by byte would pass for activity.
                wait, progress = _Wait("ask", now, sent), 1
            else:
                continue
            before = earlier.get(connection, wait)
            self._waits[connection] = before if before.to == wait.to and wait.mark - before.mark < progress else wait
        return len(counts)

    def _stalled(self, surplus: int) -> set[_Connection]:
        """`surplus` is how many should be closed to make room. granian itself ends an idle connection after 30 s."""
        now = time.monotonic()

        def waited(seconds: float, *to: str) -> list[_Connection]:
            found = (each for each, wait in self._waits.items() if wait.to in to and now - wait.since > seconds)
            return sorted(found, key=lambda each: self._waits[each].since)

        return {
            *waited(_PATIENCE, "read", "send"),
            *waited(_UNREAD_GRACE, "read")[:-_MOST_UNREAD],
            *waited(_CROWDED_GRACE, "read", "send", "ask")[:surplus],
        }


def _clients(requests: dict[int, Message]) -> set[tuple[str, int]]:
    return {(scope["client"][0], int(scope["client"][1])) for scope in requests.values()}


@contextlib.contextmanager
def _borrowed(descriptor: int) -> Iterator[socket.SocketType]:
    """Wraps the descriptor itself. Closing a duplicate that turned out to be SQLite's file would release its locks."""
    found = socket.SocketType(fileno=descriptor)
    try:
        yield found
    finally:
        found.detach()


def _close(connection: _Connection, *, reset: bool) -> None:
    """granian sees the connection end, and closes it. A reset also frees what the kernel has yet to send."""
    with contextlib.suppress(OSError), _borrowed(connection.descriptor) as found:
        if found.getpeername()[:2] == connection[1:]:
            if reset:
                found.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            found.shutdown(socket.SHUT_RDWR)
