"""A bad deploy breaks every page at once. While it does, no good copy is replaced.

1. A good page shows a *symptom* when it becomes a 404, a redirect, `noindex`, something other than HTML, or a screen
   that another page shows too.
2. An incident begins when five pages have had a symptom lately, and they are over a fifth of the renders since.
3. While it lasts, every render with a symptom is set aside, and a few of those pages are tried again and again.
4. It ends when one of them is good again. After an hour, or when the operator says so, the new answers are accepted.
   It was a false alarm once the pages with a symptom are under a tenth of those rendered.
"""

from functools import reduce
from typing import Literal, NamedTuple

from truepage.config.values import Device
from truepage.extract.content import checksum
from truepage.model import schedule
from truepage.model.job import RenderLease, Skip, Urgency
from truepage.model.page import Page
from truepage.model.structs import Frozen, replace
from truepage.rendering.outcome import Assessment, Background, Failure, Keep, NotHtml

SymptomKind = Literal["gone", "redirect", "noindex", "not-html", "screen"]
Ending = Literal["healed", "accepted", "false-alarm"]
LASTS = 3600
TRIED_AT_ONCE = 3
_FEWEST_PAGES = 5
_WINDOW = 900
_WINDOW_RENDERS = 100
_SYMPTOMS_KEPT = 100
_SCREENS_KEPT = 5
_SHORTEST_WAIT, _LONGEST_WAIT = 5, 60
_KINDS: dict[str, SymptomKind] = {"http-gone": "gone", "redirect": "redirect", "noindex": "noindex"}
_IN_WORDS: dict[SymptomKind, str] = {
    "gone": "answer 404",
    "redirect": "redirect",
    "noindex": "say noindex",
    "not-html": "are not HTML",
    "screen": "show the same screen",
}
_JSON_NAMES = {"kind": "way", "kinds": "ways", "symptoms": "turned"}


class Symptom(Frozen, frozen=True, rename=_JSON_NAMES):
    url_id: str
    device: Device
    read_at: float
    kind: SymptomKind
    was_good: bool
    """The page had a good copy, and nothing had said that it would go."""
    lost_content: bool = True
    screen: int = 0
    was: int = 0
    """A checksum of the page as it was before. Pages that were always alike say nothing by being alike now."""
    number: int = 0
    """The render's place among the site's renders."""


class Incident(Frozen, frozen=True, rename=_JSON_NAMES):
    began_at: float
    kind: SymptomKind
    example: str
    screens: tuple[int, ...] = ()
    kinds: tuple[SymptomKind, ...] = ()
    pages: int = 0
    """How many renders it has spoilt. Each page and device counts once."""
    good_renders: int = 0
    next_try_at: float = 0
    trying: tuple[tuple[str, Device], ...] = ()

    def summary(self, site: str) -> str:
        return f"Pages of {site} suddenly {_IN_WORDS[self.kind]}, such as {self.example}."

    def with_symptom(self, symptom: Symptom) -> "Incident":
        screens = (*self.screens, symptom.screen) if symptom.kind == "screen" else self.screens
        kinds = tuple(dict.fromkeys([*self.kinds, symptom.kind]))
        return replace(self, kinds=kinds, screens=tuple(dict.fromkeys(screens))[:_SCREENS_KEPT])

    def wait(self, now: float, retry_after: float) -> float:
        return min(max(min(_SHORTEST_WAIT, retry_after), (now - self.began_at) / 4), _LONGEST_WAIT)


class SiteHealth(Frozen, frozen=True, rename=_JSON_NAMES):
    """Nothing is counted while no page has had a symptom lately, so a healthy site's health is never written."""

    symptoms: tuple[Symptom, ...] = ()
    renders: int = 0
    incident: Incident | None = None
    ending: Ending | None = None
    """How the last incident ended."""
    ended_at: float = 0
    tolerated: dict[SymptomKind, float] = {}
    """Until when each kind of symptom begins no incident."""
    tolerated_screens: tuple[int, ...] = ()
    releasing: bool = False
    """Some pages of the last incident have yet to be queued again."""

    def is_quiet(self, now: float) -> bool:
        return not (self.incident or self.releasing or (self.symptoms and now - self.symptoms[-1].read_at < _WINDOW))


class Ruling(NamedTuple):
    health: SiteHealth
    action: Literal["store", "believe", "doubt", "set-aside", "render-again"] = "store"
    """With `believe`, a loss needs no second render. With `doubt`, the render needs one although it has lost little."""
    spoilt: tuple[Symptom, ...] = ()
    """The renders to make again when the incident ends."""


def symptom_of(assessment: Assessment, page: Page, lease: RenderLease, known: Background) -> Symptom | None:
    outcome, content, previous = assessment.outcome, assessment.content, known.previous
    copy, skip = page.rendered(lease.device), page.job(lease.device).skip
    symptom = Symptom(page.id, lease.device, lease.at, "screen", bool(copy and previous))
    if isinstance(outcome, NotHtml):
        return replace(symptom, kind="not-html")
    if isinstance(outcome, Skip) and (kind := _KINDS.get(outcome.reason)):
        if skip and skip.reason == outcome.reason:
            return None
        failure = page.target and page.target.call_failure
        foreseen = kind != "noindex" and bool((copy and copy.is_wrong) or (failure and failure.believed))
        return replace(symptom, kind=kind, was_good=symptom.was_good and not foreseen)
    if isinstance(outcome, Failure) and outcome.cause != "incomplete":
        return None
    if not (content.replaces(previous) if previous else content.may_be_a_screen):
        return None
    was = checksum(repr((previous.headings, previous.passages))) if previous else 0
    return replace(symptom, lost_content=bool(assessment.loss), screen=content.screen, was=was)


