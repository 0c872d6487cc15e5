"""Runs the browser's processes with a temporary profile. Neither outlives truepage."""

import asyncio
import os
import shutil
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import cast

import psutil

from truepage.rendering.browser import command, trust
from truepage.rendering.browser.devtools import DevToolsConnection

# Chromium wants its pipe on descriptors 3 and 4, and exits when that closes. The shell then removes the profile,
# so nothing stays even if we are killed.
_SUPERVISOR = 'trap "" PIPE; "$@" 3<&0 4>&1 </dev/null >&2; rm -rf "$0" || { sleep 1; rm -rf "$0"; }'
_OUTPUT_KEPT = 8192
_RELIST_AFTER = 0.5


class Process(asyncio.SubprocessProtocol):
    _transport: asyncio.SubprocessTransport
    _pipe: asyncio.WriteTransport

    def __init__(self) -> None:
        self.connection = DevToolsConnection(self._write)
        self.output = b""
        self._profile = tempfile.mkdtemp(prefix="truepage-")
        self._exited = asyncio.Event()
        self._killed = False
        self._children: list[psutil.Process] = []
        self._relist_at = 0.0
        self.oversized: set[psutil.Process] = set()
        """The page processes that were ended for their size."""

    @classmethod
    async def spawn(cls, program: str, ca: str | None) -> "Process":
        process = cls()
        profile = process._profile
        try:
            home = {"HOME": profile} if await asyncio.to_thread(trust.install, ca, Path(profile)) else {}
            await asyncio.get_running_loop().subprocess_exec(
                lambda: process,
                *("/bin/sh", "-c", _SUPERVISOR, profile, program, *command.arguments(profile)),
                env=command.environment(profile) | home,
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
        """Returns the resident bytes of the largest process. It blocks for some milliseconds."""
        sizes = [0]
        for child in self._descendants():
            with suppress(psutil.Error):
                if child not in self.oversized:
                    sizes.append(child.memory_info().rss)
        return max(sizes)

    def end_pages_above(self, limit: int) -> None:
        """Kills each page process with more resident bytes than that. No two tabs share one. It blocks."""
        for child in self._descendants():
            with suppress(psutil.Error):
                if child.memory_info().rss > limit and "--type=renderer" in " ".join(child.cmdline()):
                    self.oversized.add(child)
                    child.kill()

    def _descendants(self) -> list[psutil.Process]:
        # Listing reads every process of the machine, which costs far more than measuring ours.
        if time.monotonic() >= self._relist_at:
            self._relist_at = time.monotonic() + _RELIST_AFTER
            with suppress(psutil.Error):
                self._children = psutil.Process(self.pid).children(recursive=True)
        return self._children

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
