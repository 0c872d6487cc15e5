"""Checks that a page renders, and lists its requests that failed or were blocked."""

from typing import NamedTuple

from truepage.doctor.client import MOST_BYTES
from truepage.doctor.diagnosis import Diagnosis, quoted
from truepage.doctor.surroundings import Surroundings
from truepage.errors import UserError
from truepage.extract.content import Content
from truepage.extract.placeholder import Placeholder
from truepage.model.routes import Address, Router
from truepage.rendering.advice import LOOK, MEND_REQUESTS, advice
from truepage.rendering.outcome import Failure, Keep, outcome_name
from truepage.rendering.preview import preview
from truepage.rendering.snapshot import ANALYTICS, Snapshot

_FAILED_FIX = "Mend those that the content needs, and add the rest to `render.block`."
_BLOCKED_FIX = "If the content needs one, take it out of `render.block`, or add its origin to `render.allowPrivate`."
_UNBLOCK_FIX = "Take what the content needs out of `render.block`, or add its origin to `render.allowPrivate`."


class NewRender(NamedTuple):
    diagnoses: list[Diagnosis]
    good: Content | None = None
    """The page, if it would be kept and is no placeholder."""
    incomplete: bool = False
    """It has too little to show, and a failure that explains this."""
    causes: tuple[str, ...] = ()
    """What went wrong while it loaded."""
    fix: str = LOOK
    """How to get a good render, if this is not one."""


async def rendered(router: Router, address: Address, surroundings: Surroundings) -> NewRender:
    # This is the device whose copy Googlebot was given.
    device = "desktop" if "desktop" in router.settings.devices else router.settings.devices[0]
    try:
        page, _, result = await preview(router, address, device)
    except UserError as error:
        return NewRender([Diagnosis("render", "fault", "the browser does not start on this machine", str(error))])
    errors = page.load_errors if page else ()
    blocked = any(error.kind == "blocked" for error in errors)
    good, incomplete = None, False
    fix = _UNBLOCK_FIX if blocked else MEND_REQUESTS if errors else LOOK
    if isinstance(result, Failure):
        incomplete = result.cause == "incomplete"
        fix = fix if incomplete else advice(result.message, result.remedy).fix
        diagnosis = Diagnosis("render", "fault", f"the page does not render: {result.message}", fix)
    elif isinstance(result, Keep):
        assert page and page.html is not None
        content = surroundings.content(
            page.html.encode(errors="replace")[:MOST_BYTES].decode(errors="replace"), address
        )
        placeholder = surroundings.placeholder_in(content)
        good = None if placeholder else content
        incomplete = bool(placeholder) and any(error.kind not in ("logged", "exception") for error in errors)
        if placeholder and (placeholder.certain or incomplete):
            diagnosis = Diagnosis("render", "fault", f"the page renders with {shown_by(placeholder)}", fix)
        else:
            found = f"the page renders, with {result.summary.text_length:,} characters of text"
            diagnosis = Diagnosis("render", "ok", found)
    else:
        found = f"the page renders, but would not be kept ({outcome_name(result)})"
        diagnosis = Diagnosis("render", "warning", found, "Check the canonical URL of a page that should be indexed.")
    causes = tuple(error.text for error in errors)
    return NewRender([diagnosis, *(_missed(page) if page else ())], good, incomplete, causes, fix)


def shown_by(placeholder: Placeholder) -> str:
    return f"{quoted(placeholder.text)} in place of its content" if placeholder.text else "no text of its own"


def _missed(page: Snapshot) -> list[Diagnosis]:
    results = []
    others = [request for request in page.missed if request.why != ANALYTICS]
    for blocked, what, fix in ((False, "failed", _FAILED_FIX), (True, "were blocked", _BLOCKED_FIX)):
        if missed := tuple(f"{request.url} ({request.why})" for request in others if request.blocked is blocked):
            results.append(Diagnosis("requests", "warning", f"requests of the page {what}", fix, missed))
    if analytics := tuple(request.url for request in page.missed if request.why == ANALYTICS):
        found = "requests to analytics were blocked, so that a render counts as no visit"
        results.append(Diagnosis("requests", "ok", found, details=analytics))
    return results
