"""A crawl at full speed, by wrk."""

import asyncio
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import crawler, programs
from benchmarks.harness.failure import check
from benchmarks.harness.run import Run

NEEDS = ("wrk", "taskset")

_SCRIPT = Path(__file__).with_suffix(".lua")
_CONNECTIONS = 64


class Load(NamedTuple):
    requests: int
    bytes: int
    p99_ms: float
    bad_statuses: int
    socket_errors: int


async def load(
    run: Run, port: int, urls: Iterable[str], seconds: int, core: int, until: asyncio.Future[None] | None = None
) -> Load:
    """It ends early once `until` is done."""
    paths = run.folder("wrk") / "paths"
    paths.write_text("".join(f"/{url}\n" for url in urls))
    printed = await programs.output(
        *(programs.find("taskset"), "--cpu-list", core, programs.find("wrk")),
        *("--threads=1", f"--connections={_CONNECTIONS}", f"--duration={seconds}s", f"--script={_SCRIPT}"),
        *(f"--header={name}: {value}" for name, value in crawler.HEADERS.items()),
        *(f"http://127.0.0.1:{port}", "--", paths),
        until=until,
    )
    done = Load(**json.loads(printed.splitlines()[-1]))
    check(done.requests and not (done.bad_statuses or done.socket_errors), f"wrk met errors:\n{printed}")
    return done
