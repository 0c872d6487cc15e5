"""Rates and hourly budgets that hold across every process and node, and that give way when the origin struggles."""

from enum import Enum
from typing import NamedTuple

from msgspec import structs

from truepage.db.session import Session
from truepage.model.routes import Router
from truepage.model.structs import Frozen, replace

_LONGEST_RETRY_AFTER = 900.0
_CHECKS_SHARE = 0.8
_CLUMP, _CLUMP_SECONDS = 8, 5
"""Crawlers come in clumps. At a low rate, a second's worth of calls would leave many unchecked with rate to spare."""
_BATCH_SECONDS = 0.25
_LEAST_SLOWDOWN = 4
"""An endpoint that struggles is slowed to one call a second, or by this factor if that is slower."""


class Lead(Enum):
    """How much of their lead on the rate checks may have used, for one more to be made. So the less urgent give way."""

    BEGUN = 1.75
    URGENT = 1.25
    """These two may borrow from the passes' share for a moment. The host's own limit holds for them too."""
    ALL = 1.0
    HALF = 0.5
    NONE = 0.0


class Rate(NamedTuple):
    per_second: float
    burst: float
    """This many seconds' worth may be taken ahead."""
    slowest: float
    """Slowing down leads to this spacing at most, and a slowdown halves again in this time."""


class RateState(Frozen, frozen=True, array_like=True):
    next_at: float = 0
    slowdown: float = 1
    slowed_at: float = 0
    closed_until: float = 0

    def opens_at(self, rate: Rate) -> float:
        return max(self.next_at - rate.burst, self.closed_until)

    def spacing(self, now: float, rate: Rate) -> float:
        return float(max(1, self.slowdown * 0.5 ** (max(0, now - self.slowed_at) / rate.slowest)) / rate.per_second)

    def spent(self, now: float, rate: Rate, calls: int = 1) -> "RateState":
        return replace(self, next_at=max(self.next_at, now) + calls * self.spacing(now, rate))

    def slowed(self, now: float, rate: Rate, asked_at: float, retry_after: float | None) -> "RateState":
        """Calls that were under way together halve the rate once, not once each."""
        state = self
        if asked_at >= self.slowed_at:
            slowdown = min(2 * self.spacing(now, rate), rate.slowest) * rate.per_second
            state = replace(self, slowdown=slowdown, slowed_at=now)
        if retry_after:
            return replace(state, closed_until=max(state.closed_until, now + min(retry_after, _LONGEST_RETRY_AFTER)))
        return state


async def state(session: Session, name: str) -> RateState:
    return next(iter(await session.fetch(RateState, "rate_state", name=name)), RateState())


async def locked_state(session: Session, name: str) -> RateState:
    while not (found := await session.fetch(RateState, "rate_state", lock=True, name=name)):
        await session.sql.rows("add_rate_state", name=name)
    return found[0]


async def save(session: Session, name: str, changed: RateState) -> None:
    await session.sql.rows("set_rate_state", name=name, **structs.asdict(changed))


async def slow_down(session: Session, name: str, rate: Rate, asked_at: float, retry_after: float | None) -> None:
    await save(session, name, (await locked_state(session, name)).slowed(session.now, rate, asked_at, retry_after))


