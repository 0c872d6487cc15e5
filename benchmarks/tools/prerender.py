"""The npm package `prerender`, on the browser that truepage uses."""

import contextlib
from collections.abc import AsyncIterator
from typing import NamedTuple

from benchmarks.harness import programs
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server, free_ports
from benchmarks.tools import npm

NEEDS = (*npm.NEEDS, programs.BROWSER)


class Prerender(NamedTuple):
    server: Server
    port: int


@contextlib.asynccontextmanager
async def running(run: Run) -> AsyncIterator[Prerender]:
    script, (port, debugging_port) = await npm.installed(run) / "prerender-server.cjs", free_ports(2)

    async def ready() -> bool:
        # It answers 503 until it has a browser, and then objects to the missing URL.
        async with run.http.get(f"http://127.0.0.1:{port}/") as reply:
            return reply.status != 503

    command = [programs.find("node"), script, programs.find(programs.BROWSER), port, debugging_port]
    async with Server.running(f"prerender {npm.version('prerender')}", command, run.folder("node"), ready) as server:
        yield Prerender(server, port)
