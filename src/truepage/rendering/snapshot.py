"""Defines what a renderer is asked and what it answers, whether it is Chromium or a simulation."""

import math
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple, Protocol

from truepage.checking.inputs.requests import Fetched
from truepage.config.values import Device
from truepage.model.routes import Address, Router
from truepage.rendering.advice import Remedy

REDIRECTS = (301, 302, 303, 307, 308)

MAX_PAGE_BYTES = 20_000_000
"""This limits both a document and its snapshot."""

ANALYTICS = "analytics"
"""This is the reason given for blocking a well-known analytics request."""
_MOST_NAMED = 5

Headers = tuple[tuple[str, str], ...]

LoadErrorKind = Literal["outage", "error", "refusal", "exception", "logged", "blocked"]
"""A request meets an outage, such as a 500, or gets an error in its JSON, or a refusal, such as a 401 or a 404.
An error boundary only logs what it has caught."""


@dataclass(frozen=True)
class MissedRequest:
    """Something that the page asked for and did not get."""

    url: str
    why: str
    blocked: bool
    """We stopped it, so it says nothing about the site's health."""


class RefusedRequest(NamedTuple):
    """The answer to a data request that the server would not fulfil."""

    status: int
    path: str


class LoadError(NamedTuple):
    """Something that went wrong while a page loaded."""

    kind: LoadErrorKind
    text: str
    id: int = 0
    """This is equal for the same error in another render."""
    is_aside: bool = False
    """A request that doesn't name the page was still open at the end, so the page has seen no failure."""
    is_private: bool = False
    """The request was blocked because it led to a private address, and not by the operator's choice."""
    refused: RefusedRequest | None = None


@dataclass(frozen=True)
class Snapshot:
    """The origin answered, with any status."""

    status: int
    html: str | None
    """The finished page. It is empty for a redirect, and None if the reply is not HTML or its status is a failure."""
    headers: Headers = ()
    """Those in KEPT_HEADERS, with lower-case names, printable ASCII values, and an absolute `location`."""
    declared: bool = False
    """The page set the status itself, by a meta tag."""
    load_errors: tuple[LoadError, ...] = ()
    subject_missing: tuple[int, ...] = ()
    """The ids of the data requests that named the page, by its id or slug, and were told that there is none."""
    subject_found: bool = False
    """A data request that named the page got data."""
    subject_failed: bool = False
    """A data request that named the page got an error."""
    strained: bool = False
    """One of the site's own requests answered 429 or 5xx."""
    throttled: bool = False
    """The document or one of the site's own requests answered 429 or 503."""
    retry_after: float | None = None
    """The seconds that such a reply asked us to wait."""
    missed: tuple[MissedRequest, ...] = ()
    timings: dict[str, float] = field(default_factory=dict)
    """The seconds that each phase took."""
    screenshot: bytes | None = None
    document: tuple[bytes, str | None] | None = None
    """The origin's own HTML and its header's character set, if the URL's rule has `source: document`."""
    fetched: tuple[Fetched, ...] = field(default=(), repr=False)
    """What the page fetched, if inputs are checked."""
    settled: bool = True
    """This is false if the page was read only because `render.timeout` was near, which is a load error too."""

    def blocked(self) -> dict[str, str]:
        """Returns the first few requests that a setting blocked, without their queries, and the reason for each."""
        found = {one.url.partition("?")[0]: one.why for one in self.missed if one.blocked and one.why != ANALYTICS}
        return dict(islice(found.items(), _MOST_NAMED))


@dataclass(frozen=True)
class NoSnapshot:
    cause: Literal["unreachable", "timeout", "crash", "too-large"]
    message: str
    """One sentence for the operator, with no secret in it."""
    remedy: Remedy | None = None


class Renderer(Protocol):
    async def render(
        self, router: Router, address: Address, device: Device, *, max_cache_age: float = math.inf
    ) -> Snapshot | NoSnapshot:
        """Renders under the router's settings, and returns by `render.timeout`. Safe to call concurrently.

        It uses no script or style sheet that was cached more than `max_cache_age` seconds ago.
        """
