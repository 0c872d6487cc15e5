"""Makes the checks that events ask for, on a node with the role `watch`.

Only a change is stored. An answer that is as it was may come from a cache that lags, so it must not put off the
page's next ordinary check.
"""

import asyncio
from collections.abc import Sequence
from functools import partial

from truepage.checking.hook import index, queue
from truepage.checking.hook.queue import HOOK, Work
from truepage.checking.inputs import storage
from truepage.checking.inputs.checker import InputChecker, PageCheck, checkable, store_check
from truepage.checking.pacing import Pacer
from truepage.checking.rules.decision import is_news
from truepage.checking.rules.probe import Prober, probe
from truepage.checking.serve_check import store_within_limits
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.metrics.declared import HOOK_CHECKS
from truepage.model.findings import Suspect
from truepage.model.page import Page
from truepage.model.routes import Address, CurrentRouter, Router, Rule

_POLL = 1.0
_BETWEEN_INDEX_WRITES = 0.05
_AT_ONCE = 8
_BETWEEN_RENDERS = 60


class HookWatcher:
    def __init__(self, store: Store, router: CurrentRouter, prober: Prober, checker: InputChecker) -> None:
        self._store = store
        self._router = router
        self._prober = prober
        self._checker = checker
        self._pacer = Pacer(store)

    async def run(self) -> None:
        with self._store.subscribe(HOOK) as signal:
            while True:
                has_indexed, has_checked = await self.index_some(), await self.check_some()
                if not has_checked:
                    await signal.sleep(_BETWEEN_INDEX_WRITES if has_indexed else _POLL)

    async def index_some(self) -> bool:
        """Returns whether there was anything to do, as `check_some` does."""
        router = self._router()
        if await self._store.read(partial(index.is_up_to_date, router=router)):
            return False
        await self._store.write(partial(index.catch_up, router=router))
        return True

    async def check_some(self) -> bool:
        if not await self._store.read(queue.has_due):
            return False
        router = self._router()
        work = await self._store.write(partial(queue.take, router=router))
        for ids in _in_groups(list(work.pages)):
            await self._check_pages(router, work, ids)
        for ids in _in_groups(work.inputs) + _in_groups(work.shared):
            await self._ask_inputs(router, ids, work.at)
        return True

    async def _check_pages(self, router: Router, work: Work, ids: Sequence[str]) -> None:
        by_inputs, by_rule, in_doubt = dict[str, tuple[Page, Address]](), list[tuple[Page, Address, Rule]](), []
        for page in await self._store.read(lambda session: session.existing(ids)):
            if not (page.target and (address := router.stored_at(page.key))):
                continue
            rule = router.rule_for(address)
            if work.pages[page.id] == index.IN_THE_URL and _only_a_render_can_tell(router, page, rule):
                in_doubt.append(page.id)
            if rule and page.target.is_active:
                by_rule.append((page, address, rule))
            elif router.checks_inputs and any(checkable(page, device) for device in page.copies):
                by_inputs[page.id] = page, address
        calls = []
        for page, address, rule in by_rule:
            if await self._pacer.take(router, router.endpoint_of(rule, address.site), 1, HOOK):
                calls.append(asyncio.create_task(self._ask_rule(router, page, address, rule)))
        await asyncio.gather(*calls)
        if by_inputs:
            pages, addresses = zip(*by_inputs.values(), strict=True)
            checks = await self._checker.check_all(router, pages, addresses, work.at, HOOK)
            await self._store.write_with_retry(partial(_store_changes, router=router, checks=checks))
        if in_doubt and not router.settings.change_probe.dry_run:
            await self._store.write(partial(_render, ids=in_doubt))

    async def _ask_rule(self, router: Router, page: Page, address: Address, rule: Rule) -> None:
        result, outcome = await probe(self._prober, router, address, rule), "unchanged"
        if is_news(page, rule, result.observation):
            store = partial(store_within_limits, router=router, result=result, asker="hook")
            _, decision = await self._store.write_with_retry(store)
            outcome = "changed" if decision.triggered or decision.may_be_gone else decision.outcome
        HOOK_CHECKS.add("page", outcome if outcome in ("changed", "failed") else "unchanged")

    async def _ask_inputs(self, router: Router, ids: Sequence[str], since: float) -> None:
        """The watcher of inputs carries each change to the pages that use the input."""
        await self._checker.refresher.refresh(router, ids, since, HOOK)
        for one in (await self._store.read(lambda session: storage.inputs(session, ids))).values():
            answered = "changed" if one.state.changed_at >= since else "unchanged"
            HOOK_CHECKS.add("input", answered if one.state.asked_at >= since else "failed")


def _in_groups(ids: list[str]) -> list[list[str]]:
    """A group's findings are stored together, so the first page doesn't wait for the last."""
    return [ids[start : start + _AT_ONCE] for start in range(0, len(ids), _AT_ONCE)]


def _only_a_render_can_tell(router: Router, page: Page, rule: Rule | None) -> bool:
    """That is so of a page that had gone, and of one with no rule whose inputs can't confirm it."""
    assert page.target
    if not page.target.is_active:
        return page.target.suppressed == "http-gone"
    copies = [copy for device in page.copies if (copy := page.rendered(device))]
    return not rule and any(not (router.checks_inputs and copy.inputs) or copy.inputs.unchecked for copy in copies)


async def _store_changes(session: Session, router: Router, checks: Sequence[PageCheck]) -> None:
    await session.pages([check.address for check in checks])
    for check in checks:
        if decision := await store_check(session, router, check, None):
            session.after_commit(HOOK_CHECKS.add, "page", decision.outcome)


async def _render(session: Session, ids: Sequence[str]) -> None:
    """A page that is queued already or was rendered just now is left to a later look, so a flood costs few renders."""
    for page in await session.existing(ids):
        jobs = page.target.jobs.values() if page.target and not page.target.lease else ()
        is_at_rest = [
            job.read_at and job.enqueued_at <= job.read_at <= session.now - _BETWEEN_RENDERS and not job.failures
            for job in jobs
        ]
        if is_at_rest and all(is_at_rest):
            session.apply(page, Suspect(source=HOOK, reason="revalidate"))
            session.after_commit(HOOK_CHECKS.add, "page", "rendered")
