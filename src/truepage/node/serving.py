"""Starts a node's serving processes, keeps them running, and gathers what they count."""

import asyncio
import contextlib
import socket
import sys

import structlog

from truepage.errors import UserError
from truepage.metrics import instruments
from truepage.node.link import Link, Orders, Report

log = structlog.get_logger()

_RESTART_PAUSE = 0.5
_EXIT_SECONDS = 20


class ServingProcesses:
    def __init__(self, count: int, orders: Orders) -> None:
        self._orders = orders
        self._running: dict[asyncio.subprocess.Process, Link] = {}
        self._stopping = False
        self._started = [asyncio.get_running_loop().create_future() for _ in range(count)]
        self._keepers = [asyncio.create_task(self._keep(started)) for started in self._started]

    async def listening(self) -> None:
        for started in self._started:
            if error := await started:
                raise UserError(error)

    def order(self, orders: Orders) -> None:
        self._orders = orders
        for link in self._running.values():
            link.send(orders)

    async def stop(self) -> None:
        self._stopping = True
        for end in (asyncio.subprocess.Process.terminate, asyncio.subprocess.Process.kill):
            for process in self._running:
                with contextlib.suppress(ProcessLookupError):
                    end(process)
            if self._keepers:
                await asyncio.wait(self._keepers, timeout=_EXIT_SECONDS)

    async def _keep(self, started: asyncio.Future[str | None]) -> None:
        while not self._stopping:
            ending = await self._run(started)
            if not started.done():
                started.set_result(ending)
                return
            if not self._stopping:
                await asyncio.sleep(_RESTART_PAUSE)
            if not self._stopping:
                log.error("restarting a serving process", cause=ending)

    async def _run(self, started: asyncio.Future[str | None]) -> str:
        ours, theirs = socket.socketpair()
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "truepage.node.serving_process", str(theirs.fileno())),
                stdin=asyncio.subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        link = self._running[process] = await Link.over(ours)
        link.send(self._orders)
        if self._stopping:
            process.terminate()
        error = None
        async for report in link.messages(Report):
            instruments.absorb(report.samples)
            error = report.error
            if not (error or started.done()):
                started.set_result(None)
        status = await process.wait()
        del self._running[process]
        await link.close()
        return error or f"a serving process ended with status {status}"
