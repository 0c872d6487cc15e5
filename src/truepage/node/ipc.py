"""Carries messages between a node and each of its serving processes. A process ends when its node is gone."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from typing import Any, Self, TypeVar

import msgspec

from truepage.metrics.instruments import Sample

M = TypeVar("M")


class NodeState(msgspec.Struct):
    """A message from the node. The settings travel this way so that no secret is on a command line."""

    document: dict[str, Any]
    ready: bool
    writes_are_refused: bool


class ProcessReport(msgspec.Struct):
    """A message to the node. The first one says that the process is listening."""

    samples: list[Sample] = []
    failing_jobs: dict[str, str] = {}
    error: str | None = None


class Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def over(cls, end: socket.socket) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=end, limit=1 << 26))

    def send(self, message: NodeState | ProcessReport) -> None:
        if not self._writer.is_closing():
            self._writer.write(msgspec.json.encode(message) + b"\n")

    async def messages(self, kind: type[M]) -> AsyncIterator[M]:
        with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
            while True:
                yield msgspec.json.decode(await self._reader.readuntil(), type=kind)

    async def close(self) -> None:
        self._writer.close()
        with contextlib.suppress(ConnectionError):
            await self._writer.wait_closed()
