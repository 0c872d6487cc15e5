"""Finds the paths that differ at every call, as a request id does.

One request of an endpoint may be random where another is not, as with `?sort=random` and `?sort=price`. So each input
proves it for itself, until many have and none has had the same value twice.
"""

import re
from collections.abc import Collection, Sequence

from truepage.checking.inputs import answers
from truepage.checking.inputs.answers import ABSENT, MEMBERS, ORDER, Answer, Change, Value, general
from truepage.checking.inputs.lessons import ENOUGH, Lessons
from truepage.model.structs import replace

PROOFS_FOR_ALL = 20
_RARELY_THE_SAME = 1000
_CUT_TEXT = re.compile(r"[ <].*…[0-9a-f]+$", re.DOTALL)


def for_input(lessons: Lessons, proved: Collection[str]) -> Lessons:
    """Returns the lessons as they hold for one input, which has `proved` these paths to be volatile."""
    unproven = {
        path: replace(lesson, volatile=False, steady=0, unproven=True)
        for path, lesson in lessons.paths.items()
        if lesson.volatile and lesson.proofs < PROOFS_FOR_ALL and path not in proved
    }
    return replace(lessons, paths=lessons.paths | unproven) if unproven else lessons


def in_looks(looks: Sequence[Answer]) -> set[str]:
    """A path is volatile only if it had another value at each of three calls. An edit in between changes it once."""
    found = set()
    for path in looks[0].values if len(looks) >= ENOUGH else ():
        values = [look.values.get(path, ABSENT) for look in looks]
        if len(set(values)) == len(values) and ABSENT not in values and not _is_opaque(path, values[0]):
            found.add(general(path))
            if path.endswith(ORDER):
                start = f"{path.removesuffix(ORDER)}["
                if len({frozenset(one for one in look.values if one.startswith(start)) for look in looks}) > 1:
                    found.add(general(path).removesuffix(ORDER) + MEMBERS)
    return found


def cannot_be_compared(looks: Sequence[Answer]) -> bool:
    """Whether something differs at every call that is too large to be ignored."""
    return len(looks) >= ENOUGH and any(
        _is_opaque(path, value) and len({look.values.get(path) for look in looks}) == len(looks)
        for path, value in looks[0].values.items()
    )


def _is_opaque(path: str, value: Value) -> bool:
    """Of a long text only the start is kept, and a price may lie beside the nonce in its rest."""
    return path.endswith(answers.DIGESTS) or (isinstance(value, str) and bool(_CUT_TEXT.search(value)))


def needs_a_second_look(changes: Sequence[Change], lessons: Lessons) -> bool:
    lists = lessons.lists(MEMBERS)
    return any(
        not (lessons.at(path).volatile or lessons.at(path).steady >= ENOUGH or path.startswith(lists))
        for path in (general(change.path) for change in changes)
    )


def after_looks(lessons: Lessons, earlier: Answer, looks: Sequence[Answer]) -> Lessons:
    changed, found = {general(change.path) for change in answers.changes(earlier, looks[0])}, in_looks(looks)
    moving = {general(change.path) for change in answers.changes(looks[0], looks[-1])}
    lists = tuple(f"{path.removesuffix(ORDER)}[]" for path in found if path.endswith(ORDER))
    for path in sorted(changed | found):
        lesson = lessons.at(path)
        if path in found:
            proofs = lesson.proofs if lesson.proofs < 0 else min(lesson.proofs + 1, PROOFS_FOR_ALL)
            lessons = lessons.with_lesson(path, replace(lesson, volatile=True, proofs=proofs))
        elif path not in moving and not path.startswith(lists):
            lessons = lessons.with_lesson(path, replace(lesson, steady=min(lesson.steady + 1, ENOUGH)))
    return lessons


def disproved_by(lessons: Lessons, earlier: Answer, changes: Sequence[Change]) -> set[str]:
    """Returns the volatile paths at which an answer has the same as the one before. A small number may, by chance."""
    suspects = {path for path, lesson in lessons.paths.items() if lesson.volatile}
    suspects -= {general(change.path) for change in changes}
    found = {
        general(path)
        for path, value in (earlier.values.items() if suspects else ())
        if general(path) in suspects and (isinstance(value, str) or abs(value or 0) >= _RARELY_THE_SAME)
    }
    return found | ({path.removesuffix(ORDER) + MEMBERS for path in found if path.endswith(ORDER)} & suspects)


def after_disproof(lessons: Lessons, paths: Collection[str]) -> Lessons:
    for path in paths:
        lessons = lessons.with_lesson(path, replace(lessons.at(path), proofs=-1))
    return lessons