def hour(now: float) -> int:
    return int(now // 3600)


async def spend_budget(session: Session, budget: str, per_hour: int) -> bool:
    """Takes one from this clock hour's budget, if any is left."""
    return per_hour > 0 and bool(
        await session.sql.rows("spend_budget", name=budget, hour=hour(session.now), limit=per_hour)
    )


async def budget_spent(session: Session, budget: str) -> int:
    return sum(await session.column(int, "budget_spent", name=budget, hour=hour(session.now)))


class CallRate:
    """One endpoint's use of its host's rate. Checks go first, but can't take all of it from a pass.

    For inputs, the endpoint is the host itself.
    An endpoint that struggles is slowed by a second rate of its own, which counts only while it is the slower one.
    """

    def __init__(self, session: Session, router: Router, endpoint: str) -> None:
        self._session = session
        settings, host = router.settings.change_probe, router.hosts.get(endpoint, endpoint)
        self.per_second = settings.host_rates.get(host, settings.rate_per_second)
        self._all, self._checks = f"probe {host}", f"probe checks {host}"
        self._own = f"probe endpoint {endpoint}"

    async def backs_off_until(self) -> float | None:
        """Returns when a check may next call an endpoint that has struggled, unless that is now."""
        opens_at = (await state(self._session, self._own)).opens_at(self._rate(ahead=True))
        return opens_at if opens_at > self._session.now else None

    async def opens_for_check(self, lead: Lead = Lead.ALL) -> float:
        """Returns when a check may next call. Checks may run a little ahead of the rate, which passes then repay."""
        return self._opens_at(await self._check_states(), lead)

    async def take_for_check(self, calls: int = 1, lead: Lead = Lead.ALL) -> float | None:
        """Takes the calls, or returns when to try again."""
        states, now = await self._check_states(), self._session.now
        if (opens_at := self._opens_at(states, lead)) > now:
            return opens_at
        for name, (state, rate) in states.items():
            await save(self._session, name, state.spent(now, rate, calls))
        return None

    async def allowed_for_pass(self, most: int, *, lock: bool = True) -> tuple[int, float]:
        """Returns how many calls a pass may take now and their spacing, or else 0 and when to try again."""
        rate, states = self._rate()._replace(burst=_BATCH_SECONDS / 5), (await self._pass_states(lock=lock)).values()
        if (opens_at := max(one.opens_at(rate) for one in states)) > self._session.now:
            return 0, opens_at
        spacing = max(one.spacing(self._session.now, rate) for one in states)
        return max(1, min(most, int(_BATCH_SECONDS / spacing))), spacing

    async def take_for_pass(self, calls: int) -> None:
        for name, one in (await self._pass_states()).items():
            await save(self._session, name, one.spent(self._session.now, self._rate(), calls))

    async def slow_down(self, asked_at: float, retry_after: float | None) -> None:
        await slow_down(self._session, self._own, self._rate(), asked_at, retry_after)

    def _rate(self, *, share: float = 1, ahead: bool = False) -> Rate:
        per_second = self.per_second * share
        burst = max(1, 1 / per_second, min(_CLUMP / per_second, _CLUMP_SECONDS)) if ahead else 0
        return Rate(per_second, burst, slowest=max(1, _LEAST_SLOWDOWN / per_second))

    def _opens_at(self, states: dict[str, tuple[RateState, Rate]], lead: Lead) -> float:
        return max(
            state.opens_at(rate._replace(burst=lead.value * rate.burst) if name == self._checks else rate)
            for name, (state, rate) in states.items()
        )

    async def _check_states(self) -> dict[str, tuple[RateState, Rate]]:
        rates = {self._all: self._rate(ahead=True), self._checks: self._rate(share=_CHECKS_SHARE, ahead=True)}
        states = {name: (await locked_state(self._session, name), rate) for name, rate in rates.items()}
        if own := await self._own_if_slowed():
            states[self._own] = own, rates[self._all]
        return states

    async def _pass_states(self, *, lock: bool = True) -> dict[str, RateState]:
        shared = await (locked_state if lock else state)(self._session, self._all)
        own = await self._own_if_slowed(lock=lock)
        return {self._all: shared, self._own: own} if own else {self._all: shared}

    async def _own_if_slowed(self, *, lock: bool = True) -> RateState | None:
        own, rate, now = await state(self._session, self._own), self._rate(), self._session.now
        is_slowed = own.closed_until > now or own.spacing(now, rate) > 1 / rate.per_second
        if not is_slowed:
            return None
        return await locked_state(self._session, self._own) if lock else own
