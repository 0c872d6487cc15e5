"""Chooses how Linux schedules a serving process's threads, which hand each request to one another.

By default a thread that is woken takes the core at once. That is right for a lone crawler, who would otherwise wait
behind a render. In a flood it costs a switch for every other request, so then each thread finishes its batch first.
"""

import asyncio
import contextlib
import os
import sys
import time

import psutil

_LOOK_EVERY = 0.25
_BUSY_SHARE = 0.6
# It is read once, so that the job does not take its own choice for the operator's when it runs again after a fault.
_POLICY_AT_START = os.sched_getscheduler(0) if sys.platform == "linux" else None


async def follow_the_load() -> None:
    if sys.platform != "linux" or _POLICY_AT_START != os.SCHED_OTHER:
        return
    policy = os.sched_getscheduler(0)
    while True:
        used, began = time.process_time(), time.monotonic()
        await asyncio.sleep(_LOOK_EVERY)
        busy = time.process_time() - used > _BUSY_SHARE * (time.monotonic() - began)
        if (wanted := os.SCHED_BATCH if busy else os.SCHED_OTHER) != policy:
            policy = wanted
            for thread in psutil.Process().threads():
                with contextlib.suppress(OSError):
                    os.sched_setscheduler(thread.id, policy, os.sched_param(0))
