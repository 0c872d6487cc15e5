"""Making a pass's calls to one endpoint: spaced out, and once for URLs whose requests are the same."""

import asyncio
import time
from collections import OrderedDict

from truepage.core.probe.observations import Observation
from truepage.core.probe.passes import MOST_STRUGGLES
from truepage.core.probe.rules import Rule
from truepage.core.routes import Address, Router
from truepage.observe.probes import Sighting
from truepage.origin.probing import Prober
from truepage.store.passes import Share

CALLS_AT_ONCE = 48

_REMEMBERED_BYTES = 8_000_000
_OVERHEAD_BYTES = 1000
_SHORTEST_SLEEP = 0.002

_Request = tuple[float, Router, str, str]
"""A reply is shared only within one pass, and between URLs that are read by one rule under the same settings."""


class Calls:
    def __init__(self, prober: Prober) -> None:
        self._prober = prober
        self._room = asyncio.Semaphore(CALLS_AT_ONCE)
        self._under_way: dict[_Request, asyncio.Event] = {}
        self._recent: OrderedDict[_Request, Observation] = OrderedDict()
        self._recent_bytes = 0
        self._struggles = 0
        self._backed_off_at = 0.0

    async def make(self, router: Router, share: Share) -> list[Sighting]:
        """Leaves out the URLs that were not asked about because the origin began to struggle."""
        began, sightings, turns = time.monotonic(), [], enumerate(share.asks)

        async def caller() -> None:
            for turn, (address, rule) in turns:
                if (early := began + turn * share.spacing - time.monotonic()) > _SHORTEST_SLEEP:
                    await asyncio.sleep(early)
                async with self._room:
                    if self._backed_off_at > began:
                        return
                    sightings.append(Sighting(address, rule, await self._observe(router, share, address, rule)))

        await asyncio.gather(*(caller() for _ in share.asks[:CALLS_AT_ONCE]))
        return sightings

    async def _observe(self, router: Router, share: Share, address: Address, rule: Rule) -> Observation:
        call = rule.call(address.key, address.path)
        request = share.horizon, router, rule.label, call.signature if call else ""
        while answered := self._under_way.get(request):
            await answered.wait()
        if seen := self._recent.get(request):
            # One failed call is one sign of a struggle, however many URLs share it.
            return seen.but(struggling=False) if seen.struggling else seen
        self._under_way[request] = asyncio.Event()
        try:
            seen = await self._prober.ask(router, address, rule, call)
        finally:
            self._under_way.pop(request).set()
        self._remember(request, seen)
        self._struggles = self._struggles + 1 if seen.struggling else 0
        if seen.retry_after or self._struggles >= MOST_STRUGGLES:
            self._backed_off_at, self._struggles = time.monotonic(), 0
        return seen

    def _remember(self, request: _Request, seen: Observation) -> None:
        self._recent[request] = seen
        self._recent_bytes += _size(seen)
        while self._recent_bytes > _REMEMBERED_BYTES:
            self._recent_bytes -= _size(self._recent.popitem(last=False)[1])


def _size(seen: Observation) -> int:
    return _OVERHEAD_BYTES + sum(map(len, seen.values.values()))
