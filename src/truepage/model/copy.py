"""A `Copy` is what a crawler is given, with what its render fetched and what checks have said about it."""

from typing import Literal

from truepage.model.serve_tally import ServeTally
from truepage.model.structs import Frozen

GONE = (404, 410)
KEPT_HEADERS = ("location", "link", "x-robots-tag", "content-language")
"""The only headers of the origin or the page that a copy keeps."""

ROW_BYTES = 300
"""A copy costs this much besides its body, so that empty copies count against `discovery.maxBytes` too."""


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
