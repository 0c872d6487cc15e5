"""Turns a rule's observation into findings. Every asker runs this one decision, on each of a URL's copies:

1. An observation older than the baseline is dropped. One older than a copy neither condemns nor confirms it.
2. A copy is wrong if a value has changed, unless the copy can be shown to have caught up with the change.
3. A copy is also wrong if an armed field disagrees. But if a new render has disagreed in the same way, the site's own
   page says so. Then the field is held: the copy is served, and is rendered again on the back-off.
4. Otherwise the copy is confirmed if a field agreed and none disagreed, and every slot with no field is as it was
   before the render. It is verified if nothing changed either.
5. A copy that can't be shown to have a slot's value is suspect. So is one whose call says that there is no such
   thing, once the rule's other calls have shown that the endpoint works.
"""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import msgspec

from truepage.checking.rules.call_failures import may_be_gone, with_call_failure
from truepage.checking.rules.comparators import Comparison
from truepage.checking.rules.observation import Observation
from truepage.config.values import Device
from truepage.model import findings, schedule, urls
from truepage.model.copy import CheckStatus, Copy
from truepage.model.differences import shortened
from truepage.model.events import Checked, Difference, Event, EventKind
from truepage.model.findings import Confirmed, Finding, Suspect, Wrong
from truepage.model.job import Dispute, Urgency
from truepage.model.page import Baseline, Page
from truepage.model.routes import Field, Rule
from truepage.model.structs import replace

ProbeOutcome = Literal["seeded", "rebaselined", "unchanged", "changed", "failed"]
_SIGNAL = "signal"
_LONGEST_LAG = 86400
_LARGEST_STORED = 32_768
_MOST_CHANGES_COUNTED = 10


class Options(NamedTuple):
    now: float
    first_retry: float
    disarmed: Collection[str] = ()
    dry_run: bool = False
    may_trigger_mismatch: bool = True
    verifiable_at: float | None = None
    """The time of the latest invalidation that verification can lift."""
    may_render_unproven: bool = False
    source: str | None = None


class Decision(msgspec.Struct):
    """The next page and its events, and what a pass's record counts."""

    page: Page
    outcome: ProbeOutcome
    events: list[Event] = []
    changed_slots: list[str] = []
    ignored: bool = False
    caught_up: bool = False
    mismatch: bool = False
    held: bool = False
    verified: bool = False
    triggered: list[Device] = []
    unexplained: bool = False
    """A mismatch with no change behind it made a copy wrong. `maxTriggersPerSweep` limits these."""
    deferred: bool = False
    unproven: bool = False
    """A slot can neither be compared, nor be shown to be as it was before the render."""
    may_be_gone: bool = False
    differing: dict[str, Field] = {}
    """The fields that disagreed, by label. Disarmed ones are included."""
    witnessed: list[tuple[Field, bool]] = []
    """The comparisons that the mapping guard counts, and whether each agreed."""


class _Changes(NamedTuple):
    """How an observation differs from the baseline."""

    first: Literal["seeded", "rebaselined"] | None
    """This is set when there was nothing to compare with."""
    slots: list[str]
    """All that changed, ignored ones included. `_SIGNAL` stands for a move to or from a literal."""
    shown: dict[str, str]
    """The old value of each changed path that the page may show."""


def decide(page: Page, rule: Rule, seen: Observation, options: Options) -> Decision:
    noted = with_call_failure(page, seen)
    if seen.error is not None:
        gone = seen.gone and may_be_gone(noted) and bool(page.baseline or options.may_render_unproven)
        return Decision(page if options.dry_run else noted, "failed", may_be_gone=gone)
    if page.baseline and seen.asked_at < page.baseline.read_at:
        return Decision(page, "unchanged")
    changes = _changes(rule, page.baseline, seen)
    baseline = _next_baseline(rule, page.baseline, seen, changes, dry_run=options.dry_run)
    decision = Decision(
        replace(noted, baseline=baseline),
        changes.first or ("changed" if changes.shown else "unchanged"),
        changed_slots=changes.slots,
        ignored=bool(changes.slots and not changes.shown),
    )
    judge = _Judge(decision, page.baseline, rule, seen, changes, options)
    found = judge.findings()
    decision.page = replace(decision.page, baseline=replace(baseline, agreed=judge.agreed))
    difference = _difference(page.baseline, rule, seen, decision)
    for finding in found:
        if options.dry_run and isinstance(finding, Wrong):
            finding = replace(finding, action="count")
        described = replace(finding, difference=difference) if difference else finding
        decision.page, events = findings.apply(decision.page, described, options.now)
        decision.events += events
    decision.caught_up &= not decision.triggered
    decision.verified = any(event.kind == "verified" for event in decision.events)
    if options.dry_run:
        decision.page, decision.witnessed = replace(page, baseline=baseline), []
        decision.events = [event for event in decision.events if event.kind == "served-wrong"]
        return decision
    newly_held = decision.held and not (page.target and page.target.held)
    if decision.triggered or decision.caught_up or newly_held:
        # However many findings it led to, an observation is one line of the timeline.
        kind: EventKind = "trigger" if decision.triggered else "caught-up" if decision.caught_up else "held"
        shown = difference or Difference()
        decision.events = [event for event in decision.events if event.kind == "served-wrong"]
        decision.events.append(
            Checked(kind, options.source, decision.triggered or None, shown.changed, shown.differing)
        )
    if target := decision.page.target:
        decision.page = decision.page.with_target(checked_at=max(target.checked_at, seen.asked_at + seen.age))
    return decision


