"""What the random histories share: a seeded story of steps, and the real worker that renders between them."""

import random

from support.rig import Rig


class RandomHistory(Rig):
    """A subclass has a `shop`, a `worker`, and an `interrupt` that may act while a render is under way."""

    def __init__(self, store, clock, seed):
        super().__init__(store, clock)
        self.chance, self.story = random.Random(seed), []

    async def play(self, steps, usual, troubles):
        """`usual` holds the weight of each ordinary step, and `troubles` names some more."""
        weights = usual | {getattr(self, name): 1 for name in troubles}
        self.shop.meanwhile = self.interrupt
        for _ in range(steps):
            step = self.chance.choices(list(weights), list(weights.values()))[0]
            self.story.append(step.__name__)
            await step()
            self.wait(1)
        self.shop.meanwhile = None

    async def work(self, most=1000):
        for _ in range(most):
            self.wait(0.01)
            if not (job := await self.claim()):
                return
            await self.worker.render(self.router, job)
        assert most < 1000, "the renders never stop"

    async def render_some(self):
        await self.work(self.chance.choice([1, 4, 30]))
