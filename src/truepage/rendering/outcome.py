"""Decides what becomes of a render: it is kept as the page's copy, it is skipped for a reason, or it has failed.

`assess` compares the snapshot with the last good one. `confirm_loss` holds back a render that has lost content until a
second one gives the same.
"""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from truepage.config.settings import Settings
from truepage.config.values import Device, spell_duration
from truepage.extract.content import Content, alike
from truepage.extract.record import Reading
from truepage.extract.robots import says_noindex
from truepage.model import schedule, urls
from truepage.model.freshness import RENDERED, Cover, freshness, invalidation_times
from truepage.model.job import ContentSummary, PendingLoss, RenderJob, RenderLease, Skip
from truepage.model.page import Page
from truepage.model.routes import Address, Router
from truepage.model.structs import Frozen, replace
from truepage.rendering.advice import Remedy, remedy_for_status, turns_away
from truepage.rendering.not_found.screen import LearnedScreen
from truepage.rendering.snapshot import REDIRECTS, LoadError, NoSnapshot, Snapshot

_GONE = (404, 410, 451)
_PASSING = ("outage", "error")
_FAILED_REQUESTS = (*_PASSING, "refusal")
_FEW_TRIES = 2
"""A failing request may be harmless, so what is probably a real change is held up for under an hour by default."""


class Keep(Frozen, frozen=True):
    summary: ContentSummary
    doubtful: bool


class NotHtml(Frozen, frozen=True):
    pass


class Failure(Frozen, frozen=True):
    cause: Literal[
        "unreachable", "timeout", "crash", "too-large", "http-error", "incomplete", "unconfirmed", "incident"
    ]
    message: str
    remedy: Remedy | None = None
    retry_at: float | None = None
    """Without this, the page is tried again on its back-off."""
    pending_loss: PendingLoss | None = None
    may_soon_pass: bool = False
    """The site has failed, and has not turned truepage away. A crawler may then have the page tried again early."""


Outcome = Keep | Skip | NotHtml | Failure


class Background(NamedTuple):
    """What was known of a page and its site before the render."""

    previous: ContentSummary | None = None
    """The summary of the last good render."""
    in_doubt: bool = False
    """That render is stored in doubt."""
    has_a_good_copy: bool = False
    """That render is in no doubt, and crawlers can still be given it."""
    failures: int = 0
    out_of_retries: bool = False
    """The page's back-off has grown to its interval, so the errors that it has must be its usual ones."""
    suppressed: bool = False
    listed: bool = False
    canonical_is_active: bool = False
    shared: Collection[int] = ()
    """The checksums of the text and the errors that most of the site's pages have."""
    not_found: LearnedScreen = LearnedScreen()


_NOTHING_KNOWN = Background()


class Assessment(NamedTuple):
    outcome: Outcome
    content: Content
    loss: str | None = None
    """What the render has lost of the previous one, in words."""


def background_of(
    page: Page, device: Device, now: float, settings: Settings, address: Address, covers: Iterable[Cover]
) -> Background:
    """A new render is compared with the last good one, for as long as that would be young enough to serve."""
    if page.target is None:
        return Background()
    job, copy = page.job(device), page.rendered(device)
    right_at = copy.right_at if copy else job.summary.read_at if job.summary else 0
    failures = schedule.counted_failures(job, now)
    wait = schedule.back_off(settings.render.retry_after, failures, address.route.interval)
    state = copy and freshness(copy, now, address.route, settings, invalidation_times(covers, address, copy.route))
    is_given = state in RENDERED or (state == "outdated" and failures < _FEW_TRIES)
    return Background(
        previous=job.summary if now - right_at <= settings.page.max_age else None,
        in_doubt=bool(copy and copy.doubtful),
        has_a_good_copy=bool(copy and is_given and not copy.doubtful),
        failures=failures,
        out_of_retries=bool(failures) and wait >= address.route.interval,
        suppressed=job.skip is not None,
        listed=page.target.listed,
    )


