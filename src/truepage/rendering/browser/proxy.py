"""Runs a tab's only way out: a SOCKS5 proxy that resolves each name itself and connects to the address it checked.

It relays bytes unread, so the browser still does TLS and checks certificates.
"""

import asyncio
import os
import socket
from contextlib import suppress
from typing import NamedTuple

from aiohappyeyeballs import start_connection

from truepage.config.values import HostPort
from truepage.origin.guard import NetworkGuard

_NO_AUTHENTICATION = b"\x05\x00"
_CONNECT_BY_NAME = b"\x05\x01\x00\x03"
_GRANTED = b"\x05\x00\x00\x01" + bytes(6)
_DENIED = b"\x05\x01\x00\x01" + bytes(6)
_CONNECT_LIMIT = 15
_CHUNK = 256 * 1024


class ConnectFailure(NamedTuple):
    why: str
    is_private: bool = False


class SocksProxy:
    _server: asyncio.Server

    def __init__(self, guard: NetworkGuard) -> None:
        self._guard = guard
        self._tunnels: dict[asyncio.StreamWriter, asyncio.Task[None]] = {}
        self._asked: dict[asyncio.StreamWriter, HostPort] = {}
        self.failures: dict[HostPort, ConnectFailure] = {}
        """Why connections failed, since the browser reports them all alike."""

    async def start(self) -> str:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return f"socks5://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def cut(self, only: HostPort | None = None) -> None:
        """Ends the connections to one endpoint, or to all."""
        tunnels = [task for browser, task in self._tunnels.items() if only in (None, self._asked.get(browser))]
        for tunnel in tunnels:
            tunnel.cancel()
        await asyncio.gather(*tunnels, return_exceptions=True)

    async def close(self) -> None:
        if hasattr(self, "_server"):
            self._server.close()
        await self.cut()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._tunnels[writer] = asyncio.create_task(self._tunnel(reader, writer))
        self._tunnels[writer].add_done_callback(lambda _: self._forget(writer))

    def _forget(self, writer: asyncio.StreamWriter) -> None:
        del self._tunnels[writer]
        self._asked.pop(writer, None)
        writer.close()

    async def _tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # uvloop reports a write to a closed transport as a RuntimeError.
        with suppress(OSError, EOFError, ValueError, RuntimeError):
            asked = self._asked[writer] = await _handshake(reader, writer)
            connected = await self._connect(asked)
            if isinstance(connected, ConnectFailure):
                self.failures[asked] = connected
                writer.write(_DENIED)
                return
            far_reader, far_writer = await asyncio.open_connection(sock=connected)
            upload = asyncio.create_task(_relay(reader, far_writer))
            try:
                writer.write(_GRANTED)
                await _relay(far_reader, writer)
            finally:
                upload.cancel()
                far_writer.close()

    async def _connect(self, asked: HostPort) -> socket.socket | ConnectFailure:
        host, port = self._guard.destination(asked)
        if host.endswith(".localhost"):  # Browsers do the same, whatever the resolver says.
            host = "localhost"
        try:
            async with asyncio.timeout(_CONNECT_LIMIT):
                found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
                admitted = [info for info in found if self._guard.admits(asked, str(info[4][0]))]
                if not admitted:
                    return ConnectFailure("a private address, which is not in render.allowPrivate", is_private=True)
                return await start_connection(admitted, happy_eyeballs_delay=0.25)
        except (socket.gaierror, UnicodeError):
            return ConnectFailure(f"the name {host} did not resolve")
        except OSError as error:
            why = os.strerror(error.errno).lower() if error.errno else "no answer"
            return ConnectFailure(f"could not connect to {HostPort(host, port)} ({why})")


async def _handshake(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> HostPort:
    _, methods = await reader.readexactly(2)
    await reader.readexactly(methods)
    writer.write(_NO_AUTHENTICATION)
    head = await reader.readexactly(5)
    if head[:4] != _CONNECT_BY_NAME:  # Chromium sends even an address as a name.
        raise ValueError("not a request that Chromium makes")
    rest = await reader.readexactly(head[4] + 2)
    return HostPort(rest[:-2].decode("ascii").strip("[]"), int.from_bytes(rest[-2:]))


async def _relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError, RuntimeError):
        while data := await reader.read(_CHUNK):
            writer.write(data)
            await writer.drain()
    writer.close()
