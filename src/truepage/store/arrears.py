"""Writes that must not be lost, and that the store has refused so far. Any of them may be what marks a copy wrong."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from truepage.store.database import StoreUnavailable, T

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
        except StoreUnavailable:
            self._count(+1)
        try:
            while True:
                await asyncio.sleep(_PAUSE)
                with contextlib.suppress(StoreUnavailable):
                    return await write()
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        self.own += change
        self.changed()
