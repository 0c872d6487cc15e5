"""The npm package `prerender`, on the browser that truepage uses."""

import contextlib
import json
from collections.abc import AsyncIterator
from typing import NamedTuple

from benchmarks.harness import programs
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server, free_ports
from benchmarks.tools import npm

NEEDS = (*npm.NEEDS, programs.BROWSER)

_TUNED = {"waitAfterLastRequest": 200, "pageDoneCheckInterval": 50}
"""Both are 500 ms by default."""


class Cached(NamedTuple):
    url: str
    html: str
    seconds_left: float


class Cache(NamedTuple):
    """The plugin `prerender-memory-cache`, and what it holds at the start."""

    seconds: float
    entries: list[Cached]


class Prerender(NamedTuple):
    server: Server
    port: int


@contextlib.asynccontextmanager
async def running(run: Run, *, tuned: bool = False, cache: Cache | None = None) -> AsyncIterator[Prerender]:
    script, (port, debugging_port) = await npm.installed(run) / "prerender-server.cjs", free_ports(2)

    async def ready() -> bool:
        # It answers 503 until it has a browser, and then objects to the missing URL.
        async with run.http.get(f"http://127.0.0.1:{port}/") as reply:
            return reply.status != 503

    name, options = f"prerender {npm.version('prerender')}{', tuned' if tuned else ''}", _TUNED if tuned else {}
    command = [
        programs.find("node"),
        script,
        programs.find(programs.BROWSER),
        port,
        debugging_port,
        json.dumps(options),
    ]
    folder = run.folder("node")
    if cache:
        (folder / "cache.json").write_text(json.dumps(cache._asdict()))
        name, command = f"{name} with a cache", [*command, "cache.json"]
    async with Server.running(name, command, folder, ready) as server:
        yield Prerender(server, port)
