"""Runs this node's share of every sweep and canary."""

import asyncio
import time
from collections import defaultdict
from functools import partial

import msgspec
import structlog

from truepage.core.probe.passes import Pass
from truepage.core.routes import CurrentRouter, Router
from truepage.metrics import failing_jobs
from truepage.origin.probing import Prober
from truepage.store.passes import PASSES, Later, Share
from truepage.store.store import Store
from truepage.watch import pass_steps
from truepage.watch.calls import CALLS_AT_ONCE, Calls
from truepage.watch.pass_steps import Ended

log = structlog.get_logger()

_POLL = 1.0


class Passes:
    def __init__(self, store: Store, router: CurrentRouter, prober: Prober, node: str) -> None:
        self._store = store
        self._router = router
        self._node = node
        self._calls: defaultdict[str, Calls] = defaultdict(lambda: Calls(prober))
        self._shares: dict[asyncio.Task[None], Share] = {}

    async def run(self) -> None:
        next_look = 0.0
        with self._store.alarm(PASSES) as alarm:
            try:
                while True:
                    router = self._router()
                    if router.rules and time.monotonic() >= next_look:
                        await self._store.insist(partial(pass_steps.start_scheduled, router=router))
                        next_look = time.monotonic() + _POLL
                    take = partial(pass_steps.take, router=router, node=self._node, busy=(busy := self._busy()))
                    taken = None if busy and busy >= router.endpoints.keys() else await self._store.insist(take)
                    if isinstance(taken, Share):
                        task = asyncio.create_task(self._work(router, taken))
                        self._shares[task] = taken
                        task.add_done_callback(self._shares.pop)
                        task.add_done_callback(lambda _: alarm.set())
                    elif isinstance(taken, Ended):
                        self._ended(taken.run)
                    else:
                        await alarm.sleep(
                            min(_POLL, taken.at - self._store.now()) if isinstance(taken, Later) else _POLL
                        )
            finally:
                for task in self._shares:
                    task.cancel()

    def _busy(self) -> set[str]:
        """Each endpoint gets two shares at least, so that one is asked about while the other is stored."""
        sizes: defaultdict[str, list[int]] = defaultdict(list)
        for share in self._shares.values():
            sizes[share.endpoint].append(len(share.asks))
        return {endpoint for endpoint, asks in sizes.items() if len(asks) > 1 and sum(asks) >= CALLS_AT_ONCE}

    async def _work(self, router: Router, share: Share) -> None:
        try:
            sightings = await self._calls[share.endpoint].make(router, share)
            judged, ended = await self._store.insist(
                partial(pass_steps.store_share, router=router, share=share, sightings=sightings)
            )
        except Exception as error:
            failing_jobs.failed("checking pages", error)
            log.exception("a share of a pass failed, and will be taken again")
            return
        judged.publish()
        if ended:
            self._ended(ended.run)

    def _ended(self, run: Pass) -> None:
        report = log.bind(id=run.id, dry_run=run.dry_run, **msgspec.to_builtins(run.record))
        if run.stopped:
            report.warning(f"{run.kind} stopped", because=run.stopped)
        else:
            report.info(f"{run.kind} finished")
        for rule in (*run.tripped, *run.held_off):
            log.warning(
                "a catalogue-wide change is under way", rule=rule, acted=rule in run.tripped and not run.dry_run
            )
