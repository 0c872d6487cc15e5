"""Works on passes: a node with the role `watch` leases batches, asks about their pages, and stores the results."""

import asyncio
from collections import defaultdict
from functools import partial

from truepage import background
from truepage.checking.inputs.checker import InputChecker, PageCheck
from truepage.checking.pass_leasing import LeasedBatch, lease_batch
from truepage.checking.pass_results import store_batch, store_input_batch
from truepage.checking.passes import PASSES, Ended, all_endpoints
from truepage.checking.rules.probe import CALLS_AT_ONCE, BatchProber, Prober
from truepage.db.store import Store
from truepage.model.routes import CurrentRouter, Router

_POLL = 1.0


class PassRunner:
    def __init__(
        self, store: Store, router: CurrentRouter, prober: Prober, node: str, checker: InputChecker | None = None
    ) -> None:
        self._store = store
        self._checker = checker
        self._router = router
        self._node = node
        self._probers: defaultdict[str, BatchProber] = defaultdict(lambda: BatchProber(prober))
        self._batches: dict[asyncio.Task[None], LeasedBatch] = {}

    async def run(self) -> None:
        with self._store.subscribe(PASSES) as signal:
            try:
                while True:
                    router, busy = self._router(), self._busy_endpoints()
                    take = partial(lease_batch, router=router, node=self._node, busy=busy)
                    all_busy = busy and busy >= set(all_endpoints(router))
                    taken = None if all_busy else await self._store.write_with_retry(take)
                    if isinstance(taken, LeasedBatch):
                        task = asyncio.create_task(self._check(router, taken))
                        self._batches[task] = taken
                        task.add_done_callback(self._batches.pop)
                        task.add_done_callback(lambda _: signal.set())
                    elif not isinstance(taken, Ended):
                        await signal.sleep(min(_POLL, taken.at - self._store.now()) if taken else _POLL)
            finally:
                for task in self._batches:
                    task.cancel()

    def _busy_endpoints(self) -> set[str]:
        """Each endpoint gets at least two batches, so that one is asked about while the other is stored."""
        sizes: defaultdict[str, list[int]] = defaultdict(list)
        for batch in self._batches.values():
            sizes[batch.endpoint].append(len(batch.asks))
        by_inputs = self._router().input_endpoints
        return {
            name for name, asks in sizes.items() if len(asks) > 1 and (name in by_inputs or sum(asks) >= CALLS_AT_ONCE)
        }

    async def _check(self, router: Router, batch: LeasedBatch) -> None:
        try:
            if self._checker and batch.endpoint in router.input_endpoints:
                checks = await check_inputs(self._store, self._checker, router, batch)
                await self._store.write_with_retry(
                    partial(store_input_batch, router=router, batch=batch, checks=checks)
                )
            else:
                asks = [(address, rule) for address, rule in batch.asks if rule]
                results = await self._probers[batch.endpoint].probe(router, asks, batch.spacing, batch.horizon)
                await self._store.write_with_retry(partial(store_batch, router=router, batch=batch, results=results))
        except Exception as error:
            background.report_fault("checking pages", error)


async def check_inputs(store: Store, checker: InputChecker, router: Router, batch: LeasedBatch) -> list[PageCheck]:
    addresses = [address for address, _ in batch.asks]
    pages = await store.read(lambda session: session.pages(addresses))
    return await checker.check_all(router, pages, addresses, batch.horizon, batch.kind, dry_run=batch.dry_run)
