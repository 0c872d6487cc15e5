"""All that is known about one URL. Decisions take a Page and return the next one."""

from enum import IntEnum
from typing import Literal

from truepage.config.values import Device
from truepage.core.routes import Address
from truepage.core.value import Value

Reason = Literal["noindex", "canonical-mismatch", "canonical-variant", "http-gone", "redirect"]
CopyKind = Literal["render", "brief", "raw", "negative"]

ROW_BYTES = 300
"""What a copy costs besides its body, so that empty ones count against `discovery.maxBytes` too."""

CheckState = Literal["", "owed", "under-way"]
"""`owed`: the render disagreed with the baseline, and the origin could not be asked."""


class Urgency(IntEnum):
    WRONG = 0
    ASKED = 1
    ROUTINE = 2


class Verdict(Value, frozen=True):
    """Why a device's render is not kept."""

    reason: Reason
    destination: str | None = None
    """The canonical or the redirect's location."""
    declared: bool = False
    """The page said so, not the origin."""
    since: float = 0
    repeats: int = 0
    """How often the wait for a listed page's next render has run out, with the same verdict after it."""
    retry_at: float = 0
    brief_repeats: int = 0
    """How often a brief copy has run out, likewise."""
    brief_until: float = 0


CANONICAL_VERDICTS = ("canonical-mismatch", "canonical-variant")


class Substance(Value, frozen=True):
    """What a stored page had, so that a render which has lost it is known. Texts are kept as checksums."""

    h1: bool
    product: bool
    text_length: int
    canonical: bool = False
    headings: tuple[int, ...] = ()
    passages: tuple[int, ...] = ()
    """The longest pieces of its own text."""
    troubles: tuple[int, ...] | None = None
    """Those that it had too, which therefore count for nothing. None if they were not recorded."""
    shrunk: bool = False
    """It replaced a fuller page, and is still in doubt."""
    read_at: float = 0


class FirstSight(Value, frozen=True):
    """A render that lost much of the stored page. It is believed if a later one gives the same."""

    read_at: float
    outcome: str
    substance: Substance


class CallFailure(Value, frozen=True):
    """The rule's call for a URL fails."""

    error: str
    since: float
    gone: bool = False
    """The answer says that there is no such thing."""
    believed: bool = False
    """The rule's other calls answer, so the page was filed to see whether it is gone too."""


class Dispute(Value, frozen=True):
    """A field that triggered a render. Once a later render disagrees in the same way, it is held."""

    label: str
    value: str
    """A digest of the origin's value."""
    at: float
    retries: int = 0
    """Above zero once held."""


class Turn(Value, frozen=True):
    """One device's place in the queue, and how its last render went."""

    due_at: float
    urgency: Urgency = Urgency.ROUTINE
    waiting: bool = False
    """A crawler is waiting for it."""
    filed_at: float = 0
    """A render that began before this is served, but does not settle the turn."""
    triggered_at: float = 0
    """A render that began before this is not served, unless it can show what `owed` asks."""
    owed: dict[str, str | None] | None = None
    """The extract paths that such a render must have caught up with, each with its old value if that changed."""
    disputes: dict[str, Dispute] = {}
    read_at: float | None = None
    setbacks: int = 0
    """Failed or doubtful renders in a row."""
    error: str | None = None
    verdict: Verdict | None = None
    substance: Substance | None = None
    first_sight: FirstSight | None = None
    without_baseline: bool = False
    """The render check is on, but the origin was not asked just before the stored copy was rendered."""


class Lease(Value, frozen=True):
    node: str
    device: Device
    at: float
    """The read time of the render."""
    until: float


