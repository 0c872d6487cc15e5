"""Works out how many renders this machine can run at once."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_RESERVED_BYTES = 512 * 2**20
_BYTES_PER_TAB = 256 * 2**20
_MOST = 256


def default_concurrency() -> int:
    """Returns twice the CPUs available, since a render spends half its time waiting, as far as memory allows."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return concurrency_within(cpus, psutil.virtual_memory().total, list(_cgroups()))


def concurrency_within(cpus: float, memory: float, cgroups: list[Path]) -> int:
    for group in cgroups:
        # cgroup v2's file is tried first, and then v1's. They write `max` or -1 when there is no limit.
        match _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                cpus = min(cpus, quota / period)
    memory = _memory_within(memory, cgroups)
    return max(1, min(math.ceil(2 * cpus), int((memory - _RESERVED_BYTES) // _BYTES_PER_TAB), _MOST))


def memory_limit() -> float:
    return _memory_within(psutil.virtual_memory().total, list(_cgroups()))


def _memory_within(memory: float, cgroups: list[Path]) -> float:
    names = ("memory.max", "memory.limit_in_bytes")
    return min([memory, *(limit for group in cgroups for name in names for limit in _numbers(group, name))])


def _cgroups() -> Iterator[Path]:
    """Yields this process's cgroups and their ancestors, whose limits apply too."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            own = Path(name.lstrip("/"))
            yield from (Path("/sys/fs/cgroup", controllers, group) for group in (own, *own.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    try:
        return [int(word) for name in names for word in (group / name).read_text().split()]
    except (OSError, ValueError):
        return []
