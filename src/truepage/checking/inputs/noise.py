"""Learns which changes in an endpoint's answers don't matter. In doubt a page is rendered, and the result is a lesson.

- A path is *volatile* if it differs at every call, as a request id does.
- A path is *quiet* once a few changes of it have left their pages as they were, but only for values like those.
- A path is a *ticker* if it holds a whole number that keeps growing, as a view counter does.

Money, and whatever is in the page's record, is never noise.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Literal

from truepage.checking.inputs import answers
from truepage.checking.inputs.answers import ABSENT, ORDER, Answer, Change, Value, general
from truepage.checking.inputs.flapping import Flips
from truepage.checking.inputs.reads import any_of, words
from truepage.checking.inputs.shown import Shown
from truepage.model.page import Instant, Use
from truepage.model.structs import Frozen, replace

Noise = Literal["volatile", "quiet", "ticker"]
ENOUGH = 3
"""This many lessons make a path quiet or a ticker, or show that it is not volatile."""
_MOST_PATHS = 500
_MOST_VALUES = 20
_MOST_STREAKS = 50
_COUNTER_WORDS = any_of("view views hits visits likes reads plays downloads followers claps shares")
_DEADLINE_WORDS = any_of("deadline end ends expires expiry from start starts through until")
_CLOCK_SKEW = 2
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.{0,20})?")
_EARLIEST, _LATEST = 1e9, 4e9


class Quiet(Frozen, frozen=True):
    """What renders have shown about the changes at one path."""

    harmless: int = 0
    least: float | None = None
    """The least number that was harmless."""
    shown_up_to: float | None = None
    """The greatest number that has made a difference to a page."""
    times: bool = False
    values: tuple[str, ...] = ()
    """Digests of the other values that were harmless."""
    idle_instants: int = 0
    """How many of its times have passed with no effect on a page. It is negative once one has had an effect."""


class Lesson(Frozen, frozen=True):
    volatile: bool = False
    steady: int = 0
    """How often a change was still the same when the input was asked again."""
    growth: int = 0
    """How much speaks for a ticker. It is negative once the number has fallen."""
    own: Quiet = Quiet()
    other: Quiet = Quiet()
    """A product's own page may show what a page that only mentions the product doesn't, so each has its lessons."""


class Lessons(Frozen, frozen=True):
    """What has been learned of one endpoint, by general path."""

    paths: dict[str, Lesson] = {}
    void_before: float = 0
    """A volatile path was forgotten then, so the answers of earlier renders may lack a value that matters."""
    mistakes: int = 0
    audits: tuple[bool, ...] = ()
    """For documents: whether each of the last few pages with no changed input had changed all the same."""
    proofs: dict[str, int] = {}
    """For builds: on how many pages both devices have still agreed. It is negative once they have differed on one."""
    flips: dict[str, Flips] = {}
    """For builds and assets: how they have gone back and forth."""
    shuffling: tuple[str, ...] = ()
    """For builds: the site's endpoints that have a list with other things at every call."""
    replaced: dict[str, float] = {}
    """For builds: digests of values that such a list may have shown, and when each was found replaced."""
    forgot_at: float = 0
    """Values that were replaced up to then are no longer remembered."""


_NOTHING = Lesson()


def _with(lessons: Lessons, path: str, lesson: Lesson) -> Lessons:
    if lesson == lessons.paths.get(path, _NOTHING) or (path not in lessons.paths and len(lessons.paths) >= _MOST_PATHS):
        return lessons
    return replace(lessons, paths=lessons.paths | {path: lesson})


def _shuffled_lists(lessons: Lessons) -> tuple[str, ...]:
    return tuple(
        f"{path.removesuffix(ORDER)}[]" for path, one in lessons.paths.items() if one.volatile and path.endswith(ORDER)
    )


def version(answer: Answer, lessons: Lessons, shown: Shown | None = None) -> str:
    """Leaves volatile values out, so that pages which share an input share its answer too."""
    volatile = {path for path, lesson in lessons.paths.items() if lesson.volatile}
    return answers.version(
        answer, lambda path, value: general(path) in volatile and not (shown and shown.matters(value))
    )


