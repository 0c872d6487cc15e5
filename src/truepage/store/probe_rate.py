"""`changeProbe.ratePerSecond`, shared by every asker. Checks go first, but can't take all of it from a pass."""

from truepage.core.pace import Rate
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


async def take_for_check(session: Session, router: Router) -> float | None:
    """Takes one call, or returns when to try again. Checks may run a little ahead of the rate, which passes repay."""
    rates = {_ALL: _rate(router, ahead=True), _CHECKS: _rate(router, share=_CHECKS_SHARE, ahead=True)}
    paces = {name: await limits.locked_pace(session, name) for name in rates}
    if (opens_at := max(paces[name].opens_at(rate) for name, rate in rates.items())) > session.now:
        return opens_at
    for name, rate in rates.items():
        await limits.set_pace(session, name, paces[name].spent(session.now, rate))
    return None


async def take_spare(session: Session, router: Router) -> bool:
    """Takes one call that can be done without, if checks have used no more than half of their lead on the rate."""
    rate = _rate(router, share=_CHECKS_SHARE, ahead=True)
    if (await limits.pace(session, _CHECKS)).next_at - rate.burst / 2 > session.now:
        return False
    return await take_for_check(session, router) is None


async def pass_allowance(session: Session, router: Router, most: int) -> tuple[int, float]:
    """How many calls a pass may take now and their spacing; or none, and when to try again."""
    pace, rate = await limits.locked_pace(session, _ALL), _rate(router)._replace(burst=_BATCH_SECONDS / 5)
    if pace.opens_at(rate) > session.now:
        return 0, pace.opens_at(rate)
    spacing = pace.spacing(session.now, rate)
    return max(1, min(most, int(_BATCH_SECONDS / spacing))), spacing


async def spend_for_pass(session: Session, router: Router, calls: int) -> None:
    pace = await limits.locked_pace(session, _ALL)
    await limits.set_pace(session, _ALL, pace.spent(session.now, _rate(router), calls))


async def yield_to(session: Session, router: Router, struggle: Observation) -> None:
    await limits.slow_down(session, _ALL, _rate(router), struggle.sent_at, struggle.retry_after)
