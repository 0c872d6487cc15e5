"""What a render amounts to: a page to keep, a verdict against keeping it, or a failure."""

from typing import Literal

from truepage.core import urls
from truepage.core.facts.reader import Reading, header_says_noindex
from truepage.core.pages import Substance, Verdict
from truepage.core.rendered import REDIRECTS, NoSnapshot, Snapshot
from truepage.core.routes import Address, Router
from truepage.core.value import Value

_GONE = (404, 410, 451)
_ENOUGH_TEXT = 200


class Keep(Value, frozen=True):
    substance: Substance
    doubtful: bool


class NotHtml(Value, frozen=True):
    pass


class Failure(Value, frozen=True):
    cause: Literal["unreachable", "timeout", "crash", "too-large", "http-error", "incomplete"]
    message: str


Result = Keep | Verdict | NotHtml | Failure


def judge(
    snapshot: Snapshot | NoSnapshot,
    reading: Reading | None,
    address: Address,
    router: Router,
    *,
    previous: Substance | None = None,
    listed: bool = False,
    canonical_in_rotation: bool = False,
) -> Result:
    if isinstance(snapshot, NoSnapshot):
        return Failure(snapshot.cause, snapshot.message)
    status, location = snapshot.status, dict(snapshot.headers).get("location")
    if status in _GONE:
        return Verdict("http-gone", declared=snapshot.declared)
    redirects = status in REDIRECTS and location
    if status != 200 and not redirects:
        return Failure("http-error", f"{'the page declared' if snapshot.declared else 'the origin answered'} {status}")
    if snapshot.html is None and not redirects:
        return NotHtml()
    substance = _substance(reading)
    if snapshot.troubles and not snapshot.declared and not _enough(substance, previous):
        return Failure("incomplete", f"too little was drawn after {'; '.join(snapshot.troubles[:3])}")
    if redirects:
        return Verdict("redirect", location, snapshot.declared)
    robots = [value for name, value in snapshot.headers if name == "x-robots-tag"]
    if (reading and reading.noindex) or header_says_noindex(robots):
        return Verdict("noindex")
    canonical = canonical_key(reading, router)
    if canonical and canonical != address.key and not listed:
        if urls.document(canonical) != urls.document(address.key):
            return Verdict("canonical-mismatch", canonical)
        if canonical_in_rotation:
            return Verdict("canonical-variant", canonical)
    return Keep(substance, doubtful=snapshot.strained)


def canonical_key(reading: Reading | None, router: Router) -> str | None:
    """The page's canonical, spelled as a key if it is on a site."""
    if not reading or not reading.record.canonical:
        return None
    located = router.locate(reading.record.canonical)
    return located.key if isinstance(located, Address) else reading.record.canonical


def outcome(result: Result) -> str:
    """Its name in metrics, logs and reports."""
    match result:
        case Keep():
            return "doubtful" if result.doubtful else "stored"
        case Verdict():
            return result.reason
        case NotHtml():
            return "not-html"
        case Failure():
            return result.cause


def _substance(reading: Reading | None) -> Substance:
    if reading is None:
        return Substance(h1=False, product=False, text_length=0)
    return Substance(bool(reading.record.h1), reading.record.product is not None, reading.text_length)


def _enough(found: Substance, previous: Substance | None) -> bool:
    if previous is None:
        return found.h1 or found.text_length >= _ENOUGH_TEXT
    return (
        found.h1 >= previous.h1 and found.product >= previous.product and 2 * found.text_length >= previous.text_length
    )
