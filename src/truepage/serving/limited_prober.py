"""Keeps the calls of a serving process's checks within its share of the open files."""

import asyncio

from truepage.checking.rules.observation import Observation
from truepage.checking.rules.probe import Call, Prober
from truepage.model.routes import Address, Router, Rule


class LimitedProber:
    """Makes only so many calls at once, in equal parts for the sites. The rest wait for their turn."""

    def __init__(self, prober: Prober, calls: int) -> None:
        self._prober = prober
        self._calls = calls
        self._slots: dict[tuple[str, int], asyncio.Semaphore] = {}

    async def ask(self, router: Router, address: Address, rule: Rule, call: Call | None) -> Observation:
        part = max(1, self._calls // len(router.settings.sites))
        async with self._slots.setdefault((address.site, part), asyncio.Semaphore(part)):
            return await self._prober.ask(router, address, rule, call)
