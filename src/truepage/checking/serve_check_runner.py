"""Makes a serving process's checks, once however many crawlers come, and decides which get the rate when it is short.

- A check that gets its calls at once is made before the reply.
- After a mass change the copy is probably wrong, so its crawler waits in a line for the calls.
- A check that gets no calls in time follows the reply, when the rate has room. The more of those are waiting, the more
  overdue a copy that is not in doubt must be to be checked at all.
"""

import asyncio
import contextlib
import math
from collections import defaultdict
from functools import partial
from typing import NamedTuple

from truepage.background import BackgroundTasks
from truepage.checking import mass_change, timetable
from truepage.checking.inputs.checker import InputChecker
from truepage.checking.rules.probe import Prober, probe
from truepage.checking.serve_check import Claim, check_by_inputs, claim_check, store_check
from truepage.config.values import Device
from truepage.db.database import StoreUnavailable
from truepage.db.rate_limits import Lead
from truepage.db.store import Store
from truepage.model.freshness import Hit
from truepage.model.routes import Address, CurrentRouter, Router

_MOST_PENDING = 1000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.5
_LOOK_EVERY = 1.0
_FOLLOWS_WITHIN = 30.0
_FOR_THE_ANSWERS = 0.25
"""Once a copy in doubt has its calls, its crawler waits this share of `ingress.renderWait`, since a host may hang."""
_LONGEST_LINE = 0.7
"""A check joins only a line that the rate can work off in this share of the crawler's wait."""
_FOLLOWERS_TO_DOUBLE = 2
"""Each time this many more checks are waiting to follow their replies, a copy must be twice as overdue."""


class Check(NamedTuple):
    task: asyncio.Task[None]
    patience: float
    """How long a reply waits for it."""
    patience_with_answers: float
    """How much of that may pass once the check is in no line."""
    left_the_line: asyncio.Event | None


class _Wanted(NamedTuple):
    router: Router
    address: Address
    device: Device
    invalidated_at: float | None


class _Line:
    """Checks wait for one site's rate in a line, so that only the first of them asks the store."""

    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.length = 0