def noise_in(change: Change, lessons: Lessons, shown: Shown, *, own: bool, now: float) -> Noise | None:
    """`own` says that the input names the page."""
    path, old, new = general(change.path), change.old, change.new
    lesson = lessons.paths.get(path, _NOTHING)
    if ABSENT in (old, new) and path.startswith(_shuffled_lists(lessons)):
        return "volatile"
    if lesson.volatile and (path.endswith(ORDER) or not shown.matters(old)):
        return "volatile"
    if lesson.growth >= ENOUGH and has_grown(change) and not shown.matters(old):
        return "ticker"
    quiet = lesson.own if own else lesson.other
    if quiet.harmless < ENOUGH or not all(_is_like(quiet, path, value, now) for value in (old, new)):
        return None
    is_retyped = _number(old) is not None and isinstance(old, str) != isinstance(new, str)
    return None if is_retyped or shown.shows(old) or shown.matters(old) else "quiet"


def _is_like(quiet: Quiet, path: str, value: Value, now: float) -> bool:
    if path.endswith(ORDER):
        return value != ABSENT
    if (at := instant(value)) is not None:
        # A time that is yet to come may be the end of a sale.
        return quiet.times and (at <= now + 60 or quiet.idle_instants >= ENOUGH)
    if (number := _number(value)) is not None:
        return (
            quiet.least is not None
            and number >= quiet.least
            and (quiet.shown_up_to is None or number > quiet.shown_up_to)
        )
    return _digest(value) in quiet.values


def volatile_values(answer: Answer, lessons: Lessons, shown: Shown) -> list[Value]:
    volatile = {path for path, lesson in lessons.paths.items() if lesson.volatile}
    return [value for path, value in answer.values.items() if general(path) in volatile and not shown.matters(value)]


def shuffled(answer: Answer, lessons: Lessons) -> dict[str, Value]:
    """Returns the values in the lists that hold other things at every call, such as recommendations."""
    lists = _shuffled_lists(lessons)
    return {path: value for path, value in answer.values.items() if general(path).startswith(lists)} if lists else {}


def has_grown(change: Change) -> bool:
    old, new = _whole(change.old), _whole(change.new)
    return old is not None and new is not None and new > old


def needs_a_second_look(changes: Iterable[Change], lessons: Lessons) -> bool:
    lists = _shuffled_lists(lessons)
    return any(
        not (
            (lesson := lessons.paths.get(path, _NOTHING)).volatile or lesson.steady >= ENOUGH or path.startswith(lists)
        )
        for path in (general(change.path) for change in changes)
    )


def after_looks(lessons: Lessons, earlier: Answer, looks: Sequence[Answer]) -> Lessons:
    """A path is volatile only if it had another value at each of three calls. An edit in between changes it once."""
    changed = {general(change.path) for change in answers.changes(earlier, looks[0])}
    volatile = set()
    for path in looks[0].values if len(looks) >= ENOUGH else ():
        values = [look.values.get(path, ABSENT) for look in looks]
        if len(set(values)) == len(values) and ABSENT not in values and ("#" not in path[-8:] or _may_vary(path)):
            volatile.add(general(path))
    moving = {general(change.path) for change in answers.changes(looks[0], looks[-1])}
    lists = tuple(f"{path.removesuffix(ORDER)}[]" for path in volatile if path.endswith(ORDER))
    for path in sorted(changed | volatile):
        lesson = lessons.paths.get(path, _NOTHING)
        if path in volatile:
            lessons = _with(lessons, path, replace(lesson, volatile=True))
        elif path not in moving and not path.startswith(lists):
            lessons = _with(lessons, path, replace(lesson, steady=min(lesson.steady + 1, ENOUGH)))
    return lessons


def _may_vary(path: str) -> bool:
    """A digest stands for much at once, so to ignore it would hide real changes. A list's order is the exception."""
    return not path.endswith((answers.BYTES, answers.ASSETS, answers.STATUS, answers.VALIDATOR))


