"""nginx with one worker, as a `proxy_cache` in front of another port."""

import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import programs
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server, free_ports

_TEMPLATE = Path(__file__).with_suffix(".conf")


class Nginx(NamedTuple):
    server: Server
    port: int


@contextlib.asynccontextmanager
async def running(run: Run, upstream_port: int, core: int) -> AsyncIterator[Nginx]:
    folder, [port] = run.folder("nginx"), free_ports(1)
    # Started by root, the worker would become `nobody`, who can't enter the scratch folder.
    user = "user root;\n" if os.geteuid() == 0 else ""
    text = _TEMPLATE.read_text().replace("@PORT@", str(port)).replace("@UPSTREAM_PORT@", str(upstream_port))
    file = folder / "nginx.conf"
    file.write_text(user + text)

    async def ready() -> bool:
        async with run.http.get(f"http://127.0.0.1:{port}/readyz") as reply:
            return reply.status == 200

    command = [programs.find("nginx"), "-p", folder, "-c", file]
    async with Server.running(f"nginx {await programs.version('nginx', '-v')}", command, folder, ready, core) as server:
        yield Nginx(server, port)
