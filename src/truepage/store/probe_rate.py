"""`changeProbe.ratePerSecond`, shared by every asker. Checks go first, but can't take all of it from a pass.

An endpoint that struggles is slowed on its own, by a second pace that counts only while it is slower than the rate.
"""

from truepage.core.pace import Pace, Rate
from truepage.core.probe.observations import Observation
from truepage.core.routes import Router
from truepage.store import limits
from truepage.store.session import Session

_ALL, _CHECKS = "probe", "probe checks"
_CHECKS_SHARE = 0.8
_CLUMP, _CLUMP_SECONDS = 8, 5
"""Crawlers come in clumps. At a low rate, a second's worth of calls would leave many unchecked with rate to spare."""
_BATCH_SECONDS = 0.25
_LEAST_SLOWDOWN = 4
"""A struggle slows calls to one a second, or by this factor if that is slower."""


def _rate(router: Router, *, share: float = 1, ahead: bool = False) -> Rate:
    per_second = router.settings.change_probe.rate_per_second * share
    burst = max(1, 1 / per_second, min(_CLUMP / per_second, _CLUMP_SECONDS)) if ahead else 0
    return Rate(per_second, burst, slowest=max(1, _LEAST_SLOWDOWN / per_second))


def _own(endpoint: str) -> str:
    return f"probe endpoint {endpoint}"


async def _slowed(session: Session, router: Router, endpoint: str) -> Pace | None:
    """The endpoint's own pace, while that holds it back."""
    pace, rate = await limits.pace(session, _own(endpoint)), _rate(router)
    is_slowed = pace.closed_until > session.now or pace.spacing(session.now, rate) > 1 / rate.per_second
    return await limits.locked_pace(session, _own(endpoint)) if is_slowed else None


async def backs_off_until(session: Session, router: Router, endpoint: str) -> float | None:
    """When a check may next call an endpoint that has struggled, if that is not now."""
    opens_at = (await limits.pace(session, _own(endpoint))).opens_at(_rate(router, ahead=True))
    return opens_at if opens_at > session.now else None


async def take_for_check(session: Session, router: Router, endpoint: str) -> float | None:
    """Takes one call, or returns when to try again. Checks may run a little ahead of the rate, which passes repay."""
    rates = {_ALL: _rate(router, ahead=True), _CHECKS: _rate(router, share=_CHECKS_SHARE, ahead=True)}
    paces = {name: await limits.locked_pace(session, name) for name in rates}
    if own := await _slowed(session, router, endpoint):
        rates[_own(endpoint)], paces[_own(endpoint)] = rates[_ALL], own
    if (opens_at := max(paces[name].opens_at(rate) for name, rate in rates.items())) > session.now:
        return opens_at
    for name, rate in rates.items():
        await limits.set_pace(session, name, paces[name].spent(session.now, rate))
    return None


async def take_spare(session: Session, router: Router, endpoint: str) -> bool:
    """Takes one call that can be done without, if checks have used no more than half of their lead on the rate."""
    rate = _rate(router, share=_CHECKS_SHARE, ahead=True)
    if (await limits.pace(session, _CHECKS)).next_at - rate.burst / 2 > session.now:
        return False
    return await take_for_check(session, router, endpoint) is None


async def pass_allowance(session: Session, router: Router, endpoint: str, most: int) -> tuple[int, float]:
    """How many calls a pass may take now and their spacing; or none, and when to try again."""
    rate = _rate(router)._replace(burst=_BATCH_SECONDS / 5)
    paces = [await limits.locked_pace(session, _ALL), *filter(None, [await _slowed(session, router, endpoint)])]
    if (opens_at := max(pace.opens_at(rate) for pace in paces)) > session.now:
        return 0, opens_at
    spacing = max(pace.spacing(session.now, rate) for pace in paces)
    return max(1, min(most, int(_BATCH_SECONDS / spacing))), spacing


async def spend_for_pass(session: Session, router: Router, endpoint: str, calls: int) -> None:
    paces = {_ALL: await limits.locked_pace(session, _ALL), _own(endpoint): await _slowed(session, router, endpoint)}
    for name, pace in paces.items():
        if pace:
            await limits.set_pace(session, name, pace.spent(session.now, _rate(router), calls))


async def yield_to(session: Session, router: Router, endpoint: str, struggle: Observation) -> None:
    await limits.slow_down(session, _own(endpoint), _rate(router), struggle.sent_at, struggle.retry_after)
