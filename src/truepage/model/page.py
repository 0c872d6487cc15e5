"""A `Page` holds all that is known about one URL. A decision takes a page and returns the next one."""

from collections.abc import Collection
from enum import IntEnum
from typing import Literal, TypedDict, Unpack

from truepage.config.values import Device
from truepage.model.routes import Address
from truepage.model.serve_tally import ServeTally
from truepage.model.structs import Frozen, replace

SkipReason = Literal["noindex", "canonical-mismatch", "canonical-variant", "http-gone", "redirect"]
CANONICAL_SKIPS = ("canonical-mismatch", "canonical-variant")
Condition = Literal["orphaned", "suppressed", "wrong-failing", "wrong", "failing", "held", "pending", "good"]
GONE = (404, 410)
KEPT_HEADERS = ("location", "link", "x-robots-tag", "content-language")
"""The only headers of the origin or the page that a copy keeps."""

ROW_BYTES = 300
"""A copy costs this much besides its body, so that empty copies count against `discovery.maxBytes` too."""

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


class CallFailure(Frozen, frozen=True):
    """Records that the rule's call for a URL fails."""

    error: str
    since: float
    gone: bool = False
    """The answer says that there is no such thing."""
    believed: bool = False
    """The rule's other calls work, so a render was queued to see whether the page has gone too."""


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
    wanted_at: float
    reopened_at: float
    orphaned_at: float | None
    checked_at: float
    by_inputs: bool
    agreement: Agreement | None
    linked: bool
    is_new: bool


class Use(Frozen, frozen=True, array_like=True, gc=False):
    """One input of a copy, with the version of the answer that the copy's own render got."""

    id: str
    version: str
    endpoint: str
    own: bool = False
    """The request names the page, by its id or slug."""
    dispute: str = ""
    """A digest of what a check found changed, although the render after it found no such change."""
    disputes: int = 0


class Instant(Frozen, frozen=True):
    """A time in an answer that has yet to come, such as the end of a sale."""

    at: float
    endpoint: str
    path: str
    own: bool
    repeats: int = 0
    """How many renders in a row have found the time moved on a little."""


class Inputs(Frozen, frozen=True, gc=False):
    """What a copy's render fetched."""

    uses: tuple[Use, ...]
    build: str = ""
    """The id of the input that the deploy check asks on behalf of all pages with the same scripts."""
    unchecked: str | None = None
    """Why the inputs can't confirm the copy. They can still show it to be wrong."""
    instant: Instant | None = None
    rebuilds: int = 0
    """How many renders in quick succession have shown the same page with other scripts."""
    mends: bool = False
    """The copy differs from the one that it replaced, which a check had found changed."""
    borrowed: bool = False
    """The render was made for the other device."""
    sampled_build: str = ""
    """It was borrowed because a sample of other pages had agreed with this build."""


class Claims(Frozen, frozen=True, gc=False):
    """What a copy's HTML states."""

    record: str | None = None
    """The packed `Record` of its facts."""
    canonical: str | None = None
    """The document id of the canonical URL that it names."""
    vouched: tuple[str, ...] = ()
    """The facts that the origin's own HTML stated alike, which a `document` rule can therefore check."""


class Trust(Frozen, frozen=True, gc=False):
    """What findings have said about a copy. Only `findings.apply` changes it."""

    wrong_at: float | None = None
    confirmed_at: float = 0
    verified_at: float = 0
    blamed: tuple[str, ...] = ()
    """The ids of the fields that alone made it wrong. The mark is lifted if all of them are disarmed."""
    outdated_at: float | None = None
    """From this time, which may be yet to come, the copy is served only if no new render can be had."""
    renewed_at: float = 0
    """When a check of its inputs last stood in for a render."""
    suspected_by: str | None = None
    """Who had reason to ask for a render, and so has found the copy wrong if that render differs."""


class CheckStatus(Frozen, frozen=True, gc=False):
    """When a copy was last checked, and when it may next be."""

    checked_at: float = 0
    not_before: float = 0
    """No crawler's request starts a check before this time, because one is under way or has just failed."""
    state: Literal["", "owed", "under-way"] = ""
    """A check is `owed` when the render disagreed with the baseline and the origin could not be asked."""
    canonical_at: float = 0
    """When the origin last agreed with the copy's canonical URL."""
    counted: tuple[str, ...] = ()
    """The ids of the fields for which the mapping guard has counted this render."""
    fully_checked_at: float = 0
    """When it was last checked by all that can check it, which for a page with a rule is its inputs too."""


class Copy(Frozen, frozen=True, gc=False):
    """What a crawler is given for one URL and device."""

    kind: Literal["render", "brief", "raw", "negative"]
    """A `brief` copy is a skipped render. A `raw` or `negative` one is the origin's own HTML or 404."""
    status: int
    headers: str
    """Each line is `name: value`."""
    body: str | None
    """The hash of the body. It is None if the origin's reply is not HTML, and is to be proxied."""
    read_at: float
    route: str = ""
    expires_at: float | None = None
    trust: Trust = Trust()
    check: CheckStatus = CheckStatus()
    claims: Claims = Claims()
    size: int = 0
    doubtful: bool = False
    asked_at: float = 0
    entity: str | None = None
    """This is set on a raw or negative copy, which may have no target to be found by."""
    inputs: Inputs | None = None
    change_gap: float | None = None
    """For how long the page had last stayed the same. It is None for a copy that has no inputs."""
    modified_at: float | None = None
    """When the content last changed, in whole seconds. Only a `render` has this. Each change gives a later time than
    the one before, so after several changes in one second it lies a little ahead."""
    placeholder: bool = False
    """It shows a spinner or an error screen in place of content."""
    tally: ServeTally = ServeTally()

    @property
    def is_wrong(self) -> bool:
        return self.trust.wrong_at is not None

    @property
    def fresh_from(self) -> float:
        return max(self.read_at, self.trust.renewed_at)

    @property
    def right_at(self) -> float:
        """When the copy was last known to be right."""
        return max(self.read_at, self.trust.confirmed_at)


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