class _Judge:
    """Compares each copy with the observation. It keeps the decision's counts, disputes and check times as it goes."""

    def __init__(
        self,
        decision: Decision,
        old: Baseline | None,
        rule: Rule,
        seen: Observation,
        changes: _Changes,
        options: Options,
    ) -> None:
        self._decision = decision
        self._old = old
        self._rule = rule
        self._seen = seen
        self._changes = changes
        self._options = options
        self._comparisons: dict[tuple[str | None, tuple[str, ...]], Comparison] = {}
        self.agreed: tuple[str, ...] = ()
        """The ids of the armed fields that agree with every copy so far."""

    def findings(self) -> list[Finding]:
        """Devices of which the same was found share one finding."""
        groups: list[tuple[Finding, list[Device]]] = []
        for device in self._decision.page.devices():
            for finding in self._about(device):
                if devices := next((devices for other, devices in groups if other == finding), None):
                    devices.append(device)
                else:
                    groups.append((finding, [device]))
        return [replace(finding, devices=devices) for finding, devices in groups]

    def _about(self, device: Device) -> list[Finding]:
        page, seen = self._decision.page, self._seen
        copy = page.checkable(device)
        if copy is None:
            # A skipped render has no facts, so however new it is, nothing can show that it has the change.
            return [replace(self._wrong(device, []), at=float("inf"))] if self._changes.shown else []
        if copy.read_at <= seen.asked_at:
            return self._about_copy(device, copy)
        mapped = {field.path for field in self._rule.fields if field.id not in self._options.disarmed}
        # The render may have read the origin just before the change, and no later comparison would show that.
        return [Suspect(at=seen.answered_at)] if self._changes.shown.keys() - mapped else []

    def _about_copy(self, device: Device, copy: Copy) -> list[Finding]:
        decision, shown, comparison = self._decision, self._changes.shown, self._comparison(copy)
        self._note_check(device, copy, comparison)
        held = [] if copy.is_wrong else self._held_fields(device, comparison)
        mismatched = [field for field in comparison.disagreeing if field not in held]
        decision.held |= bool(held)
        decision.mismatch |= bool(mismatched)
        if shown and (copy.is_wrong or not all(comparison.caught_up(path, old) for path, old in shown.items())):
            return [self._wrong(device, mismatched)]
        if mismatched:
            return [self._mismatch(device, copy, mismatched)]
        if copy.is_wrong:
            return []
        decision.caught_up |= bool(shown)
        found: list[Finding] = []
        unproven, source, at = self._unproven(device, copy, comparison), self._options.source, self._seen.asked_at
        if comparison.agreeing and not held and not (unproven and unproven & comparison.unmapped()):
            verifies = not shown and comparison.verifies()
            found.append(Confirmed(source=source, at=at, verifies=verifies, invalidated_at=self._options.verifiable_at))
        if (unproven or (self._changes.first and self._seen.literal)) and self._may_render_again(device, copy):
            decision.unproven = True
            found.append(Suspect(source=source, at=at, urgency=Urgency.ROUTINE, reason="unproven"))
        return found

    def _mismatch(self, device: Device, copy: Copy, fields: list[Field]) -> Wrong:
        """Returns the finding for fields that disagree although no value that shows has changed."""
        blamed = tuple(dict.fromkeys(field.id for field in fields))
        if copy.is_wrong:
            return Wrong(at=self._seen.asked_at, blamed=blamed)
        explained = any(field.slot in self._changes.slots for field in fields)
        if explained or self._options.may_trigger_mismatch:
            self._decision.unexplained |= not explained
            return replace(self._wrong(device, fields), blamed=blamed)
        self._decision.deferred = True
        labels = self._labels(fields)
        return Wrong(source=self._options.source, at=self._seen.asked_at, fields=labels, blamed=blamed, action="count")

    def _wrong(self, device: Device, fields: list[Field]) -> Wrong:
        self._decision.triggered.append(device)
        self._raise_disputes(device, fields)
        must_show: dict[str, str | None] = {field.path: None for field in fields} | self._changes.shown
        labels = self._labels(fields)
        return Wrong(source=self._options.source, at=self._seen.asked_at, fields=labels, must_show=must_show)

    def _labels(self, fields: list[Field]) -> tuple[str, ...]:
        """Names the fields that disagree, and then each other value that has changed."""
        others = [path for path in self._changes.shown if all(field.path != path for field in fields)]
        return tuple(dict.fromkeys([*(field.label for field in fields), *others]))

    def _unproven(self, device: Device, copy: Copy, comparison: Comparison) -> set[str]:
        """Returns the paths that were not compared, and whose value may be younger than the copy."""
        page = self._decision.page
        assert page.baseline
        if page.target and copy.kind == "render" and page.job(device).without_baseline:
            return comparison.uncompared()
        younger = {path for path, (_, since) in page.baseline.values.items() if since >= copy.read_at}
        return younger and younger & comparison.uncompared()

    def _may_render_again(self, device: Device, copy: Copy) -> bool:
        """A job that has been queued since the render, and is backing off, is left to its back-off."""
        page = self._decision.page
        allowed = self._options.may_render_unproven and copy.kind == "render" and page.has_job(device)
        return allowed and page.job(device).enqueued_at < copy.read_at

    def _comparison(self, copy: Copy) -> Comparison:
        """The devices of a URL nearly always claim the same, so that is compared once."""
        if (claims := (copy.claims.record, copy.claims.vouched)) not in self._comparisons:
            key, known = self._decision.page.key, self._known_to_agree(copy)
            comparison = Comparison(self._rule, copy, self._seen.values, self._options.disarmed, key, known)
            agreeing = [field.id for field in comparison.agreeing if not self._comparisons or field.id in self.agreed]
            self._comparisons[claims], self.agreed = comparison, tuple(agreeing)
        return self._comparisons[claims]

    def _known_to_agree(self, copy: Copy) -> list[str]:
        """A field that agreed at the last check still does, if its mapping, its value and the copy are the same."""
        old, values = self._old, self._seen.values
        if not old or copy.check.checked_at != old.read_at:
            return []
        fields = self._rule.fields
        return [one.id for one in fields if one.id in old.agreed and old.values[one.path][0] == values.get(one.path)]

    def _note_check(self, device: Device, copy: Copy, comparison: Comparison) -> None:
        """The guard counts each render once, and a disagreement only if the copy was read after the value appeared."""
        decision, counted, canonical_at = self._decision, copy.check.counted, copy.check.canonical_at
        baseline = decision.page.baseline
        assert baseline
        for field, agrees in comparison.compared:
            if not agrees:
                decision.differing[field.label] = field
            elif field.fact == "canonical" and field.id not in self._options.disarmed:
                canonical_at = self._seen.asked_at
            # A raw copy is the app's shell, whose placeholders say nothing about a mapping.
            if field.id in counted or copy.kind != "render":
                continue
            # Soon after a real change, a page that disagrees may have come from a cache that lags.
            lag = _LONGEST_LAG * (field.path in baseline.changed)
            since = baseline.values.get(field.path, ("", copy.read_at))[1]
            if agrees or (field.slot not in self._changes.slots and since + lag < copy.read_at):
                decision.witnessed.append((field, agrees))
                counted += (field.id,)
        check = CheckStatus(self._seen.asked_at, 0, "", canonical_at, counted, copy.check.fully_checked_at)
        decision.page = decision.page.with_check(device, check)

    def _raise_disputes(self, device: Device, fields: Sequence[Field]) -> None:
        """Remembers what made a copy wrong, so that the same disagreement is known in the next render."""
        page = self._decision.page
        if not (fields and page.target and page.has_job(device)):
            return
        disputes, at = dict(page.job(device).disputes), schedule.after_lease(page.target, self._options.now)
        for field in fields:
            value = _digest(self._seen.values[field.path])
            # A copy that waits to be replaced says nothing new, so a dispute about the same value stays as it was.
            if field.id not in disputes or disputes[field.id].value != value:
                disputes[field.id] = Dispute(field.label, value, at)
        self._decision.page = page.with_job(device, disputes=disputes)

    def _held_fields(self, device: Device, comparison: Comparison) -> list[Field]:
        """A dispute ends when its field stops disagreeing, or when the origin's value moves."""
        page = self._decision.page
        if not (page.target and (job := page.job(device)).disputes):
            return []
        held = [
            field
            for field in comparison.disagreeing
            if (earlier := job.disputes.get(field.id))
            and earlier.value == _digest(self._seen.values[field.path])
            and earlier.at < page.copies[device].read_at
        ]
        lasting = {field.id: job.disputes[field.id] for field in held}
        is_new = not all(dispute.retries for dispute in lasting.values())
        self._decision.page = page.with_job(
            device,
            disputes={name: replace(dispute, retries=dispute.retries or 1) for name, dispute in lasting.items()},
            due_at=min(job.due_at, self._options.now + self._options.first_retry) if is_new else job.due_at,
        )
        return held


