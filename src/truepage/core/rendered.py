"""What a renderer is asked and what it answers, whether it is Chromium or a simulation."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from truepage.config.values import Device
from truepage.core.routes import Address, Router

KEPT_HEADERS = ("location", "link", "x-robots-tag", "content-language")
"""The only headers of the origin or the page that a copy keeps."""

REDIRECTS = (301, 302, 303, 307, 308)

MAX_PAGE_BYTES = 20_000_000
"""Of a document, and of its snapshot."""

Headers = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class MissedRequest:
    """Something that the page asked for and did not get."""

    url: str
    why: str
    blocked: bool
    """We stopped it, so it says nothing about the site's health."""


@dataclass(frozen=True)
class Snapshot:
    """The origin answered, with any status."""

    status: int
    html: str | None
    """The finished page. Empty for a redirect; None when the reply is not HTML, or its status is a failure."""
    headers: Headers = ()
    """Those in KEPT_HEADERS: lower-case names, printable ASCII values, and an absolute `location`."""
    declared: bool = False
    """The page set the status itself, by a meta tag."""
    troubles: tuple[str, ...] = ()
    """Scripts that didn't load, data requests that failed or never answered, and uncaught exceptions, in words."""
    strained: bool = False
    """One of the site's own requests answered 429 or 5xx."""
    throttled: bool = False
    """The document or one of the site's own requests answered 429 or 503."""
    retry_after: float | None = None
    """The seconds that such a reply asked us to wait."""
    missed: tuple[MissedRequest, ...] = ()
    timings: dict[str, float] = field(default_factory=dict)
    """Seconds, by phase."""
    screenshot: bytes | None = None
    document: tuple[bytes, str | None] | None = None
    """The origin's own HTML and its header's character set, where the URL's probe rule has `source: document`."""
    settled: bool = True
    """False when the page was read only because `render.timeout` was near. That is among its troubles too."""


@dataclass(frozen=True)
class NoSnapshot:
    cause: Literal["unreachable", "timeout", "crash", "too-large"]
    message: str
    """One sentence for the operator, with no secret in it."""


class Renderer(Protocol):
    async def render(self, router: Router, address: Address, device: Device) -> Snapshot | NoSnapshot:
        """Renders under the router's settings, and returns by `render.timeout`. Safe to call concurrently."""