def assess(
    snapshot: Snapshot | NoSnapshot,
    reading: Reading | None,
    address: Address,
    router: Router,
    known: Background = _NOTHING_KNOWN,
) -> Assessment:
    content = Content(reading, address, known.shared)
    if isinstance(snapshot, NoSnapshot):
        may_pass = snapshot.cause in ("unreachable", "timeout")
        return Assessment(Failure(snapshot.cause, snapshot.message, snapshot.remedy, may_soon_pass=may_pass), content)
    status, location = snapshot.status, dict(snapshot.headers).get("location")
    if status in _GONE:
        return Assessment(Skip("http-gone", declared=snapshot.declared), content)
    redirects = status in REDIRECTS and location
    if status != 200 and not redirects:
        who = "the page declared" if snapshot.declared else "the origin answered"
        remedy = "declared" if snapshot.declared else remedy_for_status(status)
        failure = Failure("http-error", f"{who} {status}", remedy, may_soon_pass=not turns_away(status))
        return Assessment(failure, content)
    if snapshot.html is None and not redirects:
        return Assessment(NotHtml(), content, "its HTML" if known.previous and not known.suppressed else None)

    errors = [error for error in snapshot.load_errors if not _is_usual(error.id, known)]
    loss = _loss(content, known, had_errors=bool(errors))
    if not (snapshot.declared or redirects) and (sign := _sign_of_absence(snapshot, content, known, errors, loss)):
        # A screen that is newer than the page's good copy may be an error that the invented URL has met too.
        is_new = known.previous and known.previous.read_at < known.not_found.changed_at
        waits = sign == "screen" and is_new and not known.suppressed
        return Assessment(Skip("http-gone", declared=True), content, "its content" if waits else None)
    too_little = _errors_explain(errors, content, known) if loss else _drew_nothing(snapshot, content, known, errors)
    if (
        errors
        and too_little
        and not (snapshot.declared and redirects)
        and not _chose_noindex(snapshot, content, errors)
    ):
        return Assessment(_incomplete(snapshot, errors), content, loss)
    if redirects:
        return Assessment(Skip("redirect", location, snapshot.declared), content)
    if skip := _reason_to_skip(snapshot, content, router, known):
        return Assessment(skip, content, None if known.suppressed else loss)
    if _lacks_a_part(content, known, errors):
        return Assessment(_incomplete(snapshot, errors, "a part may be missing"), content, loss)
    return Assessment(_keep(snapshot, content, known, errors, loss), content, loss)


def _incomplete(snapshot: Snapshot, errors: list[LoadError], what: str = "too little was drawn") -> Failure:
    named = errors[:3]
    message = f"{what} after {'; '.join(error.text for error in named)}"
    remedy: Remedy = "request-log" if any(error.refused for error in named) else "requests"
    may_pass = not any(error.refused and turns_away(error.refused.status) for error in errors)
    return Failure("incomplete", message, remedy if snapshot.settled else "slow-request", may_soon_pass=may_pass)


def _is_usual(error_id: int, known: Background) -> bool:
    return error_id in known.shared or bool(known.previous and error_id in (known.previous.load_errors or ()))


def _loss(content: Content, known: Background, *, had_errors: bool) -> str | None:
    if known.previous is None:
        return None
    # What was stored in doubt may be an error screen itself, which a fuller page need not resemble.
    if known.in_doubt and not content.reads_like_a_notice and content.reading.text_length > known.previous.text_length:
        return None
    return content.loss(known.previous, had_errors=had_errors)


def _sign_of_absence(
    snapshot: Snapshot, content: Content, known: Background, errors: list[LoadError], loss: str | None
) -> Literal["screen", "data"] | None:
    """Returns how a page with a 200 shows that it doesn't exist, if it does."""
    good = known.previous if not (known.suppressed or known.in_doubt) else None
    # A page that is told "not found" often throws, but one whose other requests fail may be empty for that reason.
    if any(error.kind in (_FAILED_REQUESTS if good else _PASSING) for error in errors):
        return None
    if content.drew_little and not all(_is_usual(request, known) for request in snapshot.subject_missing):
        # What is missing may be only a part of the page, such as its reviews.
        if good and good.load_errors is not None:
            absent = bool(loss) or content.replaces(good)
        else:
            absent = bool(loss) or (not content.looks_real and (content.is_placeholder or not snapshot.subject_found))
        if absent:
            return "data"
    screen = known.not_found.screen
    return (
        "screen" if screen and not content.has_product and not (good and errors) and screen.matches(content) else None
    )


def _errors_explain(errors: list[LoadError], content: Content, known: Background) -> bool:
    """Whether the errors may be why a page has lost content. An exception that leaves its heading may be harmless."""
    harmless = ("logged", "exception") if known.out_of_retries else ("logged",)
    keeps_its_heading = known.previous and any(heading in content.headings for heading in known.previous.headings)
    if keeps_its_heading and not content.reads_like_an_error:
        return any(error.kind not in harmless for error in errors)
    return True


def _lacks_a_part(content: Content, known: Background, errors: list[LoadError]) -> bool:
    """Whether an outage may have cost the page a part, such as a list or a price, or put a message in its place."""
    if not (known.previous and known.has_a_good_copy) or known.out_of_retries:
        return False
    growth = content.reading.text_length - known.previous.text_length
    may_lack = growth < 0 or (growth > 0 and known.failures < _FEW_TRIES)
    return may_lack and any(one.kind in _PASSING for one in errors)


