"""The stored state of a pass, which is a sweep or a canary."""

from typing import Literal

from msgspec import Struct

from truepage.model.job import Lease

PassKind = Literal["sweep", "canary"]


class PassRecord(Struct, rename="camel"):
    """Counts URLs. `probed` is always the sum of the five counts after it, and the rest overlap with those."""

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


class Batch(Lease, frozen=True):
    """URLs that one node is asking about. If the lease lapses, another node takes them."""

    ids: list[str]
    endpoint: str = ""


class Sample(Struct):
    """One rule's part of a canary."""

    taken: int = 0
    compared: int = 0
    changed: int = 0
    unanswered: int = 0
    first_look: int = 0
    """So many pages are checked, even if none of them has changed."""
    takes_turns: bool = False
    """The pages of a small site take turns. Any other sample is a fixed one."""
    may_grow: bool = True
    """Whether it goes on to `minSample` pages once one has changed."""


class Progress(Struct):
    """How far a pass has got with one endpoint. Each has its own, so that one which struggles holds up no other."""

    cursor: tuple[float, str]
    rows_read: int = 0
    struggles: int = 0
    """How many failures in a row have said that the endpoint is overloaded or down."""


class Absences(Struct):
    """Counts one rule's calls that have newly said "no such thing", and those that answered."""

    answered: int = 0
    gone: int = 0
    undecided: list[str] = []


class Pass(Struct, rename={"progress": "walks"}):
    id: int
    kind: PassKind
    dry_run: bool
    started_by: str
    began_at: float
    horizon: float
    """A sweep covers every target that was last checked before this time."""
    expected: int
    record: PassRecord
    visited: int = 0
    cursor: tuple[float, str] = (-1, "")
    """Each endpoint's progress begins here."""
    progress: dict[str, Progress] = {}
    last_endpoint: str = ""
    batches: dict[str, Batch] = {}
    samples: dict[str, Sample] = {}
    absences: dict[str, Absences] = {}
    unexplained: int = 0
    ended_at: float | None = None
    stopped: str | None = None
    tripped: list[str] = []
    held_off: list[str] = []
