"""Remembers which of this node's background jobs have failed lately, for its heartbeat, the console and an alert."""

import time

from truepage.errors import UserError

_SHOWN_FOR = 900.0
"""This is longer than the usual wait before a retry, so that a job which keeps failing stays listed."""

_failures: dict[str, tuple[str, float]] = {}


def failed(job: str, error: BaseException) -> None:
    """Only our own messages are shown. Another exception's text may quote a secret, and is left to the log."""
    cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}; see the log"
    _failures[job] = cause, time.monotonic()


def succeeded(job: str) -> None:
    _failures.pop(job, None)


def drain() -> dict[str, str]:
    """Removes and returns the cause of each failure, which a serving process sends to its node."""
    return {job: _failures.pop(job)[0] for job in list(_failures)}


def absorb(causes: dict[str, str]) -> None:
    _failures.update({job: (cause, time.monotonic()) for job, cause in causes.items()})


def listed() -> list[str]:
    # A transaction calls this on another thread, while the event loop may add a failure.
    now, failures = time.monotonic(), _failures.copy()
    return [f"{job} fails ({cause})" for job, (cause, at) in failures.items() if now - at < _SHOWN_FOR]
