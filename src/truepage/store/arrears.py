"""Writes that must not be lost, and that the store has refused so far. Any of them may be what marks a copy wrong."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

import structlog

from truepage.store.database import StoreUnavailable, T

log = structlog.get_logger()

_PAUSE = 0.25


class Arrears:
    def __init__(self) -> None:
        self.own = 0
        self.of_the_node = False
        """For a serving process, whose node makes the sweeps."""
        self.changed: Callable[[], None] = lambda: None

    async def insist(self, write: Callable[[], Awaitable[T]]) -> T:
        try:
            return await write()
        except StoreUnavailable as error:
            if not self.own:
                log.error("the store refused a write; no copy is served here until it is taken", error=str(error))
            self._count(+1)
        try:
            while True:
                await asyncio.sleep(_PAUSE)
                with contextlib.suppress(StoreUnavailable):
                    result = await write()
                    if self.own == 1:
                        log.info("the store takes writes again")
                    return result
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        self.own += change
        self.changed()
