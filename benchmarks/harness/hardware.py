"""The machine that the figures belong to."""

import os
import platform
import re
import shutil
import subprocess
from typing import NamedTuple

import psutil

from benchmarks.harness.failure import check


class Cores(NamedTuple):
    server: int
    load: int


def two_cores() -> Cores:
    """The first and the last, since neighbours can be two threads of one core."""
    cores = sorted(os.sched_getaffinity(0))
    check(len(cores) > 1, "it needs two cores, one for the server and one for the load")
    return Cores(cores[0], cores[-1])


def describe() -> str:
    cores, memory = len(os.sched_getaffinity(0)), psutil.virtual_memory().total / 2**30
    system = f"{platform.system()} {platform.release().partition('-')[0]} on {platform.machine()}"
    return f"Hardware: {cores} cores of {_processor()}, {memory:.0f} GiB, {system}, Python {platform.python_version()}."


def _processor() -> str:
    # /proc/cpuinfo has no model name on ARM.
    if lscpu := shutil.which("lscpu"):
        listing = subprocess.run([lscpu], capture_output=True, text=True, env={"LC_ALL": "C"}).stdout
        if found := re.search(r"Model name:\s*(.+)", listing):
            return found[1]
    return "an unknown processor"
