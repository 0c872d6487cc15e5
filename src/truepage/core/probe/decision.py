"""The one decision that every asker runs, on all of a URL's copies. Each is judged on its own record:

1. An observation older than the baseline is dropped; one older than a copy neither condemns nor confirms it.
2. A change that the copy can't be shown to have caught up with triggers it.
3. So does an armed field that disagrees, unless a render since the last trigger said the same: then it is held.
4. A copy that is already wrong is triggered again only by a change, or checks would keep voiding its render.
5. Otherwise the copy is confirmed if a field agreed and none disagreed, and every slot with no field is as it was
   before the render. It is verified if nothing changed either.
6. A copy that can't be shown to have a slot's value is rendered again, and serves meanwhile.
"""

import math
from collections.abc import Collection
from typing import Literal, NamedTuple

import msgspec

from truepage.config.values import Device
from truepage.core import schedule
from truepage.core.pages import Copy, Page, Urgency
from truepage.core.probe import baselines, failures, holds
from truepage.core.probe.baselines import Difference
from truepage.core.probe.evidence import Evidence
from truepage.core.probe.observations import Observation
from truepage.core.probe.rules import Field, Rule

Outcome = Literal["seeded", "rebaselined", "unchanged", "changed", "failed"]

_LONGEST_LAG = 86400


class Terms(NamedTuple):
    now: float
    first_retry: float
    disarmed: Collection[str] = ()
    dry_run: bool = False
    may_trigger_mismatch: bool = True
    verifiable_at: float | None = None
    """The instant of the latest invalidation that verification can lift."""
    may_render_unproven: bool = False


class Detection(NamedTuple):
    """A copy in service that differs from the origin."""

    device: Device
    field: str
    right_at: float
    serves: int


class Decision(msgspec.Struct):
    page: Page
    outcome: Outcome
    changed_slots: list[str] = []
    ignored: bool = False
    caught_up: bool = False
    mismatch: bool = False
    held: bool = False
    verified: bool = False
    triggered: list[Device] = []
    unexplained: bool = False
    """Triggered by a mismatch with no change behind it, which is what a pass's cap counts."""
    deferred: bool = False
    unproven: bool = False
    """Filed because a slot can neither be compared, nor be shown to be as it was before the render."""
    may_be_gone: bool = False
    differing: dict[str, Field] = {}
    """The fields that disagreed, by label, disarmed ones included."""
    witnessed: list[tuple[Field, bool]] = []
    """For the guard: comparisons that count, and whether each agreed."""
    detections: list[Detection] = []


def decide(page: Page, rule: Rule, seen: Observation, terms: Terms) -> Decision:
    noted = failures.noted(page, seen)
    if seen.error is not None:
        gone = seen.gone and failures.may_be_gone(noted) and bool(page.baseline or terms.may_render_unproven)
        return Decision(page if terms.dry_run else noted, "failed", may_be_gone=gone)
    if page.baseline and seen.asked_at < page.baseline.read_at:
        return Decision(page, "unchanged")
    found = baselines.difference(rule, page.baseline, seen)
    outcome: Outcome = found.start or ("changed" if found.shown else "unchanged")
    baseline = baselines.advanced(rule, page.baseline, seen, found, dry_run=terms.dry_run)
    decision = Decision(
        noted.but(baseline=baseline), outcome, found.slots, ignored=bool(found.slots and not found.shown)
    )
    judge = _Judge(decision, rule, seen, found, terms)
    for device in page.devices():
        judge.device(device)
    decision.caught_up &= not decision.triggered
    if terms.dry_run:
        decision.page, decision.witnessed = page.but(baseline=baseline), []
    elif decision.page.target:
        decision.page = decision.page.with_target(checked_at=max(decision.page.target.checked_at, seen.sent_at))
    return decision


