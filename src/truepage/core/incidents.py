"""A bad deploy turns every page at once. While it does, no good copy is replaced.

1. A good page *turns* when it becomes a 404, a redirect, `noindex`, no HTML, or a screen that another page shows too.
2. An incident begins when five pages have turned lately, and they are over a fifth of the renders since the first.
3. While it lasts, every render that turns is set aside, and a few of those pages are tried again and again.
4. It ends when one of them is good again. After an hour, or when the operator says so, the new answers are accepted.
   It was a false alarm once the pages that turned are under a tenth of those rendered.
"""

from functools import reduce
from typing import Literal, NamedTuple

from truepage.config.values import Device
from truepage.core import schedule
from truepage.core.content import checksum
from truepage.core.pages import Lease, Page, Urgency, Verdict
from truepage.core.results import Assessment, Failure, Keep, Known, NotHtml
from truepage.core.value import Value

Way = Literal["gone", "redirect", "noindex", "not-html", "screen"]
Ending = Literal["healed", "accepted", "false-alarm"]

LASTS = 3600
TRIED_AT_ONCE = 3

_FEWEST_PAGES = 5
_WINDOW = 900
_WINDOW_RENDERS = 100
_TURNS_KEPT = 100
_SCREENS_KEPT = 5
_SHORTEST_WAIT, _LONGEST_WAIT = 5, 60
_WAYS: dict[str, Way] = {"http-gone": "gone", "redirect": "redirect", "noindex": "noindex"}
_IN_WORDS: dict[Way, str] = {
    "gone": "answer 404",
    "redirect": "redirect",
    "noindex": "say noindex",
    "not-html": "are not HTML",
    "screen": "show the same screen",
}


class Turned(Value, frozen=True):
    """One render that turned."""

    url_id: str
    device: Device
    read_at: float
    way: Way
    was_good: bool
    """The page had a good copy, and nothing had said that it would go."""
    lost_content: bool = True
    screen: int = 0
    was: int = 0
    """The page that it was before, since pages that were always alike say nothing by being alike now."""
    number: int = 0
    """Its place among the site's renders."""


class Incident(Value, frozen=True):
    began_at: float
    way: Way
    example: str
    screens: tuple[int, ...] = ()
    ways: tuple[Way, ...] = ()
    pages: int = 0
    """The renders that it has spoilt, each page and device counting once."""
    good_renders: int = 0
    next_try_at: float = 0
    trying: tuple[tuple[str, Device], ...] = ()

    def summary(self, site: str) -> str:
        return f"Pages of {site} suddenly {_IN_WORDS[self.way]}, such as {self.example}."

    def seen(self, one: Turned) -> "Incident":
        screens = (*self.screens, one.screen) if one.way == "screen" else self.screens
        ways = tuple(dict.fromkeys([*self.ways, one.way]))
        return self.but(ways=ways, screens=tuple(dict.fromkeys(screens))[:_SCREENS_KEPT])

    def wait(self, now: float, retry_after: float) -> float:
        return min(max(min(_SHORTEST_WAIT, retry_after), (now - self.began_at) / 4), _LONGEST_WAIT)


class Health(Value, frozen=True):
    """One site's. Nothing is counted while no page has turned lately, so a healthy site's is never written."""

    turned: tuple[Turned, ...] = ()
    renders: int = 0
    incident: Incident | None = None
    ending: Ending | None = None
    """How the last incident ended."""
    ended_at: float = 0
    tolerated: dict[Way, float] = {}
    """Until when pages that turn in each way begin no incident."""
    tolerated_screens: tuple[int, ...] = ()
    releasing: bool = False
    """Some pages of the last incident have yet to be filed."""

    def is_quiet(self, now: float) -> bool:
        return not (self.incident or self.releasing or (self.turned and now - self.turned[-1].read_at < _WINDOW))


class Weighed(NamedTuple):
    health: Health
    action: Literal["land", "believe", "doubt", "set-aside", "render-again"] = "land"
    """`believe` needs no second sight, and `doubt` needs one although the render has lost little."""
    spoilt: tuple[Turned, ...] = ()
    """The renders to make again when the incident ends."""


def turned(assessment: Assessment, page: Page, lease: Lease, known: Known) -> Turned | None:
    """How the render looks like one of a bad deploy, if it does."""
    result, content, previous = assessment.result, assessment.content, known.previous
    copy, verdict = page.rendered(lease.device), page.turn(lease.device).verdict
    one = Turned(page.id, lease.device, lease.at, "screen", bool(copy and previous))
    if isinstance(result, NotHtml):
        return one.but(way="not-html")
    if isinstance(result, Verdict) and (way := _WAYS.get(result.reason)):
        if verdict and verdict.reason == result.reason:
            return None
        failure = page.target and page.target.call_failure
        foreseen = way != "noindex" and bool((copy and copy.wrong_at) or (failure and failure.believed))
        return one.but(way=way, was_good=one.was_good and not foreseen)
    if isinstance(result, Failure) and result.cause != "incomplete":
        return None
    if not (content.replaces(previous) if previous else content.may_be_a_screen):
        return None
    was = checksum(repr((previous.headings, previous.passages))) if previous else 0
    return one.but(lost_content=bool(assessment.loss), screen=content.screen, was=was)


