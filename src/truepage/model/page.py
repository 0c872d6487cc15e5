"""A `Page` holds all that is known about one URL. A decision takes a page and returns the next one."""

from typing import Literal, TypedDict, Unpack

from truepage.config.values import Device
from truepage.model.copy import CheckStatus, Copy
from truepage.model.job import JobChanges, RenderJob, RenderLease, SkipReason
from truepage.model.routes import Address
from truepage.model.structs import Frozen, replace

Condition = Literal["orphaned", "suppressed", "wrong-failing", "wrong", "failing", "held", "pending", "good"]


class CallFailure(Frozen, frozen=True):
    """Records that the rule's call for a URL fails."""

    error: str
    since: float
    gone: bool = False
    """The answer says that there is no such thing."""
    believed: bool = False
    """The rule's other calls work, so a render was queued to see whether the page has gone too."""


class FailedChecks(Frozen, frozen=True):
    """Records when the page's check before serving last failed, and for how long the next was put off."""

    at: float
    pause: float


class Agreement(Frozen, frozen=True):
    """Records that the page's last renders for both devices gave the same."""

    build: str
    """A digest of the scripts and styles that they used."""


class Target(Frozen, frozen=True):
    """A URL that is kept rendered."""

    site: str
    route: str
    created_at: float
    jobs: dict[Device, RenderJob]
    listed: bool = False
    """A sitemap lists it."""
    discovered: bool = False
    """Only crawlers know of it, so it counts against the limits of `discovery`."""
    lease: RenderLease | None = None
    asked_at: float = 0
    crawls: int = 0
    lastmod: float | None = None
    lastmod_was_ahead: bool = False
    call_failure: CallFailure | None = None
    failed_checks: FailedChecks | None = None
    wanted_at: float = 0
    """When it left its last sitemap, or when a webhook, an operator or an adoption last named it."""
    reopened_at: float = 0
    orphaned_at: float | None = None
    """Since when the settings have had no place for its URL."""
    checked_at: float = 0
    entity: str | None = None
    by_inputs: bool = False
    """It has no rule, and its copies have inputs, so a sweep asks those."""
    agreement: Agreement | None = None
    linked: bool = False
    """A followed link leads to it."""
    is_new: bool = False
    """The site has added the page since truepage first saw the site, and no copy of it has been stored since."""

    @property
    def held(self) -> list[str]:
        """The labels of the fields that are held."""
        return sorted({one.label for job in self.jobs.values() for one in job.disputes.values() if one.retries})

    @property
    def suppressed(self) -> SkipReason | None:
        """Why it is not rendered regularly, if the renders of all its devices were skipped."""
        skips = [job.skip for job in self.jobs.values()]
        return skips[0].reason if skips[0] and all(skips) else None

    @property
    def is_active(self) -> bool:
        return self.suppressed is None and self.orphaned_at is None


class TargetChanges(TypedDict, total=False):
    listed: bool
    discovered: bool
    lease: RenderLease | None
    asked_at: float
    lastmod: float | None
    lastmod_was_ahead: bool
    call_failure: CallFailure | None
    failed_checks: FailedChecks | None
    wanted_at: float
    reopened_at: float
    orphaned_at: float | None
    checked_at: float
    by_inputs: bool
    agreement: Agreement | None
    linked: bool
    is_new: bool


class Baseline(Frozen, frozen=True):
    """The values that the page's rule last read from the origin."""

    signature: str
    read_at: float
    values: dict[str, tuple[str, float]] = {}
    """Each extract path's value as JSON, and when that value was first read."""
    literal: str | None = None
    rule: str = ""
    changed: tuple[str, ...] = ()
    """The paths whose value replaced another. The rest have had theirs since they were first read."""
    changes_in_a_row: int = 0
    """How many observations in a row have found a change that may show on the page."""
    agreed: tuple[str, ...] = ()
    """The ids of the fields in which these values agreed with every copy that was checked at `read_at`."""


class Page(Frozen, frozen=True):
    id: str
    key: str
    """The normalised URL."""
    target: Target | None = None
    copies: dict[Device, Copy] = {}
    baseline: Baseline | None = None

    def devices(self) -> list[Device]:
        return list(self.target.jobs | self.copies if self.target else self.copies)

    def job(self, device: Device) -> RenderJob:
        assert self.target
        return self.target.jobs.get(device) or RenderJob(self.target.created_at)

    def has_job(self, device: Device) -> bool:
        return self.target is not None and device in self.target.jobs

    def rendered(self, device: Device) -> Copy | None:
        copy = self.copies.get(device)
        return copy if copy and copy.kind == "render" else None

    def checkable(self, device: Device) -> Copy | None:
        """Returns the device's copy, if it has facts that a rule can compare."""
        copy = self.copies.get(device)
        return copy if copy and copy.kind in ("render", "raw") else None

    def condition(self) -> Condition | None:
        """Returns one word for how the target is doing, which the console searches by."""
        if (target := self.target) is None:
            return None
        if not target.is_active:
            return "suppressed" if target.orphaned_at is None else "orphaned"
        failing = any(job.error for job in target.jobs.values())
        copies = [copy for device in target.jobs if (copy := self.rendered(device))]
        if any(copy.is_wrong for copy in copies):
            return "wrong-failing" if failing else "wrong"
        if failing:
            return "failing"
        if target.held:
            return "held"
        return "good" if copies else "pending"

    def with_target(self, **changes: Unpack[TargetChanges]) -> "Page":
        assert self.target
        return replace(self, target=replace(self.target, **changes))

    def with_job(self, device: Device, **changes: Unpack[JobChanges]) -> "Page":
        assert self.target
        jobs = self.target.jobs | {device: replace(self.job(device), **changes)}
        return replace(self, target=replace(self.target, jobs=jobs))

    def with_copy(self, device: Device, copy: Copy | None) -> "Page":
        if copy:
            return replace(self, copies=self.copies | {device: copy})
        return replace(self, copies={other: kept for other, kept in self.copies.items() if other != device})

    def with_check(self, device: Device, check: CheckStatus) -> "Page":
        return self.with_copy(device, replace(self.copies[device], check=check))

    def targeted(
        self, address: Address, devices: tuple[Device, ...], now: float, due_at: float | None = None
    ) -> "Page":
        """Returns the page with a target on the address's route, and a render job for each device."""
        route, entity = address.route.label, address.entity
        if self.target:
            jobs = {device: self.job(device) for device in devices}
            return replace(self, target=replace(self.target, route=route, entity=entity, jobs=jobs, orphaned_at=None))
        jobs = dict.fromkeys(devices, RenderJob(now if due_at is None else due_at))
        return replace(self, target=Target(address.site, route, now, jobs, checked_at=now, entity=entity))

    def without_negatives(self) -> "Page":
        """A sitemap or a link that leads to the page outweighs a stored 404."""
        return replace(self, copies={device: copy for device, copy in self.copies.items() if copy.kind != "negative"})

    def without_strays(self) -> "Page":
        """A device that has left the settings keeps its copy in case that was a mistake, unless the copy is wrong."""
        page = self
        for device, copy in self.copies.items():
            if copy.is_wrong and copy.kind == "render" and self.target and device not in self.target.jobs:
                page = page.with_copy(device, None)
        return page
