"""Learns which changes in an endpoint's answers don't matter. In doubt a page is rendered, and the result is a lesson.

- A path is *volatile* if it differs at every call, as a request id does.
- A path is *quiet* once a few changes of it have left their pages as they were, but only for values like those.
- A path is a *ticker* if it holds a whole number that keeps growing, as a view counter does.

Money, and whatever is in the page's record, is never noise.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from typing import Literal

from truepage.checking.inputs import answers
from truepage.checking.inputs.answers import ABSENT, MEMBERS, ORDER, Answer, Change, Value, general
from truepage.checking.inputs.lessons import ENOUGH, Lessons, Quiet, Role
from truepage.checking.inputs.reads import any_of, words
from truepage.checking.inputs.shown import Shown
from truepage.model.copy import Instant, Use
from truepage.model.structs import replace

Noise = Literal["volatile", "quiet", "ticker"]
_PENALTY = 200
_FEW = 10
_MOST_VALUES = 20
_MOST_STREAKS = 50
_COUNTER_WORDS = any_of("view views hits visits likes reads plays downloads followers claps shares")
_NAME_WORDS = any_of("headline label name title")
_DEADLINE_WORDS = any_of("deadline end ends expires expiry from start starts through until")
_CLOCK_SKEW = 2
_SHORTEST_REPEAT, _MOST_DOUBLINGS = 30, 12
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.{0,20})?")
_EARLIEST, _LATEST = 1e9, 4e9


def version(answer: Answer, lessons: Lessons, shown: Shown | None = None) -> str:
    """Leaves volatile values out, so that pages which share an input share its answer too."""
    volatile = {path for path, lesson in lessons.paths.items() if lesson.volatile}
    return answers.version(
        answer, lambda path, value: general(path) in volatile and not (shown and shown.matters(value))
    )


class Roles:
    """Tells what a page has to do with the place of each change in an answer."""

    def __init__(self, answer: Answer, shown: Shown, *, own: bool) -> None:
        self._answer = answer
        self._shown = shown
        self._own = own

    def of(self, change: Change) -> Role:
        if self._own:
            return "own"
        names = self._names.get(_element(change.path), ()) if "]" in change.path else ()
        return (
            "own"
            if any(map(self._shown.is_about, names))
            else "listed"
            if any(map(self._shown.shows, names))
            else "other"
        )

    def is_beside_the_pages_name(self, change: Change) -> bool:
        """Whether the request, or one of the list items that hold the change, is named as the page is."""
        path = change.path
        return self._own or any(
            self._shown.is_about(name) and not self._has_a_rival(name, path, end)
            for end, character in enumerate(path)
            if character == "]"
            for name in self._innermost_names.get(path[:end], ())
        )

    def _has_a_rival(self, name: str, path: str, end: int) -> bool:
        """A title may name a shelf beside its product. Then the list in which the path goes on has that product."""
        if (start := path.find("[", end)) < 0:
            return False
        inside = (names for item, names in self._innermost_names.items() if item.startswith(path[: start + 1]))
        # A variant may be named with words of its product's name.
        return any(one.lower() not in name.lower() and self._shown.is_about(one) for names in inside for one in names)

    @cached_property
    def _innermost_names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for path, value in self._answer.values.items():
            item, _, field = path.rpartition("]")
            if item and isinstance(value, str) and words(field) & _NAME_WORDS:
                names.setdefault(item, []).append(value)
        return names

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for item, own in self._innermost_names.items():
            names.setdefault(_element(item), []).extend(own)
        return names


def _element(path: str) -> str:
    return path.partition("]")[0]


def noise_in(change: Change, lessons: Lessons, shown: Shown, *, role: Role, now: float) -> Noise | None:
    path, old, new = general(change.path), change.old, change.new
    lesson = lessons.at(path)
    if ABSENT in (old, new) and path.startswith(lessons.lists(MEMBERS)):
        return "volatile"
    if lesson.volatile and (path.endswith(ORDER) or not shown.matters(old)):
        return "volatile"
    if (
        lesson.unproven
        and ABSENT not in (old, new)
        and not (path.endswith(ORDER) or shown.shows(old) or shown.matters(old))
    ):
        return "volatile"
    if lesson.growth >= ENOUGH and has_grown(change) and not shown.matters(old):
        return "ticker"
    is_quiet = is_usually_quiet(change, lessons, role=role, now=now)
    return "quiet" if is_quiet and not (shown.shows(old) or shown.matters(old)) else None


def is_usually_quiet(change: Change, lessons: Lessons, *, role: Role, now: float) -> bool:
    """Whether changes like this one have left their pages as they were."""
    path, old, new = general(change.path), change.old, change.new
    quiet, is_retyped = (
        lessons.at(path).quiet(role),
        _number(old) is not None and isinstance(old, str) != isinstance(new, str),
    )
    return quiet.harmless >= ENOUGH and not is_retyped and all(_is_like(quiet, path, one, now) for one in (old, new))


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
    lists = lessons.lists(ORDER)
    return {path: value for path, value in answer.values.items() if general(path).startswith(lists)} if lists else {}


def has_grown(change: Change) -> bool:
    old, new = _whole(change.old), _whole(change.new)
    return old is not None and new is not None and new > old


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
        lesson = lessons.at(path)
        if lesson.volatile or lesson.growth < 0:
            continue
        if lesson.penalty:
            lessons = lessons.with_lesson(path, replace(lesson, penalty=lesson.penalty - 1))
            continue
        # People take likes back, so a counter that has a counter's name may fall now and then.
        fall = 0 if words(path.rpartition(".")[2]) & _COUNTER_WORDS else -1
        growth = fall if path in fallen else min(lesson.growth + 1, ENOUGH)
        lessons = lessons.with_lesson(path, replace(lesson, growth=growth))
    return lessons, streaks


def after_harmless(lessons: Lessons, changes: Iterable[Change], *, role: Role, taught_by: str = "") -> Lessons:
    """A render after these changes gave the same page. Each path counts once for a render.

    Three pages that don't use a flag say nothing of a fourth. So unless it is a counter or a time, a change counts once
    for the answer that it is `taught_by`, and all the pages that share that answer are rendered.
    """
    counted = set()
    for change in changes:
        quiet = _quiet(lessons, path := general(change.path), role)
        if quiet.may_show or path.endswith(answers.DIGESTS):
            continue
        if path not in counted and (_drifts(change) or not taught_by or quiet.last_taught_by != taught_by):
            quiet = replace(quiet, harmless=min(quiet.harmless + 1, ENOUGH), last_taught_by=taught_by)
        counted.add(path)
        for value in (change.old, change.new) if not path.endswith(ORDER) else ():
            if instant(value) is not None:
                quiet = replace(quiet, times=True)
            elif (number := _number(value)) is not None:
                quiet = replace(quiet, least=number if quiet.least is None else min(quiet.least, number))
            elif _digest(value) not in quiet.values:
                quiet = replace(quiet, values=(*quiet.values, _digest(value))[-_MOST_VALUES:])
        lessons = _with_quiet(lessons, path, role, quiet)
    return lessons


def _drifts(change: Change) -> bool:
    return all(instant(value) is not None or (_number(value) or 0) > _FEW for value in (change.old, change.new))


def after_suspects(lessons: Lessons, changes: Iterable[Change], *, role: Role) -> Lessons:
    """The page has changed, and no value that it showed explains that. So a flag among these changes is never quiet."""
    for change in changes:
        if not any(_number(value) is not None or instant(value) is not None for value in (change.old, change.new)):
            quiet = _quiet(lessons, path := general(change.path), role)
            lessons = _with_quiet(lessons, path, role, replace(quiet, harmless=0, may_show=True))
    return lessons


def after_shown(lessons: Lessons, change: Change, *, role: Role) -> Lessons:
    """This change was the only one, and made a difference. If it crossed a threshold, the lower number is below it."""
    numbers = [number for value in (change.old, change.new) if (number := _number(value)) is not None]
    quiet = _quiet(lessons, path := general(change.path), role)
    if not numbers or instant(change.old) is not None:
        return lessons
    shown_up_to = min(numbers) if quiet.shown_up_to is None else max(quiet.shown_up_to, min(numbers))
    return _with_quiet(lessons, path, role, replace(quiet, shown_up_to=shown_up_to))


def unlearned(lessons: Lessons, changes: Iterable[Change], *, role: Role) -> Lessons:
    """These changes were taken for quiet or for tickers, and an audit has found that the page differs."""
    for change in changes:
        if (lesson := lessons.at(path := general(change.path))).growth >= ENOUGH:
            lessons = lessons.with_lesson(path, replace(lesson, growth=0, penalty=_PENALTY))
        quiet = _quiet(lessons, path, role)
        numbers = [number for value in (change.old, change.new) if (number := _number(value)) is not None]
        # It may be learned again, but not for the numbers that misled it. Other values need many more lessons.
        shown_up_to = max([*numbers, *filter(None, [quiet.shown_up_to])], default=None)
        harmless = 0 if numbers and instant(change.old) is None else -10 * ENOUGH
        lessons = _with_quiet(lessons, path, role, Quiet(min(harmless, quiet.harmless), shown_up_to=shown_up_to))
    return replace(lessons, mistakes=lessons.mistakes + 1)


def after_instant(lessons: Lessons, path: str, *, role: Role, had_an_effect: bool) -> Lessons:
    quiet = _quiet(lessons, path, role)
    idle = -1 if had_an_effect or quiet.idle_instants < 0 else min(quiet.idle_instants + 1, ENOUGH)
    return _with_quiet(lessons, path, role, replace(quiet, idle_instants=idle))


def after_audit(lessons: Lessons, *, differed: bool) -> Lessons:
    return replace(lessons, audits=(*lessons.audits, differed)[-10:], mistakes=lessons.mistakes + differed)


def stays_on_its_timer(lessons: Lessons) -> bool:
    return sum(lessons.audits) >= ENOUGH


def after_proof(lessons: Lessons, build: str, *, agreed: bool) -> Lessons:
    proofs = lessons.proofs.get(build, 0)
    recent = dict(list(lessons.proofs.items())[-_MOST_VALUES:])
    return replace(lessons, proofs=recent | {build: min(proofs + 1, 100) if agreed and proofs >= 0 else -1})


def forgotten(lessons: Lessons, path: str, now: float) -> Lessons:
    was_volatile = lessons.at(path).volatile
    paths = {other: lesson for other, lesson in lessons.paths.items() if other != path}
    return replace(lessons, paths=paths, void_before=now if was_volatile else lessons.void_before)


def next_instant(
    answer: Answer, lessons: Lessons, use: Use, zone: tzinfo, read_at: float, now: float, max_age: float
) -> Instant | None:
    """Returns the first time in the answer at which the page may change by itself."""
    found = []
    for path, value in answer.values.items():
        if (at := instant(value, zone)) is not None and read_at < at <= read_at + max_age:
            lesson = lessons.at(general(path))
            # A time from during the render is most likely the server's clock, unless its name says otherwise.
            is_the_clock = at <= now + _CLOCK_SKEW and not words(path) & _DEADLINE_WORDS
            if (
                not (lesson.volatile or is_the_clock)
                and (lesson.own if use.own else lesson.other).idle_instants < ENOUGH
            ):
                found.append(Instant(at, use.endpoint, general(path), use.own))
    return min(found, key=lambda one: one.at, default=None)


def put_off(found: Instant, last: Instant | None, read_at: float) -> Instant:
    """A time that is always a moment away, such as `validUntil`, would have its page rendered without end."""
    repeats = last.repeats + 1 if last and (last.endpoint, last.path) == (found.endpoint, found.path) else 0
    soonest = read_at + _SHORTEST_REPEAT * 2 ** min(repeats, _MOST_DOUBLINGS)
    if not repeats or found.at >= max(soonest, read_at + 10 * _SHORTEST_REPEAT):
        return found
    return replace(found, at=max(found.at, soonest), repeats=repeats)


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


def _quiet(lessons: Lessons, path: str, role: Role) -> Quiet:
    return lessons.at(path).quiet(role)


def _with_quiet(lessons: Lessons, path: str, role: Role, quiet: Quiet) -> Lessons:
    return lessons.with_lesson(path, lessons.at(path).with_quiet(role, quiet))


def ignored(lessons: Lessons) -> list[tuple[str, Noise, str]]:
    """Returns each path whose changes are ignored, the kind of noise, and the reason in words."""
    found: list[tuple[str, Noise, str]] = []
    for path, lesson in sorted(lessons.paths.items()):
        quiet = lesson.quietest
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
