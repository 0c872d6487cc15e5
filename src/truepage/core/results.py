"""What a render amounts to: a page to keep, a verdict against keeping it, or a failure."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from truepage.core import urls
from truepage.core.content import Content
from truepage.core.facts.reader import Reading, header_says_noindex
from truepage.core.not_found import Learned
from truepage.core.pages import FirstSight, Substance, Verdict
from truepage.core.rendered import REDIRECTS, NoSnapshot, Snapshot, Trouble
from truepage.core.routes import Address, Router
from truepage.core.value import Value

_GONE = (404, 410, 451)
_PASSING = ("outage", "error")
_FAILED_REQUESTS = (*_PASSING, "refusal")


class Keep(Value, frozen=True):
    substance: Substance
    doubtful: bool


class NotHtml(Value, frozen=True):
    pass


class Failure(Value, frozen=True):
    cause: Literal[
        "unreachable", "timeout", "crash", "too-large", "http-error", "incomplete", "unconfirmed", "incident"
    ]
    message: str
    retry_at: float | None = None
    """Unset, the page is tried again on the back-off."""
    first_sight: FirstSight | None = None


Result = Keep | Verdict | NotHtml | Failure


class Known(NamedTuple):
    """What was known of a page and its site before the render."""

    previous: Substance | None = None
    """That of the last good render."""
    in_doubt: bool = False
    """That render is stored in doubt."""
    out_of_retries: bool = False
    """The page's back-off has grown to its interval, so what troubles it has must be the usual ones."""
    suppressed: bool = False
    listed: bool = False
    canonical_in_rotation: bool = False
    shared: Collection[int] = ()
    not_found: Learned = Learned()


class Assessment(NamedTuple):
    result: Result
    content: Content
    loss: str | None = None
    """What the render has lost of the previous one. Unless it is a failure, the result waits for a second sight."""


def judge(snapshot: Snapshot | NoSnapshot, reading: Reading | None, address: Address, router: Router) -> Result:
    """For a page and a site of which nothing is known."""
    return assess(snapshot, reading, address, router, Known()).result


def assess(
    snapshot: Snapshot | NoSnapshot, reading: Reading | None, address: Address, router: Router, known: Known
) -> Assessment:
    content = Content(reading, address, known.shared)
    if isinstance(snapshot, NoSnapshot):
        return Assessment(Failure(snapshot.cause, snapshot.message), content)
    status, location = snapshot.status, dict(snapshot.headers).get("location")
    if status in _GONE:
        return Assessment(Verdict("http-gone", declared=snapshot.declared), content)
    redirects = status in REDIRECTS and location
    if status != 200 and not redirects:
        who = "the page declared" if snapshot.declared else "the origin answered"
        return Assessment(Failure("http-error", f"{who} {status}"), content)
    if snapshot.html is None and not redirects:
        return Assessment(NotHtml(), content, "its HTML" if known.previous and not known.suppressed else None)
    troubles = [trouble for trouble in snapshot.troubles if not _is_usual(trouble.id, known)]
    loss = _loss(content, known, troubled=bool(troubles))
    if not (snapshot.declared or redirects) and (sign := _sign_of_absence(snapshot, content, known, troubles, loss)):
        # A screen that is newer than the page's good copy may be the error that both have just met.
        is_new = known.previous and known.previous.read_at < known.not_found.changed_at
        waits = sign == "screen" and is_new and not known.suppressed
        return Assessment(Verdict("http-gone", declared=True), content, "its content" if waits else None)
    too_little = _explain(troubles, content, known) if loss else _drew_nothing(snapshot, content, known, troubles)
    if troubles and too_little and not (snapshot.declared and redirects):
        after = "; ".join(trouble.text for trouble in troubles[:3])
        return Assessment(Failure("incomplete", f"too little was drawn after {after}"), content, loss)
    if redirects:
        return Assessment(Verdict("redirect", location, snapshot.declared), content)
    if verdict := _verdict(snapshot, content, router, known):
        return Assessment(verdict, content, None if known.suppressed else loss)
    return Assessment(_keep(snapshot, content, known, troubles, loss), content, loss)


def _is_usual(trouble_id: int, known: Known) -> bool:
    return trouble_id in known.shared or bool(known.previous and trouble_id in (known.previous.troubles or ()))


