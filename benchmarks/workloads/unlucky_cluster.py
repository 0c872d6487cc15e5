"""Nodes on one PostgreSQL, and the faults that befall them."""

import asyncio
import contextlib
import json
import random
import signal
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import aiohttp
import psutil

from benchmarks.harness.failure import check
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server
from benchmarks.tools import service

_NODES = 2


class UnluckyCluster(contextlib.AsyncExitStack):
    def __init__(self, run: Run, settings: dict[str, Any], database: Server, chance: random.Random) -> None:
        super().__init__()
        self._run, self._settings, self._database, self._chance = run, settings, database, chance
        self.nodes: list[service.Service] = []
        self.faults: dict[str, Callable[[], Awaitable[None]]] = {
            "node killed": self._kill_node,
            "serving process killed": lambda: self._kill_child("serving_process"),
            "browser killed": lambda: self._kill_child("--remote-debugging-pipe"),
            "database killed": lambda: self._stop_database(signal.SIGKILL),
            "database frozen": lambda: self._stop_database(signal.SIGSTOP),
        }

    async def fill(self) -> None:
        while len(self.nodes) < _NODES:
            self.nodes.append(await self.enter_async_context(service.running(self._run, self._settings)))

    async def admin(self, path: str, body: object = None) -> Any:
        """Tries one node after another until one answers, as a webhook's sender would."""
        while True:
            for node in list(self.nodes):
                with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                    return json.loads(await node.admin("POST" if body else "GET", f"/prerender_admin/{path}", body))
            await asyncio.sleep(0.2)

    async def _kill_node(self) -> None:
        node = self.nodes.pop(self._chance.randrange(_NODES))
        processes = node.server.processes()
        node.server.send_signal(signal.SIGKILL)
        await self.fill()
        _, left = await asyncio.to_thread(psutil.wait_procs, processes, 10)
        left = [process for process in left if process.status() != psutil.STATUS_ZOMBIE]
        _signal(left, signal.SIGKILL)
        check(not left, f"these outlived a killed node: {left}")

    async def _kill_child(self, word: str) -> None:
        for child in self._chance.choice(self.nodes).server.processes()[0].children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if word in " ".join(child.cmdline()):
                    child.kill()

    async def _stop_database(self, number: int) -> None:
        """Its supervisor is held meanwhile, or it would recover at once."""
        self._database.send_signal(signal.SIGSTOP)
        processes = self._database.processes()
        try:
            _signal(processes[1:], number)
            await asyncio.sleep(self._chance.uniform(1, 7))
        finally:
            _signal(processes, signal.SIGCONT)
        await self.admin("overview")


def _signal(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
