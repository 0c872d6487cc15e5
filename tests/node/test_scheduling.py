import subprocess
import sys

import pytest

BUSY_THEN_IDLE = """
import asyncio, itertools, os, threading, time
from truepage.node import scheduling

async def main():
    threading.Thread(target=time.sleep, args=[600], daemon=True).start()
    following = asyncio.create_task(scheduling.follow_the_load())
    for policy, clock in ((os.SCHED_BATCH, itertools.count(step=1000)), (os.SCHED_OTHER, itertools.repeat(0))):
        time.process_time = clock.__next__
        while {os.sched_getscheduler(thread.native_id) for thread in threading.enumerate()} != {policy}:
            await asyncio.sleep(0.01)
        print(policy)

asyncio.run(main())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the policies are Linux's")
def test_threads_run_in_batches_only_while_the_process_is_busy():
    ran = subprocess.run([sys.executable, "-c", BUSY_THEN_IDLE], capture_output=True, text=True, timeout=60)
    assert ran.stdout.split() == ["3", "0"], ran.stderr
