"""Decides whether to go on waiting for a page that has gone idle but seems to lack content.

The more it lacks, the longer it may take. Waiting ends as soon as nothing is left that could bring the content.
"""

import math
from typing import Literal, NamedTuple

Lack = Literal["everything", "part", "text"]
"""The page shows nothing of its own, says that a part is loading, or has little text and no sign of more."""

OPEN_ENDED_LIMIT = 8.0
"""A poll, a loop or a silent socket has no end to wait for."""
# A page with some content may be complete, and its request a long poll or its timer a pop-up's.
_REQUEST_LIMITS: dict[Lack, float] = {"everything": math.inf, "part": 8.0, "text": 7.0}
_TIMER_LIMITS: dict[Lack, float] = {"everything": math.inf, "part": 8.0, "text": 4.5}


class Outlook(NamedTuple):
    """What may still happen in an idle page. Times are in seconds from now."""

    has_requests: bool = False
    asked_at: float = 0
    """The page's age when it made the last of those requests."""
    has_sockets: bool = False
    is_polling: bool = False
    """A request like an earlier one is open, or was a moment ago."""
    may_retry: bool = False
    """A data request has met an outage."""
    next_wait: float = math.inf
    """When a slow timer ends that is no repeat, such as a splash screen's or a retry's."""
    wait_ends: float = 0
    """How long the page will by then have waited for slow timers in all. A busy machine adds nothing to this."""
    next_repeat: float = math.inf
    """When an interval or a loop next runs."""


def is_worth_waiting(lack: Lack, outlook: Outlook, age: float, left: float) -> bool:
    """`age` is the time since the document came, and `left` the time until the page must be read."""
    if outlook.has_requests and age - outlook.asked_at < _REQUEST_LIMITS[lack]:
        return True
    if outlook.may_retry and (outlook.is_polling or outlook.next_wait < left):
        return True
    if outlook.next_wait < left and outlook.wait_ends < _TIMER_LIMITS[lack]:
        return True
    open_ended = min(OPEN_ENDED_LIMIT - age, left)
    loops = outlook.is_polling or outlook.next_repeat < open_ended
    return open_ended > 0 and ((outlook.has_sockets and lack != "text") or (loops and lack == "everything"))
