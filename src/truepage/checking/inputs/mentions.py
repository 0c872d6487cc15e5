"""Follows a change into lists that hold other things at every call, such as "you may also like".

To ask for such a list again says nothing about the things that a copy shows from it. So when a render finds that a
thing's shown value has changed, the old value is remembered for the site, and a copy that still has it is outdated.
"""

import re
from collections.abc import Iterable, Iterator

from truepage.checking.inputs import answers, noise
from truepage.checking.inputs.answers import ID_KEYS, Answer, Change, Value
from truepage.checking.inputs.lessons import Lessons
from truepage.checking.inputs.shown import Shown
from truepage.model.structs import replace

_MOST_REMEMBERED = 1000
_MOST_ENDPOINTS = 20
_NAMED_ELEMENT = re.compile(r"\[(\w+=[^\]]*)\]")


def with_lists_of(site: Lessons, endpoints: Iterable[str]) -> Lessons:
    return replace(site, shuffling=tuple(dict.fromkeys([*site.shuffling, *endpoints]))[-_MOST_ENDPOINTS:])


def old_values(answer: Answer, change: Change) -> list[str]:
    """Returns a digest of the old value with each name that its thing has."""
    parent, names = change.path.rpartition(".")[0], _NAMED_ELEMENT.findall(change.path)[-1:]
    # A price may be in an object of its own inside the thing.
    for place in (parent, parent.rpartition(".")[0]) if not names else (parent,):
        paths = {key: f"{place}.{key}".lstrip(".") for key in ID_KEYS}
        names += [f"{key}={answer.values[path]}" for key, path in paths.items() if path in answer.values]
    return [_digest(name, change.old) for name in dict.fromkeys(names)]


def after_replacing(site: Lessons, digests: Iterable[str], at: float) -> Lessons:
    entries = sorted((site.replaced | dict.fromkeys(digests, at)).items(), key=lambda entry: entry[1])
    forgotten = [when for _, when in entries[:-_MOST_REMEMBERED]]
    return replace(site, replaced=dict(entries[-_MOST_REMEMBERED:]), forgot_at=max([site.forgot_at, *forgotten]))


def replaced_in(answer: Answer, lessons: Lessons, site: Lessons, shown: Shown, read_at: float) -> Iterator[str]:
    """Yields the paths at which the copy shows a value that has been replaced since it was read."""
    for path, value in noise.shuffled(answer, lessons).items() if site.replaced else ():
        names = _NAMED_ELEMENT.findall(path)[-1:]
        if any(site.replaced.get(_digest(name, value), 0) > read_at for name in names) and shown.shows(value):
            yield path


def _digest(name: str, value: Value) -> str:
    return answers.digest(f"{name} {value!r}")[:10]
