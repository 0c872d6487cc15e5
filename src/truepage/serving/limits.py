"""Divides a process's open files, so that nothing that hangs can use them all."""

import resource
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

_ENOUGH_FILES = 65536


def raise_open_files() -> None:
    """The usual soft limit of 1,024 is there for programs that call `select`, which we don't."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _ENOUGH_FILES)), hard))


class Limits(NamedTuple):
    """Each is for one process. Crawlers that wait for a site or a render leave part of the port for hits."""

    connections: int
    awaiting_render: int
    awaiting_markdown: int
    proxied: int
    checks: int
    admin_connections: int


def limits() -> Limits:
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    connections = min(files // 2, 4096)
    return Limits(
        connections=connections,
        awaiting_render=connections // 2,
        awaiting_markdown=connections // 16,
        # One site's share of these stays under the connections that the origin client opens to one host.
        proxied=min(connections // 4, 640),
        checks=files // 16,
        admin_connections=min(files // 4, 1024),
    )


class Shares:
    """One holder can take three quarters of the places that the others leave, so some are free for the next."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._taken: Counter[Hashable] = Counter()

    def take(self, holder: Hashable) -> bool:
        if self._taken[holder] >= 3 * self._free:
            return False
        self._taken[holder] += 1
        self._free -= 1
        return True

    def give_back(self, holder: Hashable) -> None:
        self._taken[holder] -= 1
        self._free += 1