def rule_on(
    health: SiteHealth, symptom: Symptom | None, assessment: Assessment, key: str, now: float, *, was_spoilt: bool
) -> Ruling:
    """Takes one render into account. `was_spoilt` says that this page is among those of the incident under way."""
    good = isinstance(assessment.outcome, Keep) and not assessment.loss
    if incident := health.incident:
        if symptom and (symptom.kind != "screen" or symptom.screen in incident.screens or assessment.loss):
            good = False
        elif good and was_spoilt and not assessment.content.reads_like_a_notice:
            return Ruling(ended(health, "healed", now))
        else:
            symptom = None
        if now - incident.began_at < LASTS:
            return _during(health, incident, symptom, good, now, was_spoilt)
        health = ended(health, "accepted", now)
    if symptom and health.ending == "healed" and symptom.read_at < health.ended_at and not good:
        return Ruling(health, "render-again")
    recent = tuple(earlier for earlier in health.symptoms if now - earlier.read_at < _WINDOW)
    if symptom is None or not (symptom.was_good or symptom.was or recent):
        return Ruling(replace(health, symptoms=recent, renders=health.renders + good))
    others = [earlier for earlier in recent if (earlier.url_id, earlier.device) != (symptom.url_id, symptom.device)]
    symptom = replace(symptom, number=health.renders + (symptom.was_good or good))
    health = replace(health, symptoms=(*others[-_SYMPTOMS_KEPT:], symptom), renders=symptom.number)
    return _after_a_symptom(health, symptom, key, now)


def _during(
    health: SiteHealth, incident: Incident, symptom: Symptom | None, good: bool, now: float, was_spoilt: bool
) -> Ruling:
    if symptom:
        counted = replace(incident.with_symptom(symptom), pages=incident.pages + (symptom.was_good and not was_spoilt))
        return Ruling(replace(health, incident=counted), "set-aside", (symptom,))
    if good and incident.good_renders >= 9 * incident.pages:
        return Ruling(ended(health, "false-alarm", now))
    return Ruling(replace(health, incident=replace(incident, good_renders=incident.good_renders + good)))


def _after_a_symptom(health: SiteHealth, symptom: Symptom, key: str, now: float) -> Ruling:
    counted = [one for one in health.symptoms if one.kind != "screen" or _is_shared(one, health.symptoms)]
    of_good_pages = [one for one in counted if one.was_good]
    alarming = symptom in of_good_pages and _is_alarming(of_good_pages, health.renders)
    known_screen = symptom.kind != "screen" or symptom.screen in health.tolerated_screens
    tolerated = known_screen and now < health.tolerated.get(symptom.kind, 0)
    if tolerated and health.ending == "accepted":
        longer = replace(health, tolerated=health.tolerated | {symptom.kind: now + LASTS})
        return Ruling(longer if alarming else health, "believe")
    if tolerated or not alarming:
        return Ruling(health, "doubt" if symptom.kind == "screen" and symptom.was and symptom in counted else "store")
    incident = reduce(
        Incident.with_symptom, reversed(counted), Incident(now, symptom.kind, key, pages=len(of_good_pages))
    )
    return Ruling(replace(health, incident=incident, symptoms=(), releasing=False), "set-aside", tuple(counted))


def _is_shared(symptom: Symptom, symptoms: tuple[Symptom, ...]) -> bool:
    """Whether another page has turned into the same screen."""
    return any(
        other.screen == symptom.screen
        and other.url_id != symptom.url_id
        and (other.lost_content or (other.was and other.was != symptom.was))
        for other in symptoms
    )


def _is_alarming(symptoms: list[Symptom], renders: int) -> bool:
    """Five pages in a row are enough by themselves, or one early 404 would hide the start of an outage."""
    symptoms = [symptom for symptom in symptoms if renders - symptom.number < _WINDOW_RENDERS]
    pages: set[str] = set()
    for count, symptom in enumerate(reversed(symptoms), 1):
        pages.add(symptom.url_id)
        span = renders - symptom.number + 1
        if len(pages) >= _FEWEST_PAGES and (count == span or (count == len(symptoms) and 5 * count > span)):
            return True
    return False


def ended(health: SiteHealth, ending: Ending, now: float) -> SiteHealth:
    """Unless the site has healed, the incident's symptoms begin no other one for a while. Other symptoms still do."""
    assert health.incident
    kinds = () if ending == "healed" else health.incident.kinds
    tolerated = dict.fromkeys(kinds, now + (LASTS if ending == "accepted" else _WINDOW))
    return SiteHealth(
        ending=ending, ended_at=now, tolerated=tolerated, tolerated_screens=health.incident.screens, releasing=True
    )


def set_aside(incident: Incident, site: str) -> Failure:
    message = f"pages of {site} suddenly {_IN_WORDS[incident.kind]}, so this render was not believed"
    return Failure("incident", message, "incident", incident.began_at + LASTS)


def tried_at(page: Page, device: Device, instant: float, now: float) -> Page:
    """Makes the job due at that instant, ahead of routine work."""
    if not page.has_job(device):
        return page
    job = page.job(device)
    urgency = min(job.urgency, Urgency.ASKED)
    return page.with_job(device, due_at=min(job.due_at, instant), urgency=urgency, enqueued_at=now)


def released(page: Page, device: Device, ending: Ending | None, now: float) -> Page:
    """Makes the job due now. If the site has healed, whatever the incident's renders left is forgotten."""
    if not page.has_job(device):
        return page
    page = page.with_job(device, failures=0, error=None)
    if ending == "healed":
        page = page.with_job(device, skip=None, pending_loss=None).with_copy(device, page.rendered(device))
    return schedule.enqueue(page, now, Urgency.ASKED, [device])
