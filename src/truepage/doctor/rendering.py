"""Checks that a page renders, and lists its requests that failed or were blocked."""

from truepage.doctor.diagnosis import Diagnosis
from truepage.errors import UserError
from truepage.model.routes import Address, Router
from truepage.rendering.outcome import Failure, Keep, outcome_name
from truepage.rendering.preview import preview
from truepage.rendering.snapshot import Snapshot

_FIXES = {
    "unreachable": "Let this machine reach the site, or name the way there in `origin.hosts`.",
    "timeout": "Raise `render.timeout`, or add what never ends to `render.block`.",
    "crash": "Give the browser more memory, or add the heaviest scripts to `render.block`.",
    "too-large": "Put the URL on a passthrough route.",
    "http-error": "If the site's bot protection stops truepage, let a secret header through and set `origin.bypass`.",
    "incomplete": "Mend the requests or scripts that failed. An API at a private address needs `render.allowPrivate`.",
}
_FAILED_FIX = "Mend those that the content needs, and add the rest to `render.block`."
_BLOCKED_FIX = "If the content needs one, take it out of `render.block`, or add its origin to `render.allowPrivate`."


async def rendered(router: Router, address: Address) -> list[Diagnosis]:
    try:
        page, _, result = await preview(router, address)
    except UserError as error:
        return [Diagnosis("render", "fault", "the browser does not start on this machine", str(error))]
    if isinstance(result, Failure):
        diagnosis = Diagnosis("render", "fault", f"the page does not render: {result.message}", _FIXES[result.cause])
    elif isinstance(result, Keep):
        diagnosis = _has_text(result.summary.text_length)
    else:
        found = f"the page renders, but would not be kept ({outcome_name(result)})"
        diagnosis = Diagnosis("render", "warning", found, "Check the canonical URL of a page that should be indexed.")
    return [diagnosis, *(_missed(page) if page else ())]


def _has_text(characters: int) -> Diagnosis:
    if characters:
        return Diagnosis("render", "ok", f"the page renders, with {characters:,} characters of text")
    fix = "Look at it with `truepage render URL --screenshot FILE`. If it draws late, set `render.waitFor`."
    return Diagnosis("render", "fault", "the page renders with no text", fix)


def _missed(page: Snapshot) -> list[Diagnosis]:
    results = []
    for blocked, what, fix in ((False, "failed", _FAILED_FIX), (True, "were blocked", _BLOCKED_FIX)):
        if missed := tuple(f"{request.url} ({request.why})" for request in page.missed if request.blocked is blocked):
            results.append(Diagnosis("requests", "warning", f"requests of the page {what}", fix, missed))
    return results
