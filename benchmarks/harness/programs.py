"""Finding the programs that the benchmarks run, and running one to its end."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness.failure import Failed, check
from truepage.errors import UserError
from truepage.rendering.browser import command as browser

BROWSER = "chromium-headless-shell"
"""Stands for whichever browser truepage would pick."""

_PACKAGES = {"node": "nodejs", "postgres": "postgresql", "taskset": "util-linux"}


def require(names: Iterable[str]) -> None:
    if missing := [name for name in dict.fromkeys(names) if not _locate(name)]:
        packages = " ".join(_PACKAGES.get(name, name) for name in missing)
        raise Failed(f"not installed: {', '.join(missing)}. On Debian, run: apt-get install {packages}")


def find(name: str) -> str:
    require([name])
    return str(_locate(name))


def _locate(name: str) -> str | None:
    if name != BROWSER:
        # Debian keeps these off a user's PATH.
        elsewhere = ["/usr/sbin", *sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)]
        return shutil.which(name) or shutil.which(name, path=os.pathsep.join(elsewhere))
    with contextlib.suppress(UserError):
        return browser.find(None)
    return None


async def output(
    *command: object, cwd: Path | None = None, user: str | None = None, until: asyncio.Future[None] | None = None
) -> str:
    """Once `until` is done, the program is interrupted as by Ctrl-C."""
    process = await asyncio.create_subprocess_exec(
        *map(str, command),
        cwd=cwd,
        user=user,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )

    def interrupt(_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            process.send_signal(signal.SIGINT)

    if until:
        until.add_done_callback(interrupt)
    try:
        printed = (await process.communicate())[0].decode(errors="replace")
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    check(process.returncode == 0, f"{command[0]} ended with status {process.returncode}:\n{printed[-2000:]}")
    return printed


async def version(name: str, flag: str = "--version") -> str:
    found = re.search(r"\d+(\.\d+)+", await output(find(name), flag))
    return found[0] if found else "of unknown version"