class _Judge:
    def __init__(self, decision: Decision, rule: Rule, seen: Observation, found: Difference, terms: Terms) -> None:
        self._decision = decision
        self._rule = rule
        self._seen = seen
        self._changes = found.shown
        self._slots = found.slots
        self._is_first = found.start is not None
        self._terms = terms
        self._alike: dict[tuple[str | None, str], Evidence] = {}

    def device(self, device: Device) -> None:
        copy = self._decision.page.judged(device)
        if copy is None:
            if self._changes:
                self._trigger(device, [])
        elif copy.read_at <= self._seen.asked_at:
            self._copy(device, copy)
        elif copy.read_at <= self._seen.answered_at and self._unmapped_change():
            # It may have read the origin just before the change, and no later comparison would show that.
            self._decision.page = schedule.file(self._decision.page, self._terms.now, Urgency.ASKED, [device])

    def _unmapped_change(self) -> bool:
        mapped = {field.path for field in self._rule.fields if field.id not in self._terms.disarmed}
        return bool(self._decision.page.target and self._changes.keys() - mapped)

    def _copy(self, device: Device, copy: Copy) -> None:
        decision, asked_at, evidence = self._decision, self._seen.asked_at, self._evidence(copy)
        copy = self._witness(copy, evidence).but(checked_at=asked_at, check_after=0, check_state="")
        if any(field.fact == "canonical" for field in evidence.agreeing):
            copy = copy.but(canonical_at=asked_at)
        decision.page = decision.page.with_copy(device, copy)
        held: list[Field] = []
        if copy.wrong_at is None:
            decision.page, held = holds.review(
                decision.page, device, evidence, self._seen, self._terms.now, self._terms.first_retry
            )
        mismatched = [field for field in evidence.disagreeing if field not in held]
        decision.held |= bool(held)
        decision.mismatch |= bool(mismatched)
        if mismatched and copy.wrong_at is None:
            decision.detections.append(Detection(device, mismatched[0].label, copy.right_at, copy.serves))
        proven = all(evidence.caught_up(path, old) for path, old in self._changes.items())
        if self._changes and (not proven or copy.wrong_at is not None):
            self._trigger(device, mismatched)
        elif copy.wrong_at is not None:
            if copy.wrong_by:
                self._blame(device, [*copy.wrong_by.split(), *(field.id for field in mismatched)])
        elif mismatched:
            self._mismatch(device, mismatched)
        else:
            decision.caught_up |= bool(self._changes)
            unproven = self._unproven(device, copy, evidence)
            if evidence.agreeing and not held and not (unproven and unproven & evidence.unmapped()):
                self._confirm(device, copy, verifies=not self._changes and evidence.verifies())
            if unproven or (self._is_first and self._seen.literal):
                self._render_again(device, copy)

    def _unproven(self, device: Device, copy: Copy, evidence: Evidence) -> set[str]:
        """The paths that were not compared, and whose value may be younger than the copy."""
        page = self._decision.page
        assert page.baseline
        if page.target and copy.kind == "render" and page.turn(device).without_baseline:
            return evidence.uncompared()
        younger = {path for path, (_, since) in page.baseline.values.items() if since >= copy.read_at}
        return younger and younger & evidence.uncompared()

    def _render_again(self, device: Device, copy: Copy) -> None:
        page = self._decision.page
        if not (self._terms.may_render_unproven and copy.kind == "render" and page.target):
            return
        # One that has been filed since, and is backing off, is left to its back-off.
        if device in page.target.turns and page.turn(device).filed_at < copy.read_at:
            self._decision.page = schedule.file(page, self._terms.now, Urgency.ROUTINE, [device])
            self._decision.unproven = True

    def _evidence(self, copy: Copy) -> Evidence:
        """The devices of a URL nearly always claim the same, so it is compared once."""
        if (claims := (copy.record, copy.vouched)) not in self._alike:
            key = self._decision.page.key
            self._alike[claims] = Evidence(self._rule, copy, self._seen.values, self._terms.disarmed, key)
        return self._alike[claims]

    def _witness(self, copy: Copy, evidence: Evidence) -> Copy:
        """Each render counts once. A disagreement counts only if the copy was read after the value appeared."""
        decision, counted, baseline = self._decision, copy.counted.split(), self._decision.page.baseline
        assert baseline
        for field, agrees in evidence.compared:
            if not agrees:
                decision.differing[field.label] = field
            since = baseline.values.get(field.path, ("", copy.read_at))[1]
            # Soon after a real change, a page that disagrees may have come from a cache that lags.
            steady = (
                field.slot not in self._slots and since + _LONGEST_LAG * (field.path in baseline.changed) < copy.read_at
            )
            # A raw copy is the shell, whose placeholders say nothing about a mapping.
            if field.id not in counted and (agrees or steady) and copy.kind == "render":
                decision.witnessed.append((field, agrees))
                counted.append(field.id)
        return copy.but(counted=" ".join(counted))

    def _mismatch(self, device: Device, fields: list[Field]) -> None:
        explained = any(field.slot in self._slots for field in fields)
        if not (explained or self._terms.may_trigger_mismatch):
            self._decision.deferred = True
            return
        self._decision.unexplained |= not explained
        before = self._decision.page
        self._trigger(device, fields)
        self._blame(device, [field.id for field in fields])
        if before.target and before.turn(device).filed_at > before.copies[device].read_at:
            # An earlier filing is put after the trigger, so that it stands if the trigger is taken back.
            page = self._decision.page
            self._decision.page = page.with_turn(device, filed_at=math.nextafter(page.turn(device).filed_at, math.inf))

    def _blame(self, device: Device, ids: list[str]) -> None:
        """The mark is lifted if all of these fields are disarmed."""
        page = self._decision.page
        blamed = page.copies[device].but(wrong_by=" ".join(dict.fromkeys(ids)))
        self._decision.page = page.with_copy(device, blamed)

    def _trigger(self, device: Device, fields: list[Field]) -> None:
        self._decision.triggered.append(device)
        owed: dict[str, str | None] = {field.path: None for field in fields} | self._changes
        page = schedule.trigger(self._decision.page, self._terms.now, [device], owed)
        self._decision.page = holds.dispute(page, device, fields, self._seen)

    def _confirm(self, device: Device, copy: Copy, *, verifies: bool) -> None:
        asked_at, instant = self._seen.asked_at, self._terms.verifiable_at
        if verifies and instant is not None and max(copy.read_at, copy.verified_at) <= instant < asked_at:
            self._decision.verified = True
        confirmed = copy.but(confirmed_at=asked_at, serves=0, verified_at=asked_at if verifies else copy.verified_at)
        self._decision.page = self._decision.page.with_copy(device, confirmed)
