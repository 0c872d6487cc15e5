"""The serve check: asking the origin about a copy that is about to be served, once however many crawlers come."""

import asyncio
import contextlib
from functools import partial

from truepage.config.values import Device
from truepage.core.pages import CheckState, Copy, Page
from truepage.core.probe import failures, timetable
from truepage.core.probe.rules import Rule
from truepage.core.routes import Address, Router
from truepage.observe import probes
from truepage.observe.probes import Judged, Sighting
from truepage.origin import probing
from truepage.origin.probing import Prober
from truepage.serve.errands import Errands
from truepage.serve.visit import Visit
from truepage.store import check_history, probe_rate
from truepage.store.session import Session
from truepage.store.store import Store

WORTH_CHECKING = frozenset({"fresh", "stale", "verified", "unverified", "raw"})
MOST_PENDING = 1000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.5

Check = asyncio.Task[None]


class Checks:
    def __init__(self, store: Store, prober: Prober) -> None:
        self._store = store
        self._prober = prober
        self._pending = Errands(MOST_PENDING)
        self._line = asyncio.Lock()
        self._in_line = 0
        self._calling: set[object] = set()
        self._rate_spent: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def due(self, visit: Visit, url_id: str, copy: Copy, standing: str, doubted_at: float | None) -> bool:
        probe = visit.router.settings.change_probe
        if not probe.serve_check.enabled or standing not in WORTH_CHECKING:
            return False
        now = self._store.now()
        if self._pending.get(url_id) or timetable.check_under_way(copy, now):
            return True
        return timetable.check_due(copy, probe, now, doubted_at)

    def start(self, visit: Visit, address: Address, doubted_at: float | None) -> Check | None:
        """Starts a check that is due, or joins it. `address` is the copy's, which need not be the visit's."""
        if not (rule := visit.router.rule_for(address)):
            return None
        check = partial(self._check, visit.router, address, visit.device, rule, doubted_at)
        return self._pending.get(address.id) or self._pending.start(address.id, check)

    async def verdict(self, visit: Visit, check: Check) -> None:
        """Returns when it is stored, after `wait`, or at once if the rate allows no call. The check goes on."""
        probe = visit.router.settings.change_probe
        if probe.dry_run:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(probe.serve_check.wait):
                await asyncio.wait([check, self._rate_spent], return_when=asyncio.FIRST_COMPLETED)
                # A check that got its call is waited for, even if those behind it got none.
                if check in self._calling:
                    await asyncio.wait([check])

    async def _check(
        self, router: Router, address: Address, device: Device, rule: Rule, doubted_at: float | None
    ) -> None:
        # Only a check that this process makes has to stand in line.
        ours = not await self._under_way(address, device) and await self._take_turn(router, address, device, doubted_at)
        check = asyncio.current_task()
        assert check
        self._calling.add(check)
        check.add_done_callback(self._calling.discard)
        if not ours:
            return await self._follow(address, device)
        seen = await self._prober.ask(router, address, rule, rule.call(address.key, address.path))
        judged = await self._store.insist(partial(judge_check, router=router, sighting=Sighting(address, rule, seen)))
        return judged.publish()

    async def _under_way(self, address: Address, device: Device) -> bool:
        hit = await self._store.hit(address, device)
        return bool(hit and timetable.check_under_way(hit[0], self._store.now()))

    async def _follow(self, address: Address, device: Device) -> None:
        """Lasts as long as another process's check, so that this one's crawlers get the verdict too."""
        pause = _FIRST_PAUSE
        while await self._under_way(address, device):
            await asyncio.sleep(pause)
            pause = min(1.3 * pause, _LONGEST_PAUSE)

    async def _take_turn(self, router: Router, address: Address, device: Device, doubted_at: float | None) -> bool:
        """Checks wait for the rate in a line, so that only its head asks the store."""
        claim = partial(claim_check, router=router, address=address, device=device, doubted_at=doubted_at)
        self._in_line += 1
        try:
            async with self._line:
                while not isinstance(claimed := await self._store.write(claim), bool):
                    if not self._rate_spent.done():
                        self._rate_spent.set_result(None)
                    await asyncio.sleep(claimed - self._store.now())
                return claimed
        finally:
            self._in_line -= 1
            if not self._in_line and self._rate_spent.done():
                self._rate_spent = asyncio.get_running_loop().create_future()


async def claim_check(
    session: Session, router: Router, address: Address, device: Device, doubted_at: float | None
) -> bool | float:
    """Whether this process is to make the check; or, with the rate spent, when to try again."""
    page = await session.page(address)
    copy = page.judged(device)
    if (
        not copy
        or copy.wrong_at
        or not timetable.check_due(copy, router.settings.change_probe, session.now, doubted_at)
    ):
        return False
    rule = router.rule_for(address)
    assert rule
    # Waiting for an endpoint that has asked for a pause would hold up the checks of all others.
    if until := await probe_rate.backs_off_until(session, router, endpoint := rule.endpoint(address.site)):
        session.put(_not_before(page, until))
        return False
    if opens_at := await probe_rate.take_for_check(session, router, endpoint):
        return opens_at
    session.put(_not_before(page, session.now + probing.TIMEOUT + 5, "under-way"))
    return True


async def judge_check(session: Session, router: Router, sighting: Sighting) -> Judged:
    judged, settings = await _judge_within_limits(session, router, sighting), router.settings
    page, seen = session.current(sighting.address.id), judged.decisions[0][0].seen
    if seen.error:
        session.put(_not_before(page, session.now + settings.render.retry_after))
    elif settings.change_probe.dry_run or seen.age:
        # Neither a dry run nor an answer from a cache marks the copy as checked just now.
        longest = settings.change_probe.serve_check.max_age
        session.put(_not_before(page, session.now + max(longest - seen.age, min(longest, settings.render.retry_after))))
    elif any(timetable.check_under_way(copy, session.now) for copy in page.copies.values()):
        session.put(_not_before(page, 0))
    return judged


async def _judge_within_limits(session: Session, router: Router, sighting: Sighting) -> Judged:
    probe, before = router.settings.change_probe, await check_history.locked(session)
    most = probe.max_triggers_per_sweep
    left = probes.Allowance(most - before.mismatches, most - before.unproven)
    judged = await probes.judge(session, router, [sighting], "check", left=left)
    [(_, decision)] = judged.decisions
    if probe.dry_run:
        return judged
    after = before.but(
        mismatches=before.mismatches + decision.unexplained, unproven=before.unproven + decision.unproven
    )
    if decision.may_be_gone or decision.outcome != "failed":
        after = after.with_call(sighting.rule.label, gone=decision.may_be_gone)
        calls = after.gone[sighting.rule.label]
        if decision.may_be_gone and not failures.mostly_gone(calls.count(True), calls.count(False)):
            await probes.render_gone(session, [sighting.address.id], "check")
    if after != before:
        await check_history.save(session, after)
    return judged


def _not_before(page: Page, instant: float, state: CheckState = "") -> Page:
    return page.but(
        copies={device: copy.but(check_after=instant, check_state=state) for device, copy in page.copies.items()}
    )