class Target(Value, frozen=True):
    site: str
    route: str
    created_at: float
    turns: dict[Device, Turn]
    listed: bool = False
    discovered: bool = False
    """Only crawlers know of it, so it counts against `discovery`."""
    lease: Lease | None = None
    asked_at: float = 0
    crawls: int = 0
    lastmod: float | None = None
    lastmod_was_ahead: bool = False
    call_failure: CallFailure | None = None
    wanted_at: float = 0
    """When it left its last sitemap, or a webhook, an operator or adoption last named it."""
    reopened_at: float = 0
    orphaned_at: float | None = None
    """Since when the settings have had no place for its key."""
    checked_at: float = 0
    entity: str | None = None

    @property
    def held(self) -> list[str]:
        """The labels of its held fields."""
        return sorted({hold.label for turn in self.turns.values() for hold in turn.disputes.values() if hold.retries})

    @property
    def suppressed(self) -> Reason | None:
        verdicts = [turn.verdict for turn in self.turns.values()]
        return verdicts[0].reason if verdicts[0] and all(verdicts) else None

    @property
    def in_rotation(self) -> bool:
        return self.suppressed is None and self.orphaned_at is None


class Copy(Value, frozen=True):
    kind: CopyKind
    status: int
    headers: str
    """One `name: value` a line."""
    body: str | None
    """The hash of the body. None: the origin's reply is not HTML, and is to be proxied."""
    read_at: float
    expires_at: float | None = None
    wrong_at: float | None = None
    confirmed_at: float = 0
    verified_at: float = 0
    checked_at: float = 0
    check_after: float = 0
    """No serve check before this: one is under way, or has just failed."""
    check_state: CheckState = ""
    canonical: str | None = None
    """The document id of the canonical that it names."""
    canonical_at: float = 0
    """When the origin last agreed with that."""
    entity: str | None = None
    """For a raw or negative copy, which may have no target to be found by."""
    route: str = ""
    size: int = 0
    asked_at: float = 0
    serves: int = 0
    """Since it was last known right."""
    wrong_by: str | None = None
    """The ids of the fields that alone made it wrong, whose disarming would lift the mark."""
    counted: str = ""
    """The ids of the fields for which the guard has counted this render."""
    vouched: str = ""
    """The facts that the origin's own HTML stated alike, for a `document` rule."""
    doubtful: bool = False
    record: str | None = None

    @property
    def right_at(self) -> float:
        return max(self.read_at, self.confirmed_at)


class Baseline(Value, frozen=True):
    signature: str
    read_at: float
    values: dict[str, tuple[str, float]] = {}
    """By extract path: its value as JSON, and when that was first read."""
    literal: str | None = None
    rule: str = ""
    changed: tuple[str, ...] = ()
    """The paths whose value replaced another. The rest have had theirs since they were first read."""
    changes_in_a_row: int = 0
    """How many observations running have each found a change that may show."""


class Page(Value, frozen=True):
    id: str
    key: str
    target: Target | None = None
    copies: dict[Device, Copy] = {}
    baseline: Baseline | None = None

    def devices(self) -> list[Device]:
        return list(self.target.turns | self.copies if self.target else self.copies)

    def judged(self, device: Device) -> Copy | None:
        """The device's copy, if it is one that an observation can be about."""
        copy = self.copies.get(device)
        return copy if copy and copy.kind in ("render", "raw") else None

    def turn(self, device: Device) -> Turn:
        assert self.target
        return self.target.turns.get(device) or Turn(self.target.created_at)

    def with_target(self, **changes: object) -> "Page":
        assert self.target
        return self.but(target=self.target.but(**changes))

    def with_turn(self, device: Device, **changes: object) -> "Page":
        assert self.target
        return self.with_target(turns=self.target.turns | {device: self.turn(device).but(**changes)})

    def with_copy(self, device: Device, copy: Copy | None) -> "Page":
        others = {held: kept for held, kept in self.copies.items() if held != device}
        return self.but(copies=others | {device: copy} if copy else others)

    def rendered(self, device: Device) -> Copy | None:
        copy = self.copies.get(device)
        return copy if copy and copy.kind == "render" else None

    def targeted(
        self, address: Address, devices: tuple[Device, ...], now: float, due_at: float | None = None
    ) -> "Page":
        """With a target on the address's route that has a turn for each device."""
        if self.target:
            turns = {device: self.turn(device) for device in devices}
            return self.with_target(route=address.route.label, entity=address.entity, turns=turns, orphaned_at=None)
        turns = dict.fromkeys(devices, Turn(now if due_at is None else due_at))
        return self.but(
            target=Target(address.site, address.route.label, now, turns, checked_at=now, entity=address.entity)
        )