def weigh(
    health: Health, one: Turned | None, assessment: Assessment, key: str, now: float, *, was_spoilt: bool
) -> Weighed:
    """Takes one render into account. `was_spoilt` says that this page is among those of the incident under way."""
    good = isinstance(assessment.result, Keep) and not assessment.loss
    if incident := health.incident:
        if one and (one.way != "screen" or one.screen in incident.screens or assessment.loss):
            good = False
        elif good and was_spoilt and not assessment.content.speaks_of_trouble:
            return Weighed(ended(health, "healed", now))
        else:
            one = None
        if now - incident.began_at < LASTS:
            return _during(health, incident, one, good, now, was_spoilt)
        health = ended(health, "accepted", now)
    if one and health.ending == "healed" and one.read_at < health.ended_at and not good:
        return Weighed(health, "render-again")
    recent = tuple(earlier for earlier in health.turned if now - earlier.read_at < _WINDOW)
    if one is None or not (one.was_good or one.was or recent):
        return Weighed(health.but(turned=recent, renders=health.renders + good))
    others = [earlier for earlier in recent if (earlier.url_id, earlier.device) != (one.url_id, one.device)]
    renders = health.renders + (one.was_good or good)
    health = health.but(turned=(*others[-_TURNS_KEPT:], one.but(number=renders)), renders=renders)
    return _after_a_turn(health, health.turned[-1], key, now)


def _during(
    health: Health, incident: Incident, one: Turned | None, good: bool, now: float, was_spoilt: bool
) -> Weighed:
    if one:
        counted = incident.seen(one).but(pages=incident.pages + (one.was_good and not was_spoilt))
        return Weighed(health.but(incident=counted), "set-aside", (one,))
    if good and incident.good_renders >= 9 * incident.pages:
        return Weighed(ended(health, "false-alarm", now))
    return Weighed(health.but(incident=incident.but(good_renders=incident.good_renders + good)))


def _after_a_turn(health: Health, one: Turned, key: str, now: float) -> Weighed:
    turns = [turn for turn in health.turned if turn.way != "screen" or _is_shared(turn, health.turned)]
    alarming = one in turns and one.was_good and _is_alarming([turn for turn in turns if turn.was_good], health.renders)
    known_screen = one.way != "screen" or one.screen in health.tolerated_screens
    tolerated = known_screen and now < health.tolerated.get(one.way, 0)
    if tolerated and health.ending == "accepted":
        longer = health.but(tolerated=health.tolerated | {one.way: now + LASTS})
        return Weighed(longer if alarming else health, "believe")
    if tolerated or not alarming:
        return Weighed(health, "doubt" if one.way == "screen" and one.was and one in turns else "land")
    incident = reduce(Incident.seen, reversed(turns), Incident(now, one.way, key, pages=sum(t.was_good for t in turns)))
    return Weighed(health.but(incident=incident, turned=(), releasing=False), "set-aside", tuple(turns))


def _is_shared(one: Turned, turns: tuple[Turned, ...]) -> bool:
    """Whether another page has turned into the same screen."""
    return any(
        other.screen == one.screen
        and other.url_id != one.url_id
        and (other.lost_content or (other.was and other.was != one.was))
        for other in turns
    )


def _is_alarming(turns: list[Turned], renders: int) -> bool:
    """Five pages in a row are enough by themselves, or one early 404 would hide the start of an outage."""
    turns = [turn for turn in turns if renders - turn.number < _WINDOW_RENDERS]
    pages: set[str] = set()
    for count, turn in enumerate(reversed(turns), 1):
        pages.add(turn.url_id)
        span = renders - turn.number + 1
        if len(pages) >= _FEWEST_PAGES and (count == span or (count == len(turns) and 5 * count > span)):
            return True
    return False


def ended(health: Health, ending: Ending, now: float) -> Health:
    """Unless the site has healed, what the incident showed begins no other for a while. Anything else still does."""
    assert health.incident
    ways = () if ending == "healed" else health.incident.ways
    tolerated = dict.fromkeys(ways, now + (LASTS if ending == "accepted" else _WINDOW))
    return Health(
        ending=ending, ended_at=now, tolerated=tolerated, tolerated_screens=health.incident.screens, releasing=True
    )


def set_aside(incident: Incident, site: str) -> Failure:
    message = f"pages of {site} suddenly {_IN_WORDS[incident.way]}, so this render was not believed"
    return Failure("incident", message, incident.began_at + LASTS)


def tried_at(page: Page, device: Device, instant: float, now: float) -> Page:
    """Due at this instant, ahead of routine work."""
    if not page.target or device not in page.target.turns:
        return page
    turn = page.turn(device)
    due_at = min(turn.due_at, instant)
    return page.with_turn(device, due_at=due_at, urgency=min(turn.urgency, Urgency.ASKED), filed_at=now)


def released(page: Page, device: Device, ending: Ending | None, now: float) -> Page:
    """Due now. If the site has healed, whatever the incident's renders left is forgotten."""
    if not page.target or device not in page.target.turns:
        return page
    page = page.with_turn(device, setbacks=0, error=None)
    if ending == "healed":
        page = page.with_turn(device, verdict=None, first_sight=None).with_copy(device, page.rendered(device))
    return schedule.file(page, now, Urgency.ASKED, [device])
