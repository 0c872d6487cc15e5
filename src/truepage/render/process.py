"""The browser's processes and its profile, neither of which outlives us."""

import asyncio
import os
import shutil
import signal
import tempfile
from contextlib import suppress
from typing import cast

import psutil

from truepage.render import command
from truepage.render.devtools import Connection

# Chromium wants its pipe on descriptors 3 and 4, and exits when that closes. The shell then removes the profile,
# so nothing stays even if we are killed.
_SUPERVISOR = 'trap "" PIPE; "$@" 3<&0 4>&1 </dev/null >&2; rm -rf "$0" || { sleep 1; rm -rf "$0"; }'
_OUTPUT_KEPT = 8192


class Process(asyncio.SubprocessProtocol):
    _transport: asyncio.SubprocessTransport
    _pipe: asyncio.WriteTransport

    def __init__(self) -> None:
        self.connection = Connection(self._write)
        self.output = b""
        self._profile = tempfile.mkdtemp(prefix="truepage-")
        self._exited = asyncio.Event()
        self._killed = False

    @classmethod
    async def spawn(cls, program: str) -> "Process":
        process = cls()
        profile = process._profile
        try:
            await asyncio.get_running_loop().subprocess_exec(
                lambda: process,
                *("/bin/sh", "-c", _SUPERVISOR, profile, program, *command.arguments(profile)),
                env=command.environment(profile),
                start_new_session=True,
            )
        except BaseException:
            shutil.rmtree(profile, ignore_errors=True)
            raise
        return process

    @property
    def pid(self) -> int:
        return self._transport.get_pid()

    def memory(self) -> int:
        """The resident bytes of the largest process. Blocks for some milliseconds."""
        sizes = [0]
        with suppress(psutil.Error):
            for child in psutil.Process(self.pid).children(recursive=True):
                with suppress(psutil.Error):
                    sizes.append(child.memory_info().rss)
        return max(sizes)

    def kill(self) -> None:
        if not self._killed:
            self._killed = True
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        self.connection.end()

    async def close(self) -> None:
        self.kill()
        await self._exited.wait()
        self._transport.close()
        await asyncio.to_thread(self._clean_up, self.pid)

    def _clean_up(self, group: int) -> None:
        # As process 1 of a container we inherit the orphans, and nobody else would reap them.
        with suppress(ChildProcessError):
            while True:
                os.waitpid(-group, 0)
        for _ in range(3):  # A dying process may still add a file.
            shutil.rmtree(self._profile, ignore_errors=True)

    def _write(self, data: bytes) -> None:
        if not self._pipe.is_closing():
            self._pipe.write(data)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._pipe = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self.connection.feed(data)
        elif len(self.output) < _OUTPUT_KEPT:
            self.output += data

    def process_exited(self) -> None:
        self._exited.set()
        self.kill()
