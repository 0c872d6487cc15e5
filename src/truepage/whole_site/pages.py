"""Says what one run has made of each page, and which pages still belong to the site."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from truepage.checking.inputs import noise
from truepage.checking.inputs.decision import Evidence
from truepage.extract.content import Content
from truepage.extract.reader import read_page
from truepage.model.copy import Copy
from truepage.model.job import RenderJob, SkipReason
from truepage.model.page import Page
from truepage.model.routes import Address
from truepage.rendering.snapshot import LoadError
from truepage.whole_site import refusals
from truepage.whole_site.renders import SavedRender

Outcome = Literal["page", "failed"] | SkipReason
_MISSING_PART = "a part of it may be missing after {}; if the page doesn't need that, name it in render.block"


@dataclass(frozen=True)
class SitePage:
    address: Address
    outcome: Outcome
    render: Callable[[], SavedRender]
    """Reads its render from the disk. A page that failed may have none."""
    error: str | None = None
    destination: str | None = None
    """The canonical URL or the redirect's location, if that is why it is no `page`."""
    modified_at: float | None = None
    fingerprint: str = ""
    """It is equal for copies with the same content. A page that is skipped has none."""
    is_listed: bool = False
    was_a_page: bool = False
    """It is skipped now, but has had a copy."""


def is_right(copy: Copy | None, job: RenderJob, since: float) -> bool:
    """Whether a render or a check has shown since then that the copy is right."""
    if not copy or copy.is_wrong or job.error or copy.right_at < since:
        return False
    return copy.trust.outdated_at is None or copy.trust.outdated_at > copy.right_at


def has_another_document(evidence: Evidence) -> bool:
    """A check lets a change pass if it never shows, such as a flag in a script. But the page's file holds it."""
    (_, _, request, _), lessons, old, new, _ = evidence
    return bool(
        request.kind == "document" and old and new and noise.version(old, lessons) != noise.version(new, lessons)
    )


def judged(
    page: Page,
    address: Address,
    render: Callable[[], SavedRender],
    since: float,
    site_wide: Collection[int] = (),
    *,
    is_in_an_incident: bool = False,
) -> SitePage:
    """`site_wide` has the ids of the load errors that any address meets, such as a 401 for who is signed in."""
    assert page.target
    [(device, job)] = page.target.jobs.items()
    copy, is_listed = page.rendered(device), page.target.listed
    if job.error:
        error: str | None = _with_its_cause(job.error, render) if is_in_an_incident else job.error
    elif job.skip and (job.read_at or 0) >= since:
        # An app may answer an outage with a 404, a redirect or noindex.
        last = render()
        if not (error := _kept_out(last) or _first(one for one in _unusual(last, job) if one.kind == "outage")):
            skipped = SitePage(address, job.skip.reason, render, None, job.skip.destination, is_listed=is_listed)
            return replace(skipped, was_a_page=job.summary is not None)
    elif copy and is_right(copy, job, since):
        if not (error := _doubt(render(), address, job, site_wide) if copy.doubtful else _kept_out(render())):
            fingerprint = job.version.shown + job.version.markup if job.version else ""
            return SitePage(address, "page", render, None, None, copy.modified_at, fingerprint, is_listed)
    else:
        error = "it was not rendered, since the site stopped answering or asked for a long pause"
    return SitePage(address, "failed", render, error, is_listed=is_listed)


def during_an_incident(page: SitePage) -> SitePage:
    """The first few pages to break were believed, since nothing was known against them then."""
    if page.outcome != "page" and page.outcome != "failed" and page.was_a_page:
        return replace(page, outcome="failed", error="many pages have broken together, so this one was not believed")
    return page


def unless_refused(page: SitePage, not_found: SavedRender | None) -> SitePage:
    """Fails a page that was refused its data. It may look like any page, or like the not-found screen."""
    if page.outcome in ("failed", "redirect", "noindex") or (render := page.render()).status != 200:
        return page
    refusal = refusals.of_its_data(render, page.address, not_found)
    return replace(page, outcome="failed", error=_first([refusal])) if refusal else page


def _with_its_cause(error: str, render: Callable[[], SavedRender]) -> str:
    """A render that is set aside in an incident says only that, although it may have met the cause."""
    if met := render().load_errors:
        return f"it broke, as many pages did, after {met[0].text}"
    return error


def _first(errors: Iterable[LoadError]) -> str | None:
    return next((_MISSING_PART.format(one.text) for one in errors), None)


def _kept_out(render: SavedRender) -> str | None:
    """The user chose to do without a request in `render.block`, but not without one to a private address."""
    return _first(one for one in render.load_errors if one.is_private)


def _doubt(render: SavedRender, address: Address, job: RenderJob, site_wide: Collection[int]) -> str | None:
    """The service shows a doubtful copy for some minutes, but a file stays. So only a harmless doubt is let through."""
    errors = [one for one in render.load_errors if not refusals.is_about_the_visitor(one)]
    own = [one for one in errors if one.kind == "error" or (one.kind == "refusal" and one.id not in site_wide)]
    if error := _kept_out(render) or _first(own or _unusual(render, job)):
        return error
    content = Content(read_page(render.html or "", address.key, headers=render.headers, now=job.read_at), address, ())
    if render.load_errors and content.is_placeholder:
        return f"too little was drawn after {render.load_errors[0].text}"
    if job.summary and job.summary.shrunk and (content.reads_like_a_notice or not content.length):
        return "it has lost its content, and looks like an error screen; if it is right, add --accept"
    return None


def _unusual(render: SavedRender, job: RenderJob) -> list[LoadError]:
    usual = (job.summary and job.summary.load_errors) or ()
    return [one for one in render.load_errors if one.id not in usual]


def reachable(pages: Mapping[str, SitePage], home: str, links_of: Callable[[SitePage], list[str]]) -> set[str]:
    """Returns the keys that links lead to from the home page and the listed ones, even those with no stored page."""
    waiting = [home, *(key for key, page in pages.items() if page.is_listed)]
    found = set(waiting)
    while waiting:
        if (page := pages.get(waiting.pop())) and page.outcome not in ("failed", "http-gone"):
            new = [key for key in links_of(page) if key not in found]
            found.update(new)
            waiting += new
    return found
