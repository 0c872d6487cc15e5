"""nginx with one worker, as a `proxy_cache` or as an API that costs next to nothing."""

import contextlib
import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import programs
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server, free_ports

_TEMPLATE = Path(__file__).with_suffix(".conf")


class Nginx(NamedTuple):
    server: Server
    port: int


def caching(run: Run, upstream_port: int, core: int) -> AbstractAsyncContextManager[Nginx]:
    location = f"""location / {{
        proxy_pass http://127.0.0.1:{upstream_port};
        proxy_cache pages;
        proxy_cache_valid 200 1d;
        # truepage tells shared caches to keep nothing.
        proxy_ignore_headers Cache-Control Vary;
    }}"""
    return _running(run, location, core)


def answering(run: Run, path_pattern: str, json: str, core: int) -> AbstractAsyncContextManager[Nginx]:
    """In `json`, `$1` is the pattern's first group."""
    return _running(run, f"location ~ {path_pattern} {{ default_type application/json; return 200 '{json}'; }}", core)


@contextlib.asynccontextmanager
async def _running(run: Run, location: str, core: int) -> AsyncIterator[Nginx]:
    folder, [port] = run.folder("nginx"), free_ports(1)
    # Started by root, the worker would become `nobody`, who can't enter the scratch folder.
    user = "user root;\n" if os.geteuid() == 0 else ""
    text = _TEMPLATE.read_text().replace("@PORT@", str(port)).replace("@LOCATION@", location)
    file = folder / "nginx.conf"
    file.write_text(user + text)

    async def ready() -> bool:
        async with run.http.get(f"http://127.0.0.1:{port}/readyz") as reply:
            return reply.status == 200

    command = [programs.find("nginx"), "-p", folder, "-c", file]
    async with Server.running(f"nginx {await programs.version('nginx', '-v')}", command, folder, ready, core) as server:
        yield Nginx(server, port)
