"""Starts a node's serving processes, keeps them running, and gathers what they count."""

import asyncio
import contextlib
import socket
import sys

import structlog

from truepage.errors import UserError
from truepage.metrics import failing_jobs, instruments
from truepage.node.ipc import Channel, NodeState, ProcessReport

log = structlog.get_logger()

_RESTART_PAUSE = 0.5
_EXIT_SECONDS = 20


class ServingProcesses:
    def __init__(self, count: int, state: NodeState) -> None:
        self._state = state
        self._running: dict[asyncio.subprocess.Process, Channel] = {}
        self._stopping = False
        self._started = [asyncio.get_running_loop().create_future() for _ in range(count)]
        self._supervisors = [asyncio.create_task(self._supervise(started)) for started in self._started]

    async def listening(self) -> None:
        for started in self._started:
            if error := await started:
                raise UserError(error)

    def send(self, state: NodeState) -> None:
        self._state = state
        for channel in self._running.values():
            channel.send(state)

    async def stop(self) -> None:
        self._stopping = True
        for end in (asyncio.subprocess.Process.terminate, asyncio.subprocess.Process.kill):
            for process in self._running:
                with contextlib.suppress(ProcessLookupError):
                    end(process)
            if self._supervisors:
                await asyncio.wait(self._supervisors, timeout=_EXIT_SECONDS)

    async def _supervise(self, started: asyncio.Future[str | None]) -> None:
        while not self._stopping:
            try:
                ending = await self._run(started)
            except Exception as error:
                log.exception("a serving process could not be run")
                ending = f"a serving process could not be run: {error}"
            if not started.done():
                started.set_result(ending)
                return
            if not self._stopping:
                await asyncio.sleep(_RESTART_PAUSE)
            if not self._stopping:
                log.error("restarting a serving process", cause=ending)

    async def _run(self, started: asyncio.Future[str | None]) -> str:
        ours, theirs = socket.socketpair()
        # Closing the channel ends the process, so a fault here leaves none behind.
        async with contextlib.AsyncExitStack() as stack:
            with theirs:
                channel = await Channel.over(ours)
                stack.push_async_callback(channel.close)
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "truepage.node.serving_process", str(theirs.fileno())),
                    stdin=asyncio.subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                )
            self._running[process] = channel
            stack.callback(self._running.pop, process)
            channel.send(self._state)
            if self._stopping:
                process.terminate()
            error = None
            async for report in channel.messages(ProcessReport):
                try:
                    instruments.absorb(report.samples)
                except Exception:  # The counts are not worth ending a serving process for.
                    log.exception("a serving process's counts were lost")
                failing_jobs.absorb(report.failing_jobs)
                error = report.error
                if not (error or started.done()):
                    started.set_result(None)
            status = await process.wait()
        return error or f"a serving process ended with status {status}"