def _loss(content: Content, known: Known, *, troubled: bool) -> str | None:
    if known.previous is None:
        return None
    # What was stored in doubt may be an error screen itself, which a fuller page need not resemble.
    if known.in_doubt and not content.speaks_of_trouble and content.reading.text_length > known.previous.text_length:
        return None
    return content.loss(known.previous, troubled=troubled)


def _sign_of_absence(
    snapshot: Snapshot, content: Content, known: Known, troubles: list[Trouble], loss: str | None
) -> Literal["screen", "data"] | None:
    """How a page with a 200 shows that it doesn't exist, if it does."""
    good = known.previous if not (known.suppressed or known.in_doubt) else None
    # A page that is told "not found" often throws, but one whose other requests fail may be empty for that reason.
    if any(trouble.kind in (_FAILED_REQUESTS if good else _PASSING) for trouble in troubles):
        return None
    if content.drew_little and not all(_is_usual(request, known) for request in snapshot.subject_missing):
        # What is missing may be only a part of the page, such as its reviews.
        if good and good.troubles is not None:
            absent = bool(loss) or content.replaces(good)
        else:
            absent = bool(loss) or (not content.looks_real and (content.is_placeholder or not snapshot.subject_found))
        if absent:
            return "data"
    screen = known.not_found.screen
    return "screen" if screen and not (good and troubles) and screen.matches(content) else None


def _explain(troubles: list[Trouble], content: Content, known: Known) -> bool:
    """Whether the troubles may be why a page has lost content. An exception that leaves its heading may be harmless."""
    harmless = ("logged", "exception") if known.out_of_retries else ("logged",)
    keeps_its_heading = known.previous and any(heading in content.headings for heading in known.previous.headings)
    if keeps_its_heading and not content.speaks_of_trouble:
        return any(trouble.kind not in harmless for trouble in troubles)
    return True


def _drew_nothing(snapshot: Snapshot, content: Content, known: Known, troubles: list[Trouble]) -> bool:
    if known.previous and not known.in_doubt:
        return False
    if content.is_slight and snapshot.subject_failed and not snapshot.subject_found:
        return True
    mild = all(trouble.kind in ("logged", "blocked") for trouble in troubles)
    return content.is_nearly_empty if mild else content.is_placeholder


def _verdict(snapshot: Snapshot, content: Content, router: Router, known: Known) -> Verdict | None:
    robots = [value for name, value in snapshot.headers if name == "x-robots-tag"]
    if content.reading.noindex or header_says_noindex(robots):
        return Verdict("noindex")
    canonical, key = canonical_key(content.reading, router), content.address.key
    if canonical and canonical != key and not known.listed:
        if urls.document(canonical) != urls.document(key):
            return Verdict("canonical-mismatch", canonical)
        if known.canonical_in_rotation:
            return Verdict("canonical-variant", canonical)
    return None


def _keep(snapshot: Snapshot, content: Content, known: Known, troubles: list[Trouble], loss: str | None) -> Keep:
    previous, substance = known.previous, content.substance()
    if known.in_doubt and known.out_of_retries:
        lasting = [one for one in snapshot.troubles if not (snapshot.strained and one.kind == "outage")]
        return Keep(substance.but(troubles=_ids(snapshot, lasting)), snapshot.strained)
    recorded = previous is not None and previous.troubles is not None
    # A request that worked for the last good render stays a failure, however many renders meet it. So does an outage,
    # which looks alike whichever of an endpoint's queries it hits.
    failed = [one for one in troubles if one.kind == "outage" or (recorded and one.kind in _FAILED_REQUESTS)]
    shrunk = bool(loss or (previous and previous.shrunk and substance.text_length <= 2 * previous.text_length))
    doubtful = snapshot.strained or shrunk or bool(failed)
    if known.in_doubt or not recorded:
        its_own = {trouble.kind for trouble in snapshot.troubles if trouble.id not in known.shared}
        doubtful |= "error" in its_own or ("refusal" in its_own and content.is_slight)
        doubtful |= bool(its_own) and content.is_placeholder
        doubtful |= content.speaks_of_trouble or not (content.length or content.has_product)
    usual = [trouble for trouble in snapshot.troubles if trouble not in failed]
    return Keep(substance.but(troubles=_ids(snapshot, usual), shrunk=shrunk), doubtful)


def _ids(snapshot: Snapshot, troubles: list[Trouble]) -> tuple[int, ...]:
    return tuple(dict.fromkeys([*snapshot.subject_missing, *(trouble.id for trouble in troubles)]))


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
