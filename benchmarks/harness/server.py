"""A server as a tree of processes: started, charged for its CPU, and ended whole."""

import asyncio
import contextlib
import ctypes
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import Self

import aiohttp
import psutil

from benchmarks.harness.failure import Failed, check

_SECONDS_TO_START = 90
_SECONDS_TO_STOP = 20
_SECONDS_TO_FOLLOW = 2
_PR_SET_CHILD_SUBREAPER = 36


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Server:
    def __init__(self, name: str, command: Sequence[object], folder: Path, core: int | None, user: str | None) -> None:
        self.name = name
        self.strays: list[str] = []
        """Once it has stopped: the processes that it left running, which had to be killed."""
        self._log = folder / "log"
        prctl = ctypes.CDLL(None).prctl

        def before_exec() -> None:
            # Orphans stay in the tree, where their CPU is counted and they can be found and ended.
            prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            if core is not None:
                os.sched_setaffinity(0, {core})

        with self._log.open("w") as log:
            self._root = psutil.Popen(
                list(map(str, command)),
                cwd=folder,
                user=user,
                env=os.environ | {"TMPDIR": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=before_exec,
            )

    @classmethod
    @contextlib.asynccontextmanager
    async def running(
        cls,
        name: str,
        command: Sequence[object],
        folder: Path,
        ready: Callable[[], Awaitable[bool]],
        core: int | None = None,
        user: str | None = None,
    ) -> AsyncIterator[Self]:
        server = cls(name, command, folder, core, user)
        try:
            await server._wait_until(ready)
            yield server
        finally:
            server._stop()

    def processes(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.NoSuchProcess):
            return [self._root, *self._root.children(recursive=True)]
        return []

    def cpu_seconds(self) -> float:
        """User and system time so far. A process that has ended is in its parent's count of children."""
        self._check_alive()
        total = 0.0
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                times = process.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
        return total

    def anonymous_megabytes(self) -> float:
        """Resident memory less the pages of mapped files, which the kernel takes back whenever it needs them."""
        self._check_alive()
        kilobytes = 0
        for process in self.processes():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                kilobytes += int(found[1]) if found else 0
        return kilobytes * 1024 / 1e6

    def zombies(self) -> set[psutil.Process]:
        return {process for process in self.processes() if process.is_running() and not is_alive(process)}

    def send_signal(self, number: int) -> None:
        self._root.send_signal(number)

    def failure(self, what: str) -> Failed:
        return Failed(f"{self.name} {what}. Its log ends:\n{self._log.read_text(errors='replace')[-2000:]}")

    def _check_alive(self) -> None:
        if (status := self._root.poll()) is not None:
            raise self.failure(f"ended with status {status}")

    async def _wait_until(self, ready: Callable[[], Awaitable[bool]]) -> None:
        deadline = time.monotonic() + _SECONDS_TO_START
        while time.monotonic() < deadline:
            self._check_alive()
            with contextlib.suppress(aiohttp.ClientConnectionError):
                if await ready():
                    return
            await asyncio.sleep(0.1)
        raise self.failure(f"was not ready after {_SECONDS_TO_START} s")

    def _stop(self) -> None:
        """Blocks, so that a cancellation can't cut it short."""
        tree = self.processes()
        with contextlib.suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            self._root.terminate()
            self._root.wait(_SECONDS_TO_STOP)
        deadline = time.monotonic() + _SECONDS_TO_FOLLOW
        while any(map(is_alive, tree)) and time.monotonic() < deadline:
            time.sleep(0.02)
        self.strays = [str(process) for process in tree if is_alive(process)]
        # The group has those born since the tree was read; the tree has those that left the group.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._root.pid, signal.SIGKILL)
        for process in tree:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        deadline = time.monotonic() + _SECONDS_TO_STOP
        while any(map(is_alive, tree)):
            check(time.monotonic() < deadline, f"a process of {self.name} would not end")
            time.sleep(0.02)


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