class ServeChecks:
    def __init__(self, store: Store, router: CurrentRouter, prober: Prober, checker: InputChecker) -> None:
        self._checker = checker
        self._store = store
        self._router = router
        self._prober = prober
        self._awaited = BackgroundTasks(_MOST_PENDING)
        self._following = BackgroundTasks(_MOST_PENDING)
        self._doubted: defaultdict[str, _Line] = defaultdict(_Line)
        self._in_line: dict[str, asyncio.Event] = {}
        self._followers: defaultdict[str, _Line] = defaultdict(_Line)
        self.pending = self._awaited.running.keys()
        self.mass_changes: defaultdict[str, float] = defaultdict(float)
        """When each site last had one."""

    async def run(self) -> None:
        """Hears of the mass changes that other processes have noticed."""
        while True:
            with contextlib.suppress(StoreUnavailable):
                for site in self._router().settings.sites:
                    await self._read_mass_change(site)
            await asyncio.sleep(_LOOK_EVERY)

    async def _read_mass_change(self, site: str) -> None:
        self.mass_changes[site] = (await mass_change.read(self._store.look_up, site)).doubted_at

    def start(self, router: Router, address: Address, device: Device, hit: Hit) -> Check | None:
        """Starts a check that is due, or joins it. Returns None if the rate is too short for it."""
        settings, site = router.settings, address.site
        wanted = _Wanted(router, address, device, hit.invalidated.verifiable)
        is_urgent = bool(settings.ingress.render_wait) and timetable.is_urgent(hit.copy, self.mass_changes[site])
        least = 2 ** (self._followers[site].length // _FOLLOWERS_TO_DOUBLE) - 1
        task = self._awaited.get(address.id)
        is_in_doubt = timetable.in_doubt(hit.copy, self.mass_changes[site])
        if not task and (is_in_doubt or timetable.overdue(hit, settings.change_probe, self._store.now()) >= least):
            task = self._awaited.start(address.id, partial(self._before_the_reply, wanted, is_urgent=is_urgent))
            if task and is_urgent:
                self._in_line[address.id] = asyncio.Event()
        wait = 0 if settings.change_probe.dry_run else settings.change_probe.serve_check.wait
        longer = settings.ingress.render_wait if wait and is_urgent and address.route.renders_on_miss else 0
        patience = max(wait, longer), max(wait, _FOR_THE_ANSWERS * longer)
        return Check(task, *patience, self._in_line.get(address.id)) if task else None

    async def wait_for(self, check: Check) -> None:
        """Returns once the result is stored, when the reply's patience ends, or at once if the rate allows no call."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(check.patience):
                if check.left_the_line:
                    await check.left_the_line.wait()
                await asyncio.wait([check.task], timeout=check.patience_with_answers)

    async def _before_the_reply(self, wanted: _Wanted, *, is_urgent: bool) -> None:
        settings, line = wanted.router.settings, self._doubted[wanted.address.site]
        claim: Claim | float | None
        try:
            if await self._under_way(wanted):
                claim = None
            elif not is_urgent:
                claim = await self._claim(wanted, Lead.ALL)
            elif line.length <= _LONGEST_LINE * settings.change_probe.rate_per_second * settings.ingress.render_wait:
                claim = await self._claim_in_turn(line, wanted, Lead.URGENT, settings.ingress.render_wait)
            else:
                claim = math.inf
        finally:
            if is_urgent:
                self._in_line.pop(wanted.address.id).set()
        if claim is None:
            # This lasts as long as another process's check, so that our crawlers wait for its result too.
            pause = _FIRST_PAUSE
            while await self._under_way(wanted):
                await asyncio.sleep(pause)
                pause = min(1.3 * pause, _LONGEST_PAUSE)
            # The first signs may have proved false, and then the reply must not call its copy stale.
            await self._read_mass_change(wanted.address.site)
        elif not (isinstance(claim, Claim) and await self._make(wanted, claim)):
            self._following.start(wanted.address.id, partial(self._after_the_reply, wanted))

    async def _after_the_reply(self, wanted: _Wanted) -> None:
        claim = await self._claim_in_turn(self._followers[wanted.address.site], wanted, Lead.NONE, _FOLLOWS_WITHIN)
        if isinstance(claim, Claim):
            await self._make(wanted, claim)

    async def _make(self, wanted: _Wanted, claim: Claim) -> bool:
        """Returns False if the rate ran out before the check's end."""
        router, address = wanted.router, wanted.address
        if claim.rule:
            result = await probe(self._prober, router, address, claim.rule)
            store = partial(store_check, router=router, result=result, doubt=claim.doubt, stands_in=claim.stands_in)
            await self._store.write_with_retry(store)
            return True
        if (left := await check_by_inputs(self._store, self._checker, router, address, claim)) != "rule":
            return left is None
        by_rule = await self._store.write(lambda session: claim_check(session, *wanted, Lead.BEGUN, by_rule=True))
        return await self._make(wanted, by_rule) if isinstance(by_rule, Claim) else by_rule is None

    async def _under_way(self, wanted: _Wanted) -> bool:
        hit = await self._store.hit(wanted.address, wanted.device)
        return bool(hit and timetable.check_under_way(hit.copy, self._store.now()))

    async def _claim(self, wanted: _Wanted, lead: Lead) -> Claim | float | None:
        return await self._store.write(lambda session: claim_check(session, *wanted, lead))

    async def _claim_in_turn(self, line: _Line, wanted: _Wanted, lead: Lead, patience: float) -> Claim | float | None:
        """Returns a time if the calls did not come by then, as `claim_check` does."""
        gives_up = self._store.now() + patience
        line.length += 1
        try:
            async with line.turn:
                while self._store.now() < gives_up:
                    if not isinstance(claim := await self._claim(wanted, lead), float):
                        return claim
                    # A crawler is let go at once. A follower stays, since their number shows how short the rate is.
                    if claim >= gives_up and lead is Lead.URGENT:
                        break
                    await self._store.sleep_until(min(claim, gives_up))
                return gives_up
        finally:
            line.length -= 1
