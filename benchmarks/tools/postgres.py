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

# It refuses to run as root, and `nobody` can't enter the run's scratch folder.
_USER = "nobody" if os.geteuid() == 0 else None
_BULK_LOAD = (
    *("--wal_level=minimal", "--max_wal_senders=0", "--fsync=off", "--autovacuum=off", "--jit=off"),
    *("--maintenance_work_mem=1GB", "--work_mem=256MB", "--max_parallel_maintenance_workers=0"),
)


class Postgres(NamedTuple):
    server: Server
    url: str


class Cluster(NamedTuple):
    """A server's files, which outlast it."""

    folder: Path
    port: int

    @property
    def url(self) -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def loading(self) -> contextlib.AbstractAsyncContextManager[Postgres]:
        """Runs it on every core with settings for a bulk load, under which nothing is measured."""
        return self.running(None, *_BULK_LOAD)

    @contextlib.asynccontextmanager
    async def running(self, core: int | None, *options: str) -> AsyncIterator[Postgres]:
        command = [_program(), "-D", "data", "-p", self.port, "-h", "127.0.0.1", "-k", "", *options]
        name = f"PostgreSQL {await programs.version('postgres')}"
        async with Server.running(name, command, self.folder, self._is_ready, core, _USER) as server:
            yield Postgres(server, self.url)

    async def _is_ready(self) -> bool:
        with contextlib.suppress(OSError, asyncpg.CannotConnectNowError):
            await (await asyncpg.connect(self.url)).close()
            return True
        return False


def _program() -> Path:
    return Path(programs.find("postgres")).resolve()


@contextlib.asynccontextmanager
async def cluster() -> AsyncIterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="truepage-bench-") as temporary:
        folder = Path(temporary)
        if _USER:
            shutil.chown(folder, _USER)
        options = ("-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        await programs.output(_program().with_name("initdb"), "-D", "data", *options, cwd=folder, user=_USER)
        yield Cluster(folder, *free_ports(1))


@contextlib.asynccontextmanager
async def running(core: int | None) -> AsyncIterator[Postgres]:
    async with cluster() as empty, empty.running(core) as postgres:
        yield postgres
