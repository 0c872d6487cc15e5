"""Checks pages by their inputs, and stores the findings."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from truepage.checking.inputs import storage
from truepage.checking.inputs.asking import Asker
from truepage.checking.inputs.decision import Evidence, Verdict, judge
from truepage.checking.inputs.refresh import Refresher, may_be_asked
from truepage.checking.rules.decision import Decision
from truepage.config.values import Device
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.metrics.declared import DRY_RUN_PROBES, PROBES, RENDERS_SAVED
from truepage.model import findings
from truepage.model.copy import Copy
from truepage.model.events import Difference, ServedWrong
from truepage.model.findings import Confirmed, Finding, Outdated, Suspect, Wrong
from truepage.model.freshness import invalidation_times
from truepage.model.page import Page
from truepage.model.routes import Address, Router
from truepage.model.structs import replace

LABEL = "inputs"
"""This stands in for a rule's label in metrics and in a pass's record."""
AUDITS_OF_IGNORED = 1 / 50
_LATE = "its inputs could not be asked in time"


class PageCheck(NamedTuple):
    address: Address
    verdicts: dict[Device, tuple[Copy, Verdict]]
    struggling: bool = False
    mended: tuple[Device, ...] = ()
    """These copies replaced ones that were found changed after the check, or its pass, had begun."""
    since: float = 0
    """If the check is complete, none of its answers is older than this."""
    is_late: bool = False
    """An input that was due has not been heard from, and its copy is not known to be wrong."""

    @property
    def is_complete(self) -> bool:
        """Whether every input that was due was asked, and no host struggled."""
        return not (self.struggling or self.is_late)

    @property
    def has_failed(self) -> bool:
        return self.struggling or any(verdict.has_failed for _, verdict in self.verdicts.values())

    @property
    def is_answered(self) -> bool:
        """Whether it has learned all that asking can tell. Nothing less ends a copy's doubt."""
        return self.is_complete and not self.has_failed


class InputChecker:
    def __init__(self, store: Store, asker: Asker) -> None:
        self._store = store
        self.refresher = Refresher(store, asker)

    async def check(
        self,
        router: Router,
        page: Page,
        address: Address,
        since: float,
        source: str,
        *,
        endpoint: str | None = None,
        prepaid: Counter[str] | None = None,
        retry_before: float = 0,
    ) -> PageCheck:
        [check] = await self.check_all(
            router, [page], [address], since, source, endpoint=endpoint, prepaid=prepaid, retry_before=retry_before
        )
        return check

    async def check_all(
        self,
        router: Router,
        pages: Sequence[Page],
        addresses: Sequence[Address],
        since: float,
        source: str,
        *,
        endpoint: str | None = None,
        prepaid: Counter[str] | None = None,
        retry_before: float = 0,
        dry_run: bool = False,
    ) -> list[PageCheck]:
        """Asks the inputs that nobody has asked since then, or only an endpoint's. The caller stores the results."""
        wanted = [ids_to_ask(page, endpoint) for page in pages]
        ids = list(dict.fromkeys(chain.from_iterable(wanted)))
        struggling = await self.refresher.refresh(
            router, ids, since, source, prepaid=prepaid, retry_before=retry_before, dry_run=dry_run
        )
        checks = await self._store.read(partial(judge_pages, addresses=addresses, since=since, router=router))
        return [
            check._replace(struggling=not struggling.isdisjoint(own)) for check, own in zip(checks, wanted, strict=True)
        ]


def ids_to_ask(page: Page, endpoint: str | None = None) -> list[str]:
    recorded = [copy.inputs for device in page.copies if (copy := checkable(page, device)) and copy.inputs]
    uses = [use for inputs in recorded for use in inputs.uses if use.id != inputs.build]
    return list(dict.fromkeys(use.id for use in uses if endpoint in (None, use.endpoint)))


def checkable(page: Page, device: Device) -> Copy | None:
    copy = page.rendered(device)
    return copy if copy and copy.inputs and copy.inputs.uses else None


async def judge_pages(
    session: Session, addresses: Sequence[Address], since: float = 0, router: Router | None = None
) -> list[PageCheck]:
    """This only reads, so that parsing a page holds no lock. Answers from before `since` confirm nothing.

    The inputs that the `router` excludes are left out, since no check could ever hear from them.
    """
    reader, found, pages = storage.EvidenceReader(session), [], await session.pages(addresses)
    await reader.load_for(pages)
    for address, page in zip(addresses, pages, strict=True):
        verdicts, is_late = {}, False
        for device in page.copies:
            if copy := checkable(page, device):
                evidence = await reader.about(copy)
                evidence = {key: one for key, one in evidence.items() if not router or may_be_asked(router, one.input)}
                verdict = judge(copy, evidence, await reader.shown(copy, evidence), session.now)
                if verdict.kind == "confirmed" and verdict.at < since:
                    verdict = Verdict("unknown", verdict.at, error=_LATE)
                verdicts[device] = copy, verdict
                is_late |= verdict.kind != "wrong" and _is_late(copy, evidence, since)
        mended = [
            one for one, (copy, _) in verdicts.items() if copy.inputs and copy.inputs.mends and copy.read_at > since
        ]
        found.append(PageCheck(address, verdicts, mended=tuple(mended) if since else (), since=since, is_late=is_late))
    return found


