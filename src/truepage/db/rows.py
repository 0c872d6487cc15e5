"""Defines the rows that hold a page. The fields of each are its columns, in the order in which queries select them."""

from typing import Literal

from msgspec import Struct

from truepage.config.values import Device
from truepage.model.copy import Trust
from truepage.model.job import RenderJob, RenderLease, SkipReason
from truepage.model.page import Agreement, CallFailure, Condition, FailedChecks
from truepage.model.serve_tally import ServeTally
from truepage.model.structs import Frozen


class Row(Struct, array_like=True, gc=False):
    pass


class TargetRow(Row):
    id: str
    key: str
    site: str
    route: str
    lane: int | None
    rank: float | None
    leased_until: float | None
    listed: bool
    discovered: bool
    suppressed: SkipReason | None
    orphaned_at: float | None
    asked_at: float
    crawls: int
    checked_at: float
    held: bool
    entity: str | None
    condition: Condition | None
    state: str
    by_inputs: bool


class TargetState(Frozen, frozen=True, rename={"jobs": "turns"}):
    """The JSON in a target's `state` column, which holds what no query searches by."""

    created_at: float
    jobs: dict[Device, RenderJob]
    lease: RenderLease | None = None
    lastmod: float | None = None
    reopened_at: float = 0
    lastmod_was_ahead: bool = False
    call_failure: CallFailure | None = None
    wanted_at: float = 0
    agreement: Agreement | None = None
    linked: bool = False
    is_new: bool = False
    failed_checks: FailedChecks | None = None


class ServedColumns(Row):
    """The columns of a copy that are needed to serve it."""

    url_id: str
    kind: Literal["render", "brief", "raw", "negative"]
    status: int
    headers: str
    body: str | None
    read_at: float
    route: str
    expires_at: float | None
    wrong_at: float | None
    confirmed_at: float
    verified_at: float
    checked_at: float
    check_after: float
    check_state: Literal["", "owed", "under-way"]
    outdated_at: float | None
    renewed_at: float
    change_gap: float | None
    modified_at: float | None
    fully_checked_at: float
    serves: int

    def last_modified(self) -> float | None:
        """A copy that an earlier release stored can't have changed since it was read."""
        return self.modified_at or (self.read_at // 1 if self.kind == "render" else None)


class HitRow(ServedColumns):
    invalidations: str | None
    """This lists the invalidations only if one of them is later than the copy."""


class CopyRow(ServedColumns):
    """Each of `wrong_by`, `counted` and `vouched` is a list of names with spaces between them."""

    device: Device
    key: str
    canonical: str | None
    canonical_at: float
    names_itself: bool
    entity: str | None
    size: int
    asked_at: float
    wrong_by: str | None
    counted: str
    vouched: str
    doubtful: bool
    record: str | None
    inputs: str | None
    unchecked: str | None
    earlier_serves: int = 0
    served_at: float = 0
    pending_serves: int = 0
    pending_at: float = 0
    suspected_by: str | None = None
    placeholder: bool = False

    def trust(self) -> Trust:
        return Trust(
            *(self.wrong_at, self.confirmed_at, self.verified_at, tuple((self.wrong_by or "").split())),
            *(self.outdated_at, self.renewed_at, self.suspected_by),
        )

    def tally(self) -> ServeTally:
        return ServeTally(self.serves, self.earlier_serves, self.served_at, self.pending_serves, self.pending_at)
