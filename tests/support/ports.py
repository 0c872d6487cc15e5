"""Ports and waiting, for tests that start processes."""

import itertools
import os
import socket
import time

# Below the range that the system hands out, and apart for each pytest worker, so nothing takes one before its owner.
_FIRST = 12000 + os.getpid() % 90 * 200
_candidates = itertools.cycle(range(_FIRST, _FIRST + 200))


def free_port():
    for port in _candidates:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return port
    raise AssertionError


def until(condition, seconds=60):
    """The first true value of `condition`. The deadline only ends a test that has already failed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def wait_out_the_hour(needed):
    """Budgets renew on the hour, so a test that counts one waits for the next hour if too little of this is left."""
    until(lambda: time.time() % 3600 < 3600 - needed, needed + 10)
