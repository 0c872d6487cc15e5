"""A pass over many URLs, and its record."""

from typing import Literal

from msgspec import Struct

from truepage.config.probe import Canary
from truepage.core.probe import failures
from truepage.core.probe.decision import Decision
from truepage.core.probe.observations import Observation

Kind = Literal["sweep", "canary"]

MOST_STRUGGLES = 50
_ERRORS_KEPT = 10
_URLS_KEPT = 20
_ENOUGH_CALLS = 20
_MOST_UNDECIDED = 500


class Record(Struct, rename="camel"):
    """Counts URLs. `probed` is always the sum of the five after it; the rest are overlaid on those."""

    probed: int = 0
    seeded: int = 0
    rebaselined: int = 0
    unchanged: int = 0
    changed: int = 0
    failed: int = 0
    caught_up: int = 0
    ignored: int = 0
    page_mismatch: int = 0
    held: int = 0
    triggered: int = 0
    deferred: int = 0
    verified: int = 0
    unproven: int = 0
    gone: int = 0
    slot_changes: dict[str, dict[str, int]] = {}
    field_mismatch: dict[str, dict[str, int]] = {}
    field_guard: dict[str, dict[str, dict[str, int | bool]]] = {}
    errors: dict[str, int] = {}
    failed_urls: dict[str, str] = {}

    def count(self, rule: str, decision: Decision, seen: Observation) -> None:
        self.probed += 1
        setattr(self, decision.outcome, getattr(self, decision.outcome) + 1)
        self.caught_up += decision.caught_up
        self.ignored += decision.ignored
        self.page_mismatch += decision.mismatch
        self.held += decision.held
        self.triggered += bool(decision.triggered)
        self.deferred += decision.deferred and not decision.triggered
        self.verified += decision.verified
        self.unproven += decision.unproven
        for counts, names in ((self.slot_changes, decision.changed_slots), (self.field_mismatch, decision.differing)):
            of_rule = counts.setdefault(rule, {})
            for name in names:
                of_rule[name] = of_rule.get(name, 0) + 1
        if seen.error and (seen.error in self.errors or len(self.errors) < _ERRORS_KEPT):
            self.errors[seen.error] = self.errors.get(seen.error, 0) + 1
        if seen.error and len(self.failed_urls) < _URLS_KEPT:
            self.failed_urls[decision.page.key] = seen.error


class Batch(Struct):
    """URLs that one node is asking about. If it dies, another takes them."""

    ids: list[str]
    node: str = ""
    until: float = 0
    endpoint: str = ""


class Sample(Struct):
    """One rule's share of a canary pass."""

    taken: int = 0
    compared: int = 0
    changed: int = 0

    def trips(self, canary: Canary) -> bool:
        return self.compared >= canary.min_sample and self.changed / self.compared >= canary.threshold


class Walk(Struct):
    """How far a pass has got with one endpoint. Each has its own, so that one which struggles holds up no other."""

    cursor: tuple[float, str]
    rows_read: int = 0
    struggles: int = 0
    """Failures in a row that say the endpoint is overloaded or down. At `MOST_STRUGGLES` it is given up."""


class Absences(Struct):
    """One rule's calls that have newly said "no such thing", beside those that answered."""

    answered: int = 0
    gone: int = 0
    undecided: list[str] = []

    def count(self, decision: Decision) -> None:
        self.answered += decision.outcome != "failed"
        self.gone += decision.may_be_gone
        if decision.may_be_gone and len(self.undecided) < _MOST_UNDECIDED:
            self.undecided.append(decision.page.id)

    def take_believed(self, *, at_the_end: bool) -> list[str]:
        """The ids of the pages to render, once enough calls have shown that the endpoint works."""
        if failures.mostly_gone(self.gone, self.answered) or not (at_the_end or self.answered >= _ENOUGH_CALLS):
            return []
        believed, self.undecided = self.undecided, []
        return believed


class Pass(Struct):
    id: int
    kind: Kind
    dry_run: bool
    started_by: str
    began_at: float
    horizon: float
    """A sweep covers every target that was last checked before this instant."""
    expected: int
    record: Record
    visited: int = 0
    cursor: tuple[float, str] = (-1, "")
    """Where each endpoint's walk begins."""
    walks: dict[str, Walk] = {}
    last_endpoint: str = ""
    batches: dict[str, Batch] = {}
    samples: dict[str, Sample] = {}
    absences: dict[str, Absences] = {}
    unexplained: int = 0
    ended_at: float | None = None
    stopped: str | None = None
    tripped: list[str] = []
    held_off: list[str] = []

    def walk(self, endpoint: str) -> Walk:
        return self.walks.get(endpoint) or self.walks.setdefault(endpoint, Walk(self.cursor))

    @property
    def given_up(self) -> list[str]:
        return [endpoint for endpoint, walk in self.walks.items() if walk.struggles >= MOST_STRUGGLES]

    def count(self, rule: str, endpoint: str, decision: Decision, seen: Observation) -> None:
        self.record.count(rule, decision, seen)
        self.unexplained += decision.unexplained
        self.absences.setdefault(rule, Absences()).count(decision)
        if (walk := self.walk(endpoint)).struggles < MOST_STRUGGLES:
            walk.struggles = walk.struggles + 1 if seen.struggling else 0
        if self.kind == "canary" and decision.outcome in ("unchanged", "changed"):
            sample = self.samples.setdefault(rule, Sample())
            sample.compared += 1
            sample.changed += decision.outcome == "changed"
