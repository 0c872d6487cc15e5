"""The serve check's line, as `checking.serve_check` keeps it, on the simulated clock."""

from benchmarks.day.policies import DEVICE
from benchmarks.day.world import World
from truepage.checking.serve_check import MOST_PENDING, claim_check, store_check
from truepage.db.session import Session
from truepage.model.routes import Address, Router


class Checks:
    def __init__(self, world: World) -> None:
        self._world = world
        self._line: dict[str, tuple[Address, float | None]] = {}

    async def make(self, address: Address, invalidated_at: float | None) -> bool:
        """Returns whether the reply waited for the check. With the rate spent it doesn't, and the check follows."""
        world = self._world
        if address.id in self._line:
            return False
        if not self._line:
            if isinstance(made := await world.write(self._check, address, invalidated_at), bool):
                return made
            world.clock.start(self._work_off())
        if len(self._line) < MOST_PENDING:
            self._line[address.id] = address, invalidated_at
        return False

    async def _work_off(self) -> None:
        while self._line:
            address, invalidated_at = next(iter(self._line.values()))
            while not isinstance(opens_at := await self._world.write(self._check, address, invalidated_at), bool):
                await self._world.clock.until(opens_at)
            del self._line[address.id]

    async def _check(
        self, session: Session, router: Router, address: Address, invalidated_at: float | None
    ) -> bool | float:
        if (claimed := await claim_check(session, router, address, DEVICE, invalidated_at)) is True:
            await store_check(session, router, self._world.shop.ask(router, address))
        return claimed