def after_growth(
    lessons: Lessons, streaks: dict[str, int], changes: Sequence[Change]
) -> tuple[Lessons, dict[str, int]]:
    """Takes the changes since an input's last answer. `streaks` says how steadily each of its numbers has grown."""
    grown = [change.path for change in changes if has_grown(change)][:_MOST_STREAKS]
    streaks = {path: min(streaks.get(path, 0) + 1, ENOUGH) for path in grown} | {
        path: streak - 1 for path, streak in streaks.items() if path not in grown and streak > 1
    }
    fallen = {general(one.path) for one in changes if has_grown(Change(one.path, one.new, one.old))}
    # One restock makes many numbers grow once, so only a name or a second growth of the same number counts.
    counted = {general(path) for path in grown if streaks[path] > 1 or words(path.rpartition(".")[2]) & _COUNTER_WORDS}
    for path in sorted(fallen | counted):
        lesson = lessons.paths.get(path, _NOTHING)
        if lesson.volatile or lesson.growth < 0:
            continue
        # People take likes back, so a counter that has a counter's name may fall now and then.
        fall = 0 if words(path.rpartition(".")[2]) & _COUNTER_WORDS else -1
        growth = fall if path in fallen else min(lesson.growth + 1, ENOUGH)
        lessons = _with(lessons, path, replace(lesson, growth=growth))
    return lessons, streaks


def after_harmless(lessons: Lessons, changes: Iterable[Change], *, own: bool) -> Lessons:
    """A render after these changes gave the same page. Each path counts once for a render."""
    counted = set()
    for change in changes:
        quiet = _quiet(lessons, path := general(change.path), own)
        quiet = replace(quiet, harmless=min(quiet.harmless + (path not in counted), ENOUGH))
        counted.add(path)
        for value in (change.old, change.new) if not path.endswith(ORDER) else ():
            if instant(value) is not None:
                quiet = replace(quiet, times=True)
            elif (number := _number(value)) is not None:
                quiet = replace(quiet, least=number if quiet.least is None else min(quiet.least, number))
            elif _digest(value) not in quiet.values:
                quiet = replace(quiet, values=(*quiet.values, _digest(value))[-_MOST_VALUES:])
        lessons = _with_quiet(lessons, path, own, quiet)
    return lessons


def after_shown(lessons: Lessons, change: Change, *, own: bool) -> Lessons:
    """This change was the only one, and made a difference. If it crossed a threshold, the lower number is below it."""
    numbers = [number for value in (change.old, change.new) if (number := _number(value)) is not None]
    quiet = _quiet(lessons, path := general(change.path), own)
    if not numbers or instant(change.old) is not None:
        return lessons
    shown_up_to = min(numbers) if quiet.shown_up_to is None else max(quiet.shown_up_to, min(numbers))
    return _with_quiet(lessons, path, own, replace(quiet, shown_up_to=shown_up_to))


def unlearned(lessons: Lessons, changes: Iterable[Change], *, own: bool) -> Lessons:
    """These changes were taken for quiet, and an audit has found that the page differs."""
    for change in changes:
        quiet = _quiet(lessons, path := general(change.path), own)
        numbers = [number for value in (change.old, change.new) if (number := _number(value)) is not None]
        # It may be learned again, but not for the numbers that misled it. Other values get no second chance.
        shown_up_to = max([*numbers, *filter(None, [quiet.shown_up_to])], default=None)
        harmless = 0 if numbers and instant(change.old) is None else -10 * ENOUGH
        lessons = _with_quiet(lessons, path, own, Quiet(min(harmless, quiet.harmless), shown_up_to=shown_up_to))
    return replace(lessons, mistakes=lessons.mistakes + 1)


def after_instant(lessons: Lessons, path: str, *, own: bool, had_an_effect: bool) -> Lessons:
    quiet = _quiet(lessons, path, own)
    idle = -1 if had_an_effect or quiet.idle_instants < 0 else min(quiet.idle_instants + 1, ENOUGH)
    return _with_quiet(lessons, path, own, replace(quiet, idle_instants=idle))


def after_audit(lessons: Lessons, *, differed: bool) -> Lessons:
    return replace(lessons, audits=(*lessons.audits, differed)[-10:], mistakes=lessons.mistakes + differed)


