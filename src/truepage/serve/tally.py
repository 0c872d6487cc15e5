"""Remembers what crawlers were given, and writes it in batches."""

import asyncio
import contextlib
import random
from functools import partial
from itertools import islice

from truepage.core.pages import Copy
from truepage.core.routes import CurrentRouter
from truepage.metrics.declared import TIMELINE_SKIPPED, WRONG_SERVES
from truepage.serve.visit import Visit
from truepage.store import demand, timeline
from truepage.store.database import StoreUnavailable
from truepage.store.store import Store

_EVERY, _EVERY_IN_A_FLOOD = 1.0, 20.0
_FLOOD = 1000
_MOST_ENTRIES = 200_000
_PER_TRANSACTION = 10_000
_MOST_RECORDED = 400


class Tally:
    """No page is right or wrong by these counts, so a batch that the store refuses is dropped."""

    def __init__(self, store: Store, router: CurrentRouter) -> None:
        self._store = store
        self._router = router
        self._answers: dict[demand.Answer, demand.Seen] = {}
        self._lately = 0

    def add(self, visit: Visit, url_id: str, copy: Copy | None, detail: str) -> None:
        read_at, confirmed_at = (copy.read_at, copy.confirmed_at) if copy else (0, 0)
        answer, now = (url_id, visit.device, read_at, confirmed_at, detail, visit.bot), self._store.now()
        self._lately += 1
        if seen := self._answers.get(answer):
            seen.times += 1
            seen.last_at = now
        elif len(self._answers) < _MOST_ENTRIES:
            self._answers[answer] = demand.Seen(1, now, now)

    async def run(self) -> None:
        """Under a flood it writes less often, since a row costs the same however many serves it adds."""
        held = 0.0
        while True:
            await asyncio.sleep(_EVERY)
            held, lately, self._lately = held + _EVERY, self._lately, 0
            if lately < _FLOOD or held >= _EVERY_IN_A_FLOOD or len(self._answers) > _MOST_ENTRIES / 2:
                held = 0
                await self.flush()

    async def flush(self) -> None:
        answers, self._answers = self._answers, {}
        entries = iter(answers.items())
        with contextlib.suppress(StoreUnavailable):
            while batch := dict(islice(entries, _PER_TRANSACTION)):
                note = partial(demand.note, answers=batch, probing=bool(self._router().rules))
                for detector, field, serves in await self._store.write(note):
                    WRONG_SERVES.add(detector, field, amount=serves)
            if self._router().settings.timeline.max_events and (recorded := _sample(answers)):
                await self._store.write(partial(timeline.note_serves, answers=recorded))


def _sample(answers: dict[demand.Answer, demand.Seen]) -> dict[demand.Answer, demand.Seen]:
    if len(answers) <= _MOST_RECORDED:
        return answers
    recorded = {answer: answers[answer] for answer in random.sample(list(answers), _MOST_RECORDED)}
    TIMELINE_SKIPPED.add(amount=sum(seen.times for answer, seen in answers.items() if answer not in recorded))
    return recorded
