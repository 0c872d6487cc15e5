"""The serve check's line, as `serve.checks` keeps it, on the simulated clock."""

from benchmarks.day.policies import DEVICE
from benchmarks.day.world import World
from truepage.core.pages import Copy
from truepage.core.probe import timetable
from truepage.core.routes import Address, Router
from truepage.serve.checks import MOST_PENDING, WORTH_CHECKING, claim_check, judge_check
from truepage.store.session import Session


class Checks:
    def __init__(self, world: World) -> None:
        self._world = world
        self._line: dict[str, tuple[Address, float | None]] = {}

    async def verdict(self, address: Address, copy: Copy, standing: str, doubted_at: float | None) -> bool:
        """Whether the reply waited for one. With the rate spent it doesn't, and the check follows."""
        world, probe = self._world, self._world.router.settings.change_probe
        if not (world.router.rules and probe.serve_check.enabled and standing in WORTH_CHECKING):
            return False
        if address.id in self._line or not timetable.check_due(copy, probe, world.clock.now, doubted_at):
            return False
        if not self._line:
            if isinstance(made := await world.write(self._check, address, doubted_at), bool):
                return made
            world.clock.start(self._work_off())
        if len(self._line) < MOST_PENDING:
            self._line[address.id] = address, doubted_at
        return False

    async def _work_off(self) -> None:
        while self._line:
            address, doubted_at = next(iter(self._line.values()))
            while not isinstance(opens_at := await self._world.write(self._check, address, doubted_at), bool):
                await self._world.clock.until(opens_at)
            del self._line[address.id]

    async def _check(
        self, session: Session, router: Router, address: Address, doubted_at: float | None
    ) -> bool | float:
        if (claimed := await claim_check(session, router, address, DEVICE, doubted_at)) is True:
            await judge_check(session, router, self._world.shop.ask(router, address))
        return claimed
