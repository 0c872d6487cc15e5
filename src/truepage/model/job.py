"""A `RenderJob` says when a page is next rendered for one device, and a `Lease` says who is doing it."""

from collections.abc import Collection
from enum import IntEnum
from typing import Literal, TypedDict

from truepage.config.values import Device
from truepage.model.structs import Frozen

SkipReason = Literal["noindex", "canonical-mismatch", "canonical-variant", "http-gone", "redirect"]
CANONICAL_SKIPS = ("canonical-mismatch", "canonical-variant")

# Stores and the admin API know these fields by other names.
_JSON_NAMES = {
    "enqueued_at": "filed_at",
    "failures": "setbacks",
    "load_errors": "troubles",
    "must_show": "owed",
    "pending_loss": "first_sight",
    "skip": "verdict",
    "summary": "substance",
}


class Urgency(IntEnum):
    WRONG = 0
    ASKED = 1
    ROUTINE = 2


class Skip(Frozen, frozen=True):
    """Says why a render was not kept as the page's copy."""

    reason: SkipReason
    destination: str | None = None
    """The canonical URL, or the redirect's location."""
    declared: bool = False
    """The page said so, not the origin."""
    since: float = 0
    repeats: int = 0
    """How often the wait until `retry_at` has run out, and the next render was skipped for the same reason."""
    retry_at: float = 0
    brief_repeats: int = 0
    """The same count for `brief_until`."""
    brief_until: float = 0


class ContentSummary(Frozen, frozen=True, rename=_JSON_NAMES):
    """Records what a stored page had, so that a render which loses it is noticed. Texts are kept as checksums."""

    h1: bool
    product: bool
    text_length: int
    canonical: bool = False
    headings: tuple[int, ...] = ()
    passages: tuple[int, ...] = ()
    """The longest pieces of text that the site's other pages don't have."""
    load_errors: tuple[int, ...] | None = None
    """The errors that the good render had too, and that are therefore harmless. None if they were not recorded."""
    shrunk: bool = False
    """The page replaced a fuller one, and is still in doubt."""
    read_at: float = 0


class PendingLoss(Frozen, frozen=True, rename=_JSON_NAMES):
    """A render that lost much of the stored page. It is believed if a later render gives the same."""

    read_at: float
    outcome: str
    summary: ContentSummary


class BackOff(Frozen, frozen=True, array_like=True):
    """The wait after a failure that may soon pass."""

    early_at: float
    """From then on, a crawler that has no fresh copy to get may have the page tried again."""
    until: float


class Dispute(Frozen, frozen=True):
    """A field that made a copy wrong. If the next render disagrees in the same way, the field is held."""

    label: str
    value: str
    """A digest of the origin's value."""
    at: float
    retries: int = 0
    """This is above zero once the field is held."""


class Version(Frozen, frozen=True, array_like=True):
    """The content that a device's last copy had. It outlasts the copy, so that a cache clear is no change."""

    modified_at: float
    shown: str = ""
    markup: str = ""
    """These are its `Fingerprint`, and are empty once the page has been skipped."""


class LinksRead(Frozen, frozen=True, array_like=True):
    """Records which links a render last reported."""

    digest: str
    at: float


class RenderJob(Frozen, frozen=True, rename=_JSON_NAMES):
    """Says when a page is next rendered for one device, and how its last render went."""

    due_at: float
    urgency: Urgency = Urgency.ROUTINE
    must_render: bool = False
    """Something has asked for a render that a check of the page's inputs can't stand in for."""
    waiting: bool = False
    """A crawler is waiting for it."""
    enqueued_at: float = 0
    """A render that began before this time is stored, but the job stays due."""
    triggered_at: float = 0
    """A render that began before this time is thrown away, unless it shows all of `must_show`."""
    must_show: dict[str, str | None] | None = None
    """The extract paths whose new values such a render must have, each with its old value if that changed."""
    disputes: dict[str, Dispute] = {}
    read_at: float | None = None
    failures: int = 0
    """How many renders in a row have failed or been doubtful."""
    back_off: BackOff | None = None
    error: str | None = None
    remedy: str | None = None
    """Names the fix for the `error`, as in `rendering/advice.py`."""
    skip: Skip | None = None
    summary: ContentSummary | None = None
    pending_loss: PendingLoss | None = None
    without_baseline: bool = False
    """The render check is on, but the origin was not asked just before the stored copy was rendered."""
    version: Version | None = None
    links: LinksRead | None = None


class JobChanges(TypedDict, total=False):
    due_at: float
    urgency: Urgency
    must_render: bool
    waiting: bool
    enqueued_at: float
    triggered_at: float
    must_show: dict[str, str | None] | None
    disputes: dict[str, Dispute]
    read_at: float | None
    failures: int
    back_off: BackOff | None
    error: str | None
    remedy: str | None
    skip: Skip | None
    summary: ContentSummary | None
    pending_loss: PendingLoss | None
    without_baseline: bool
    version: Version | None
    links: LinksRead | None


class Lease(Frozen, frozen=True, kw_only=True):
    """A node's claim on a piece of work. It is kept in the work's own row, so that taking it is one write."""

    node: str = ""
    until: float = 0

    def has_lapsed(self, now: float, live_nodes: Collection[str] | None = None) -> bool:
        """Whether another node may take the work."""
        return self.until <= now or (live_nodes is not None and self.node not in live_nodes)


class RenderLease(Lease, frozen=True):
    device: Device
    at: float
    """The render counts as having read the origin at this time."""