def stays_on_its_timer(lessons: Lessons) -> bool:
    return sum(lessons.audits) >= ENOUGH


def after_proof(lessons: Lessons, build: str, *, agreed: bool) -> Lessons:
    proofs = lessons.proofs.get(build, 0)
    recent = dict(list(lessons.proofs.items())[-_MOST_VALUES:])
    return replace(lessons, proofs=recent | {build: min(proofs + 1, 100) if agreed and proofs >= 0 else -1})


def forgotten(lessons: Lessons, path: str, now: float) -> Lessons:
    was_volatile = lessons.paths.get(path, _NOTHING).volatile
    paths = {other: lesson for other, lesson in lessons.paths.items() if other != path}
    return replace(lessons, paths=paths, void_before=now if was_volatile else lessons.void_before)


def next_instant(
    answer: Answer, lessons: Lessons, use: Use, zone: tzinfo, read_at: float, now: float, max_age: float
) -> Instant | None:
    """Returns the first time in the answer at which the page may change by itself."""
    found = []
    for path, value in answer.values.items():
        if (at := instant(value, zone)) is not None and read_at < at <= read_at + max_age:
            lesson = lessons.paths.get(general(path), _NOTHING)
            # A time from during the render is most likely the server's clock, unless its name says otherwise.
            is_the_clock = at <= now + _CLOCK_SKEW and not words(path) & _DEADLINE_WORDS
            if (
                not (lesson.volatile or is_the_clock)
                and (lesson.own if use.own else lesson.other).idle_instants < ENOUGH
            ):
                found.append(Instant(at, use.endpoint, general(path), use.own))
    return min(found, key=lambda one: one.at, default=None)


def instant(value: Value, zone: tzinfo = UTC) -> float | None:
    """Reads an ISO 8601 time, or seconds or milliseconds since 1970."""
    if isinstance(value, str) and _ISO_TIME.fullmatch(value):
        try:
            moment = datetime.fromisoformat(value)
            return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
        except (ValueError, OverflowError):
            return None
    number = _number(value) or 0
    return next((at for at in (number, number / 1000) if _EARLIEST < at < _LATEST), None)


def _number(value: Value) -> float | None:
    if isinstance(value, str):
        return float(value) if re.fullmatch(r"-?\d{1,15}(?:\.\d{1,15})?", value) else None
    return None if value is None or isinstance(value, bool) or abs(value) > 1e300 else float(value)


def _whole(value: Value) -> float | None:
    number = None if isinstance(value, float) else _number(value)
    return number if number is not None and number.is_integer() and instant(value) is None else None


def _digest(value: Value) -> str:
    return answers.digest(repr(value))[:8]


def _quiet(lessons: Lessons, path: str, own: bool) -> Quiet:
    lesson = lessons.paths.get(path, _NOTHING)
    return lesson.own if own else lesson.other


def _with_quiet(lessons: Lessons, path: str, own: bool, quiet: Quiet) -> Lessons:
    lesson = lessons.paths.get(path, _NOTHING)
    return _with(lessons, path, replace(lesson, own=quiet) if own else replace(lesson, other=quiet))


def ignored(lessons: Lessons) -> list[tuple[str, Noise, str]]:
    """Returns each path whose changes are ignored, the kind of noise, and the reason in words."""
    found: list[tuple[str, Noise, str]] = []
    for path, lesson in sorted(lessons.paths.items()):
        quiet = max(lesson.own, lesson.other, key=lambda one: one.harmless)
        if lesson.volatile:
            found.append((path, "volatile", "It differs at every call."))
        elif lesson.growth >= ENOUGH:
            found.append((path, "ticker", "It is a counter that keeps growing."))
        elif quiet.harmless >= ENOUGH:
            above = "" if quiet.shown_up_to is None else f", and above {quiet.shown_up_to:g}"
            likes = [f"numbers from {quiet.least:g} upward{above}"] if quiet.least is not None else []
            likes += ["times"] * quiet.times + ["the values that were seen"] * bool(quiet.values)
            found.append(
                (path, "quiet", f"Its changes have not shown, for {' and '.join(likes) or 'the order of the list'}.")
            )
    return found