def _changes(rule: Rule, baseline: Baseline | None, seen: Observation) -> _Changes:
    if baseline is None:
        return _Changes("seeded", [], {})
    if baseline.signature != seen.signature:
        return _Changes("rebaselined", [], {})
    if baseline.literal != seen.literal:
        return _Changes(None, [_SIGNAL], {_SIGNAL: ""})
    known = {slot: path for slot, path in rule.slots.items() if path in baseline.values}
    if seen.literal is None and not known:
        return _Changes("seeded", [], {})
    slots = [slot for slot, path in known.items() if baseline.values[path][0] != stored_value(seen.values[path])]
    shown = {known[slot]: baseline.values[known[slot]][0] for slot in slots if slot not in rule.ignored}
    return _Changes(None, slots, shown)


def _next_baseline(
    rule: Rule, old: Baseline | None, seen: Observation, changes: _Changes, *, dry_run: bool
) -> Baseline:
    """A dry run adds what is new, but leaves every change for a real pass to find."""
    same_call = old if old and old.signature == seen.signature else None
    if same_call and dry_run and same_call.literal != seen.literal:
        return same_call
    earlier, values = same_call.values if same_call else {}, {}
    for path, value in seen.values.items():
        stored = stored_value(value)
        stays = path in earlier and (dry_run or earlier[path][0] == stored)
        values[path] = earlier[path] if stays else (stored, seen.asked_at)
    read_at = same_call.read_at if same_call and dry_run else seen.asked_at
    if same_call is None:
        # Another call may well give the same values, and a cache may still lag behind the last change of one.
        known = old.values if old else {}
        moved = {path for path in known.keys() & values.keys() if known[path][0] != values[path][0]}
        changed = tuple(sorted(moved.union(old.changed if old else ()) & values.keys()))
        return Baseline(seen.signature, read_at, values, seen.literal, rule.label, changed)
    changed, in_a_row = same_call.changed, same_call.changes_in_a_row
    if not dry_run:
        in_a_row = min(in_a_row + 1, _MOST_CHANGES_COUNTED) if changes.shown else 0
        changed = tuple(sorted({*changed, *changes.shown} & values.keys())) if changes.shown else changed
    return Baseline(seen.signature, read_at, values, seen.literal, rule.label, changed, in_a_row)


def _difference(old: Baseline | None, rule: Rule, seen: Observation, decision: Decision) -> Difference | None:
    """Returns what the timeline shows of the observation, if anything differed."""
    changed = {}
    for slot in decision.changed_slots:
        if path := rule.slots.get(slot):
            changed[path] = shortened(old.values[path][0] if old else "", seen.values[path])
        else:
            changed[slot] = [(old and old.literal) or "values", seen.literal or "values"]
    return Difference(changed or None, list(decision.differing) or None) if changed or decision.differing else None


def stored_value(value: str) -> str:
    """A baseline keeps a huge value as its digest, which shows a change but proves nothing."""
    return value if len(value) <= _LARGEST_STORED else f"#{urls.digest(value)}"


def _digest(value: str) -> str:
    return urls.digest(stored_value(value))[:12]


def is_news(page: Page, rule: Rule, seen: Observation) -> bool:
    """Whether the observation is anything but a repeat of the baseline."""
    if seen.error is not None or (page.target and page.target.call_failure):
        return True
    changes = _changes(rule, page.baseline, seen)
    return bool(changes.first or changes.slots)
