"""Runs one policy's day, in a process of its own, and prints its outcome as JSON."""

import gc
import sys
import tempfile
from pathlib import Path

import msgspec
import structlog

from benchmarks.day.policies import POLICIES
from benchmarks.day.simulation import simulate
from benchmarks.day.workload import Workload
from benchmarks.harness.failure import Failed

if __name__ == "__main__":
    policy, products, seed, scratch = sys.argv[1:]
    gc.set_threshold(200_000)  # Nearly all that the day allocates lasts, or is freed at once.
    # Each render is logged, and the caller reads all of the output as JSON.
    structlog.configure(processors=[], logger_factory=structlog.ReturnLoggerFactory())
    try:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            outcome = simulate(POLICIES[policy], Workload(int(products), int(seed)), Path(folder))
    except Failed as failure:
        sys.exit(str(failure))
    print(msgspec.json.encode(outcome).decode())