def _is_late(copy: Copy, evidence: Mapping[str, Evidence], since: float) -> bool:
    """This asks the inputs and not the verdict, which tells only the weightiest thing that was found."""
    assert copy.inputs
    states = (one.input.state for key, one in evidence.items() if key != copy.inputs.build)
    return any(max(copy.read_at, one.asked_at, 0 if one.struggled else one.failed_at) < since for one in states)


async def store_check(
    session: Session,
    router: Router,
    check: PageCheck,
    source: str | None,
    *,
    dry_run: bool = False,
    counts_from: float | None = None,
) -> Decision | None:
    """Returns what a pass counts, or None if the page has no copy with inputs. With no `source`, only changes count.

    The time until the page's next check `counts_from` now, unless another time is given.
    """
    page, dry_run = await session.page(check.address), dry_run or router.settings.change_probe.dry_run
    by_verdict: list[tuple[Verdict, list[Device]]] = []
    mended = list(check.mended)
    for device, (judged, verdict) in check.verdicts.items():
        # Since the page was judged, it may have had a new render, or a later answer may have outdated it.
        copy, has_changed = page.rendered(device), verdict.has_changed
        if not copy or copy.read_at != judged.read_at:
            mended += [device] * has_changed
        elif verdict.kind != "confirmed" or copy.trust.outdated_at == judged.trust.outdated_at:
            # One change that both devices' inputs had is one finding.
            others = [one.at for _, one in check.verdicts.values() if one._replace(at=0) == verdict._replace(at=0)]
            verdict = verdict._replace(at=max(others)) if has_changed else verdict
            if same := next((devices for other, devices in by_verdict if other == verdict), None):
                same.append(device)
            else:
                by_verdict.append((verdict, [device]))
    if not (by_verdict or mended):
        return None
    kinds = {verdict.kind for verdict, _ in by_verdict}
    has_changed = bool(mended or kinds - {"confirmed", "unknown"})
    decision = Decision(page, "changed" if has_changed else "failed" if "unknown" in kinds else "unchanged")
    decision.triggered += mended
    decision.ignored = decision.outcome == "unchanged" and any(
        verdict.ignored - {"volatile"} for verdict, _ in by_verdict
    )
    invalidated_at = invalidation_times(await session.covers(), check.address).verifiable
    for verdict, devices in by_verdict:
        decision.triggered += devices * (verdict.kind in ("wrong", "outdated"))
        decision.changed_slots += [field for field in verdict.fields if field not in decision.changed_slots]
        if finding := _finding(page, verdict, devices, source, invalidated_at):
            page, events = findings.apply(
                page,
                replace(finding, action="count") if dry_run and isinstance(finding, Wrong) else finding,
                session.now,
            )
            decision.events += events
    decision.verified = any(event.kind == "verified" for event in decision.events)
    if dry_run:
        session.put(decision.page, *(event for event in decision.events if isinstance(event, ServedWrong)))
    else:
        if decision.ignored and source and random.random() < AUDITS_OF_IGNORED:
            page, _ = findings.apply(page, Suspect(source="audit", reason="audit"), session.now)
        session.put(
            _stamped(page, check, counts_from or session.now) if source else page,
            *decision.events,
        )
    if source:
        session.after_commit(PROBES.add, LABEL, decision.outcome)
        if dry_run:
            session.after_commit(DRY_RUN_PROBES.add, LABEL, decision.outcome)
        elif decision.ignored or decision.verified:
            session.after_commit(RENDERS_SAVED.add, "ignored" if decision.ignored else "verified")
    return decision


def error_of(check: PageCheck) -> str | None:
    return next((verdict.error for _, verdict in check.verdicts.values() if verdict.kind == "unknown"), None)


def _finding(
    page: Page, verdict: Verdict, devices: list[Device], source: str | None, invalidated_at: float | None
) -> Finding | None:
    # An answer that a render brought has no source of its own.
    by, at, difference = verdict.source or source or "check", verdict.at, Difference(verdict.changed or None)
    in_service = [device for device in devices if not page.copies[device].is_wrong]
    match verdict.kind:
        case "confirmed" if source:
            return Confirmed(
                source=source, at=at, devices=devices, verifies=True, invalidated_at=invalidated_at, whole=True
            )
        # To mark a copy a second time would throw away the render that is replacing it.
        case "wrong" if in_service:
            return Wrong(source=by, at=at, devices=in_service, fields=verdict.fields, difference=difference)
        case "outdated" if in_service:
            return Outdated(source=by, at=at, devices=in_service, difference=difference, is_wide=verdict.is_wide)
        case "suspect" if unqueued := [
            one for one in in_service if page.job(one).enqueued_at < page.copies[one].read_at
        ]:
            return Suspect(source=by, at=at, devices=unqueued, reason="gone")
    return None


def _stamped(page: Page, check: PageCheck, at: float) -> Page:
    page = fully_checked(page, check.since, page.copies) if check.is_answered else page
    if not (page.target and page.target.by_inputs):
        return page
    checked_at = max(at, page.target.checked_at)
    for device, copy in page.copies.items() if check.is_complete else ():
        page = page.with_check(device, replace(copy.check, checked_at=max(at, copy.check.checked_at)))
    return page.with_target(checked_at=checked_at)


def fully_checked(page: Page, at: float, devices: Iterable[Device]) -> Page:
    """No mass change from before that time leaves these copies in doubt."""
    for device in devices:
        check = page.copies[device].check
        page = page.with_check(device, replace(check, fully_checked_at=max(at, check.fully_checked_at)))
    return page