def _drew_nothing(snapshot: Snapshot, content: Content, known: Background, errors: list[LoadError]) -> bool:
    if known.previous and not known.in_doubt:
        return False
    if content.is_slight and snapshot.subject_failed and not snapshot.subject_found:
        return True
    mild = all(error.kind in ("logged", "blocked") for error in errors)
    return content.is_nearly_empty if mild else content.is_placeholder


def _has_noindex_header(snapshot: Snapshot) -> bool:
    return says_noindex(value for name, value in snapshot.headers if name == "x-robots-tag")


def _chose_noindex(snapshot: Snapshot, content: Content, errors: list[LoadError]) -> bool:
    """Whether the page says `noindex` for a reason of its own. An error screen says so because of the error."""
    says_so = content.reading.noindex or _has_noindex_header(snapshot)
    return says_so and all(error.is_aside for error in errors) and not content.reads_like_an_error


def _reason_to_skip(snapshot: Snapshot, content: Content, router: Router, known: Background) -> Skip | None:
    if content.reading.noindex or _has_noindex_header(snapshot):
        return Skip("noindex")
    canonical, key = router.canonical_key(content.reading.record.canonical), content.address.key
    if canonical and canonical != key and not known.listed:
        if urls.document(canonical) != urls.document(key):
            return Skip("canonical-mismatch", canonical)
        if known.canonical_is_active:
            return Skip("canonical-variant", canonical)
    return None


def _keep(snapshot: Snapshot, content: Content, known: Background, errors: list[LoadError], loss: str | None) -> Keep:
    previous, summary = known.previous, content.summary()
    if known.in_doubt and known.out_of_retries:
        lasting = [one for one in snapshot.load_errors if not (snapshot.strained and one.kind == "outage")]
        return Keep(replace(summary, load_errors=_ids(snapshot, lasting)), snapshot.strained)
    recorded = previous is not None and previous.load_errors is not None
    # A request that worked for the last good render stays a failure, however many renders meet it. So does an outage,
    # which looks alike whichever of an endpoint's queries it hits.
    failed = [one for one in errors if one.kind == "outage" or (recorded and one.kind in _FAILED_REQUESTS)]
    shrunk = bool(loss or (previous and previous.shrunk and summary.text_length <= 2 * previous.text_length))
    doubtful = snapshot.strained or shrunk or bool(failed)
    if known.in_doubt or not recorded:
        its_own = {error.kind for error in snapshot.load_errors if error.id not in known.shared}
        doubtful |= "error" in its_own or ("refusal" in its_own and content.is_slight)
        doubtful |= bool(its_own) and content.is_placeholder
        doubtful |= content.reads_like_a_notice or not (content.length or content.has_product)
        doubtful |= known.not_found.is_shown_everywhere(content)
    usual = [error for error in snapshot.load_errors if error not in failed]
    return Keep(replace(summary, load_errors=_ids(snapshot, usual), shrunk=shrunk), doubtful)


def _ids(snapshot: Snapshot, errors: list[LoadError]) -> tuple[int, ...]:
    return tuple(dict.fromkeys([*snapshot.subject_missing, *(error.id for error in errors)]))


def outcome_name(outcome: Outcome) -> str:
    """Returns the name that metrics, logs and reports use."""
    match outcome:
        case Keep():
            return "doubtful" if outcome.doubtful else "stored"
        case Skip():
            return outcome.reason
        case NotHtml():
            return "not-html"
        case Failure():
            return outcome.cause


def confirm_loss(assessment: Assessment, job: RenderJob, lease: RenderLease, now: float, wait: float) -> Outcome:
    """A render that has lost much of the stored page replaces nothing, until one `wait` later gives the same."""
    outcome, first = assessment.outcome, job.pending_loss
    if not assessment.loss or isinstance(outcome, Failure):
        return outcome
    # Whether a page would be stored in doubt is no part of what it gave.
    name = "stored" if isinstance(outcome, Keep) else outcome_name(outcome)
    loss = PendingLoss(lease.at, name, assessment.content.summary())
    message = f"the page has lost {assessment.loss}; that is believed if it is still so after {spell_duration(wait)}"
    if first is None:
        return Failure("unconfirmed", message, "shrunk", now + wait, loss)
    if first.outcome != loss.outcome or not alike(first.summary, loss.summary):
        return Failure("unconfirmed", message, "shrunk", None, loss)
    if lease.at < first.read_at + wait:
        return Failure("unconfirmed", message, "shrunk", first.read_at + wait, first)
    return outcome
