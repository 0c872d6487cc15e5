"""A throwaway PostgreSQL server on loopback, with its default settings."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

import asyncpg

from benchmarks.harness import programs
from benchmarks.harness.server import Server, free_ports

NEEDS = ("postgres",)


class Postgres(NamedTuple):
    server: Server
    url: str


@contextlib.asynccontextmanager
async def running(core: int) -> AsyncIterator[Postgres]:
    postgres, [port] = Path(programs.find("postgres")).resolve(), free_ports(1)
    url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
    # It refuses to run as root, and `nobody` can't enter the run's scratch folder.
    user = "nobody" if os.geteuid() == 0 else None

    async def ready() -> bool:
        with contextlib.suppress(OSError, asyncpg.CannotConnectNowError):
            await (await asyncpg.connect(url)).close()
            return True
        return False

    with tempfile.TemporaryDirectory(prefix="truepage-bench-") as temporary:
        folder = Path(temporary)
        if user:
            shutil.chown(folder, user)
        options = ("-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        await programs.output(postgres.with_name("initdb"), "-D", "data", *options, cwd=folder, user=user)
        command = [postgres, "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", ""]
        name = f"PostgreSQL {await programs.version('postgres')}"
        async with Server.running(name, command, folder, ready, core, user) as server:
            yield Postgres(server, url)
