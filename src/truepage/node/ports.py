"""Listens on a port with granian, inside an event loop that does other work too."""

import asyncio
import contextlib
import errno
import socket
from collections.abc import AsyncIterator
from typing import Any

import psutil
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings
from granian.log import LogLevels
from granian.server.embed import Server

from truepage.background import SERVING, keep_running
from truepage.config.values import HostPort
from truepage.errors import UserError
from truepage.node.connections import Connections
from truepage.serving.limits import limits

_BACKLOG = 4096
_FINISH_SECONDS = 15
# A connection can hold this much of an unfinished head, and as much of an unread reply.
_BUFFER_BYTES = 128 * 1024
_LOGGING = {"loggers": {"_granian": {"propagate": True}}, "handlers": {}}


def check_free(endpoint: HostPort, setting: str) -> None:
    """Fails if the port is taken. granian binds with SO_REUSEPORT, and would silently share it with another node."""
    try:
        family, address = _resolve(endpoint)
        socket.create_server((address, endpoint.port), family=family).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0].lower()
        if error.errno == errno.EADDRINUSE:
            cause = "the port is taken by another program"
        raise UserError(f"cannot listen on {endpoint}: {cause}; set `{setting}` to another address") from None


def _resolve(endpoint: HostPort) -> tuple[socket.AddressFamily, str]:
    family, *_, address = min(socket.getaddrinfo(endpoint.host, endpoint.port, type=socket.SOCK_STREAM))
    return family, str(address[0])


@contextlib.asynccontextmanager
async def listening(app: Any, endpoint: HostPort, most: int | None = None) -> AsyncIterator[None]:
    """Listens inside the block. On leaving, it stops accepting and lets the replies under way finish.

    It holds `most` connections at a time, by default as many as the admin port may.
    """
    most = most or limits().admin_connections
    connections = Connections(app, endpoint.port, most)
    server = Server(
        connections.answer,
        address=_resolve(endpoint)[1],
        port=endpoint.port,
        interface=Interfaces.ASGINL,
        http=HTTPModes.http1,
        websockets=False,
        backlog=_BACKLOG,
        backpressure=most,
        http1_settings=HTTP1Settings(max_buffer_size=_BUFFER_BYTES),
        log_level=LogLevels.error,
        log_dictconfig=_LOGGING,
    )
    serving = asyncio.create_task(server.serve())
    closing = asyncio.create_task(keep_running(SERVING, connections.close_stalled))
    try:
        while psutil.CONN_LISTEN not in _states(endpoint):
            if serving.done():
                raise UserError(f"cannot listen on {endpoint}: {serving.exception()}")
            await asyncio.sleep(0.01)
        yield
    finally:
        closing.cancel()
        server.stop()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FINISH_SECONDS):
                await asyncio.wait([serving])
                # The embedded server returns at once, while its threads are still writing.
                while psutil.CONN_ESTABLISHED in _states(endpoint):
                    await asyncio.sleep(0.02)


def _states(endpoint: HostPort) -> set[str]:
    return {found.status for found in psutil.Process().net_connections("tcp") if found.laddr[1:2] == (endpoint.port,)}
