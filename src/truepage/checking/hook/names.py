"""Finds the ids and slugs that an event, a URL or an input holds. Each is kept as a digest, which is its name."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote

from truepage.checking.inputs.answers import Answer, general
from truepage.checking.inputs.parts import DataRequest, taken_apart
from truepage.checking.inputs.replies import Subject
from truepage.checking.inputs.requests import Request
from truepage.model import urls

MOST_IN_AN_EVENT = 1000
_MOST_IN_AN_INPUT = 300
_MOST_VALUES_READ = 50_000
_LONGEST = 500
_END_OF_A_PATH = 100
_WORD_BREAK = re.compile(r"(?<=[a-z\d])(?=[A-Z])")
# Sanity has `$slug` in a query, `slug.current` in a document and `ids.updated` in a transaction. Contentful keeps
# every field under a locale.
_NAMING = re.compile(
    r"(?:^|[ ._$-])(?:id|uuid|gid|uid|ref|sku|slug|handle|url|uri|path|permalink)s?"
    r"(?:\.current|\.(?:all|created|updated|deleted)|\.[a-z]{2}(?:-\w{2,4})?)?(?:\[\])*$"
)
# These say where an event or a reply comes from, and not what it is about.
_OF_THE_SENDER = re.compile(
    r"(?:^|[ ._-])(?:space|environment|content_type|\w+ed_by|request|trace|session|build)(?:\.sys)?[._-]id$"
)
_SLUG = re.compile(r"(?=.*[a-z])[a-z\d]+(?:-[a-z\d]+)+")
# Sanity marks the id of a draft and quotes a parameter, and Supabase's queries mark a comparison or a list.
_DECORATION = re.compile(r'^(?:drafts|versions\.[^.]+|eq|in)\.|\.(?:html?|php|json)$|["()]')


def in_event(body: bytes) -> list[str]:
    """The outermost come first. Raises ValueError or RecursionError if the body is neither JSON nor empty."""
    # Ids stay text, so that none is too long for a number.
    event = json.loads(body, parse_int=str) if body.strip() else None
    found = (text for path, text in _texts(event) if _is_naming(path) or _SLUG.fullmatch(text[:_LONGEST]))
    return _named(found, MOST_IN_AN_EVENT)


def in_url(key: str) -> list[str]:
    return _named(Subject(key).names, _MOST_IN_AN_INPUT)


def in_input(request: Request, answer: Answer) -> list[str]:
    parts = taken_apart(DataRequest(request.method, request.url, {}, request.body)) if request.kind == "data" else {}
    asked = [
        piece
        for place, value in parts.items()
        if (any(map(str.isdigit, value)) if place.within == "path" else value and _is_naming(place.name))
        for piece in unquote(str(value)).split(",")
    ]
    paths = [path for path, value in answer.values.items() if type(value) in (str, int) and _is_naming(general(path))]
    paths.sort(key=lambda path: general(path).count("."))
    return _named([*asked, *(str(answer.values[path]) for path in paths)], _MOST_IN_AN_INPUT)


def _texts(event: object) -> Iterator[tuple[str, str]]:
    """Yields the event's texts and whole numbers, a level at a time. One with no key at all is taken for an id."""
    waiting, left = deque([("", event)]), _MOST_VALUES_READ
    while waiting:
        path, node = waiting.popleft()
        if isinstance(node, str):
            yield path or "id", node
        elif isinstance(node, dict | list):
            inner = node.items() if isinstance(node, dict) else ((None, one) for one in node)
            # A long list must leave something of the limit for what is inside its elements.
            for key, value in islice(inner, min(left, MOST_IN_AN_EVENT)):
                waiting.append((path if key is None else f"{path}.{key}"[-_END_OF_A_PATH:], value))
                left -= 1


def _is_naming(path: str) -> bool:
    return _ends_in_an_id(path[-_END_OF_A_PATH:])


@lru_cache(4096)
def _ends_in_an_id(path: str) -> bool:
    words = _WORD_BREAK.sub("_", path).lower()
    return bool(_NAMING.search(words) and not _OF_THE_SENDER.search(words))


def _named(texts: Iterable[str], most: int) -> list[str]:
    names: dict[str, None] = {}
    for text in texts:
        # Of `gid://shopify/Product/7` and of `/blog/hello`, the last part counts.
        last = text.partition("?")[0].strip("/ ").rpartition("/")[2] if len(text) <= _LONGEST else ""
        if name := _DECORATION.sub("", unquote(last).lower()):
            names[urls.digest(name.encode(errors="replace"))[:12]] = None
        if len(names) == most:
            break
    return list(names)
