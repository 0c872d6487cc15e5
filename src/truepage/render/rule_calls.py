"""Asking a page's rule about it around its render."""

import asyncio
import contextlib
from functools import partial

from truepage.core.routes import Router
from truepage.core.schedule import Lane
from truepage.observe import render_check
from truepage.observe.probes import Sighting
from truepage.observe.renders import Prepared
from truepage.origin.probing import Prober
from truepage.store import probe_rate
from truepage.store.database import StoreUnavailable
from truepage.store.queue import Job
from truepage.store.store import Store

_RATE_PATIENCE_BEFORE, _RATE_PATIENCE_AFTER = 0.5, 2.0
_ANSWER_PATIENCE = 2.0


class RuleCalls:
    def __init__(self, store: Store, prober: Prober) -> None:
        self._store = store
        self._prober = prober

    async def before(self, router: Router, job: Job) -> Job:
        """Gives the render a baseline of its own, unless the rate or a slow endpoint would hold the render up."""
        probe = router.settings.change_probe
        if not (probe.render_check and router.rule_for(job.address)) or probe.dry_run:
            return job
        with contextlib.suppress(StoreUnavailable, TimeoutError):
            if await self._store.read(partial(render_check.is_restless, address=job.address)):
                return job
            if await self._take_call(router, job, 0 if job.lane <= Lane.WAITING_UNKNOWN else _RATE_PATIENCE_BEFORE):
                async with asyncio.timeout(_ANSWER_PATIENCE):
                    sighting = await self._ask(router, job)
                job, judged = await self._store.insist(
                    partial(render_check.judge_before, router=router, job=job, sighting=sighting)
                )
                judged.publish()
        return job

    async def after(self, router: Router, job: Job, prepared: Prepared) -> Sighting | None:
        """Asks again if the render disagrees with the baseline, or if a slot may have changed unseen during it."""
        copy = prepared.copy
        if not (router.settings.change_probe.render_check and router.rule_for(job.address)):
            return None
        if not copy or copy.status != 200:
            return None
        with contextlib.suppress(StoreUnavailable):
            why = await self._store.read(partial(render_check.reason_to_ask, router=router, job=job, copy=copy))
            if why == "disagrees" and await self._take_call(router, job, _RATE_PATIENCE_AFTER):
                return await self._ask(router, job)
            if why == "uncompared" and await self._store.write(
                partial(probe_rate.take_spare, router=router, endpoint=_endpoint(router, job))
            ):
                with contextlib.suppress(TimeoutError):
                    return await asyncio.wait_for(self._ask(router, job), _ANSWER_PATIENCE)
        return None

    async def _take_call(self, router: Router, job: Job, patience: float) -> bool:
        take = partial(probe_rate.take_for_check, router=router, endpoint=_endpoint(router, job))
        gives_up = self._store.now() + patience
        while opens_at := await self._store.write(take):
            if opens_at > gives_up:
                return False
            await asyncio.sleep(opens_at - self._store.now())
        return True

    async def _ask(self, router: Router, job: Job) -> Sighting:
        address, rule = job.address, router.rule_for(job.address)
        assert rule
        call = rule.call(address.key, address.path)
        return Sighting(address, rule, await self._prober.ask(router, address, rule, call))


def _endpoint(router: Router, job: Job) -> str:
    rule = router.rule_for(job.address)
    assert rule
    return rule.endpoint(job.address.site)
