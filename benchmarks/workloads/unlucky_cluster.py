"""Nodes on one PostgreSQL, and the faults that befall them."""

import asyncio
import contextlib
import json
import random
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, Self

import aiohttp
import psutil

from benchmarks.harness.failure import check
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server, is_alive
from benchmarks.tools import service

_NODES = 2
_SERVING, _BROWSER = "serving_process", "--remote-debugging-pipe"
_SECONDS_TO_REPLACE = 60
_PAUSE = 0.05

Strike = Callable[[], Awaitable[None]]


class UnluckyCluster:
    """Each kind of kill first waits until it has a victim, and then for `moment`."""

    def __init__(self, run: Run, settings: dict[str, Any], database: Server, chance: random.Random) -> None:
        self._run, self._settings, self._database, self._chance = run, settings, database, chance
        self._running: dict[service.Service, contextlib.AsyncExitStack] = {}
        self._replacing: asyncio.Task[None] | None = None
        self.kills: dict[str, Callable[[Strike], Awaitable[None]]] = {
            "node": self._kill_node,
            "serving process": lambda moment: self._kill_child(_SERVING, moment),
            "browser": lambda moment: self._kill_child(_BROWSER, moment),
            "database": lambda moment: self._stop_database(signal.SIGKILL, 0, moment),
        }

    @property
    def nodes(self) -> list[service.Service]:
        return list(self._running)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        try:
            await self._fill()
            yield self
        finally:
            if self._replacing:
                self._replacing.cancel()
                await asyncio.wait([self._replacing])
            for stack in self._running.values():
                await stack.aclose()

    async def whole(self) -> None:
        """Waits for the node that replaces a killed one."""
        if self._replacing:
            await self._replacing

    async def serving(self) -> None:
        """Waits until every killed process has been replaced."""
        await self.whole()
        deadline = time.monotonic() + _SECONDS_TO_REPLACE
        for node in self.nodes:
            while not await self._listens(node):
                if time.monotonic() > deadline:
                    raise node.server.failure("did not replace its serving process")
                await asyncio.sleep(_PAUSE)

    async def _listens(self, node: service.Service) -> bool:
        with contextlib.suppress(aiohttp.ClientError):
            async with self._run.http.get(f"http://127.0.0.1:{node.port}/readyz"):
                return True
        return False

    async def admin(self, path: str, body: object = None) -> Any:
        """Tries one node after another until one answers, as a webhook's sender would."""
        while True:
            for node in self.nodes:
                with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                    return json.loads(await node.admin("POST" if body else "GET", f"/prerender_admin/{path}", body))
            await asyncio.sleep(0.1)

    async def freeze_database(self, moment: Strike) -> None:
        await self._stop_database(signal.SIGSTOP, self._chance.uniform(1, 7), moment)

    async def _fill(self) -> None:
        while len(self._running) < _NODES:
            stack = contextlib.AsyncExitStack()
            self._running[await stack.enter_async_context(service.running(self._run, self._settings))] = stack

    async def _kill_node(self, moment: Strike) -> None:
        await self.whole()
        await moment()
        node = self._chance.choice(self.nodes)
        processes = node.server.processes()
        node.server.send_signal(signal.SIGKILL)
        # The other node takes further kills meanwhile.
        self._replacing = asyncio.create_task(self._replace(processes, self._running.pop(node)))

    async def _replace(self, processes: list[psutil.Process], stack: contextlib.AsyncExitStack) -> None:
        async with stack:
            await self._fill()
            for _ in range(round(10 / _PAUSE)):
                if not (left := [process for process in processes if is_alive(process)]):
                    break
                await asyncio.sleep(_PAUSE)
            _signal(left, signal.SIGKILL)
        check(not left, f"these outlived a killed node: {left}")

    async def _kill_child(self, word: str, moment: Strike) -> None:
        while True:
            await moment()
            for node in self._chance.sample(self.nodes, len(self.nodes)):
                for child in node.server.processes()[0].children():
                    with contextlib.suppress(psutil.NoSuchProcess):
                        if word in " ".join(child.cmdline()):
                            return child.kill()

    async def _stop_database(self, number: int, seconds: float, moment: Strike) -> None:
        """Its supervisor is held meanwhile, so that it starts no process that would be missed."""
        # A node can't start without its store.
        await self.whole()
        await moment()
        self._database.send_signal(signal.SIGSTOP)
        processes = self._database.processes()
        try:
            _signal(processes[1:], number)
            await asyncio.sleep(seconds)
        finally:
            _signal(processes, signal.SIGCONT)
        await self.admin("overview")


def _signal(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
