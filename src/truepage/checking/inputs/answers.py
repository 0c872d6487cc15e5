"""Reads a reply as values by path, so that two answers to one input can be compared value by value."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import msgspec
from isal import igzip
from selectolax.lexbor import LexborNode

from truepage.checking.inputs.replies import error_in, is_null
from truepage.extract.items import collapse
from truepage.extract.reader import parse
from truepage.model import urls
from truepage.model.structs import Frozen

Value = str | int | float | bool | None
LARGEST_REPLY = 1_000_000
STATUS, BYTES, VALIDATOR, ASSETS, ORDER = "#status", "#bytes", "#validator", "#assets", "#order"
DIGESTS = (STATUS, BYTES, VALIDATOR, ASSETS)
"""Each of these stands for much at once, so to ignore it would hide real changes."""
MEMBERS = "#members"
"""No answer has this path. A lesson about it says that a list holds other things at every call."""
ABSENT = "#absent"
"""This stands for the value at a path that an answer doesn't have."""
_MOST_VALUES = 30_000
_LONGEST_VALUE, _KEPT_OF_A_LONGER_ONE = 100, 32
ID_KEYS = ("id", "_id", "uuid", "sku", "slug", "handle", "key", "code", "url", "href", "name", "title")
_ELEMENT = re.compile(r"\[[^\]]*\]")
_NOT_IN_A_PATH = re.compile(r"[\[\]\x00-\x1f]")
_AN_ID = re.compile(r"\d+|.*\d.*\d.*\d.*|.*[:/ ].*", re.DOTALL)
_WORD = re.compile(r"[\w.:+/=-]+")
_HAS_A_DIGIT = re.compile(r"\d").search
_DEEPEST = 60
_GZIP = 16 + zlib.MAX_WBITS
_STAMP = re.compile(r"(?<=[?=])(\d{10})(?:\.?\d{1,6})?(?=&|$)")
_STAMPED_WITHIN = 120


class TooLarge(Exception):
    pass


class Answer(Frozen, frozen=True):
    values: dict[str, Value]
    """A path names a list's element by its id where it has one, such as `items[id=3].cents`."""
    failed: bool = False
    """The reply reports an error, by its status or in its JSON."""
    gone: bool = False
    """The reply says that there is no such thing."""


class Change(NamedTuple):
    path: str
    old: Value
    new: Value


@lru_cache(65536)
def general(path: str) -> str:
    """Returns the path that stands for this one in every element of its lists, such as `items[].cents`."""
    return _ELEMENT.sub("[]", path)


def of_data(status: int, text: str) -> Answer:
    values: dict[str, Value] = {STATUS: status}
    if not 200 <= status < 300:
        return Answer(values, failed=status >= 400 and status not in (404, 410), gone=status in (404, 410))
    try:
        values |= _limited(_leaves(msgspec.json.decode(text.removeprefix("\ufeff")), "", 0))
    except (ValueError, RecursionError):
        return Answer(values | {BYTES: digest(text)})
    failed = error_in(text) is not None
    return Answer(values, failed=failed, gone=not failed and is_null(text))


def of_asset(status: int, content_digest: str | None, headers: dict[str, str]) -> Answer:
    """A server may change a validator when it compresses, so that is compared only where the bytes were not read."""
    values: dict[str, Value] = {STATUS: status}
    if status == 200 and content_digest:
        values[BYTES] = content_digest
    elif status == 200 and (validator := headers.get("last-modified") or headers.get("etag")):
        values[VALIDATOR] = re.sub(r'^W/|"|-(?:gzip|br|zstd)', "", validator)
    return Answer(values, failed=status >= 400 and status not in (404, 410))


def of_document(status: int, headers: Iterable[tuple[str, str]], html: str, url: str, now: float = 0) -> Answer:
    if status != 200:
        return of_data(status, "")
    values: dict[str, Value] = {STATUS: status}
    for name, value in headers:
        # A hint to load something early says nothing about the page.
        if not (name == "link" and re.search(r"rel=\"?(?:module)?pre(?:load|connect|fetch)", value)):
            values[f"header {name}"] = f"{values.get(f'header {name}', '')}{value}"
    tree = parse(html)
    named = [node.attributes.get("src") or "" for node in tree.css("script[src]")]
    named += [node.attributes.get("href") or "" for node in tree.css("link[rel~=stylesheet i][href]")]
    values[ASSETS] = digest(" ".join(sorted({unstamped(str(urls.parse(name, url)), now) for name in named})))
    return Answer(
        values | _limited(chain(_in_attributes(tree.root, "html"), _in_document(tree.root, "", 0)) if tree.root else ())
    )


def _in_document(node: LexborNode, place: str, depth: int) -> Iterator[tuple[str, Value]]:
    """A place is the way down from the root, so that a clock in a footer is no reason to ignore any other text."""
    if depth > _DEEPEST:
        yield f"{place} {BYTES}", digest(node.html or "")
        return
    seen: Counter[str] = Counter()
    for child in node.iter(include_text=True):
        attributes, tag = child.attributes if child.is_element_node else {}, child.tag or ""
        name = (
            attributes.get("name") or attributes.get("property") or attributes.get("rel")
            if tag in ("meta", "link")
            else ""
        )
        step = _step(f"{tag}({name})" if name else tag)
        seen[step] += 1
        path = f"{place}>{step}{f':{seen[step]}' * (seen[step] > 1)}".lstrip(">")
        if child.is_text_node and (text := collapse(child.text())):
            yield path, _short(text)
        elif tag == "script" and "src" not in attributes:
            yield from _in_script(child.text(), path)
        elif tag == "style":
            yield f"{path} {BYTES}", digest(child.text())
        elif tag == "template":
            yield f"{path} {BYTES}", digest(child.html or "")
        elif child.is_element_node and name != "stylesheet":
            yield from _in_attributes(child, path)
            yield from _in_document(child, path, depth + 1)


def _in_attributes(node: LexborNode, path: str) -> Iterator[tuple[str, Value]]:
    """What a script's `src` and `integrity` say is in the path `ASSETS`."""
    left_out = ("nonce", "src", "integrity") if node.tag == "script" else ("nonce",)
    for attribute, value in node.attributes.items():
        if attribute not in left_out:
            place = f"{path}@{_step(attribute)}"
            yield from _in_attribute(value, place) if value else [(place, True)]


def unstamped(url: str, now: float) -> str:
    """Some sites add the time of day to the URL of a script, so that no browser keeps it."""
    return _STAMP.sub(lambda found: "" if abs(int(found[1]) - now) < _STAMPED_WITHIN else found[0], url)


def _in_attribute(value: str, path: str) -> Iterator[tuple[str, Value]]:
    """Some frameworks put a page's whole state into an attribute."""
    return _in_script(value, path) if value[0] in "{[" else iter([(path, _short(value))])


def _in_script(text: str, path: str) -> Iterator[tuple[str, Value]]:
    """Each word with a digit is a value of its own, so that a nonce beside a price is no reason to ignore the price."""
    try:
        yield from _leaves(msgspec.json.decode(text), f"{path} ", 0)
        return
    except (ValueError, RecursionError):
        pass
    rest, seen, before = [], Counter[str](), ""
    for word in _WORD.findall(text):
        if _HAS_A_DIGIT(word):
            seen[before] += 1
            yield f"{path} {before}#{seen[before]}", _short(word)
        else:
            rest.append(word)
            before = word[-30:] if word.strip(".:+/=-") else before
    yield f"{path} {BYTES}", digest(" ".join(rest) + _WORD.sub("", text))


def _leaves(node: object, path: str, depth: int) -> Iterator[tuple[str, Value]]:
    if not isinstance(node, dict | list):
        yield path, _short(node) if isinstance(node, str) else node if isinstance(node, int | float) else None
    elif not node or depth > _DEEPEST:
        yield path, _short(msgspec.json.encode(node).decode())
    elif isinstance(node, dict):
        for name, inner in node.items():
            step = f"[{_step(name)}]" if _AN_ID.fullmatch(name) else f"{'.' * bool(path.strip())}{_step(name)}"
            yield from _leaves(inner, path + step, depth + 1)
    elif names := _element_names(node):
        yield path + ORDER, digest(" ".join(names))
        for name, inner in zip(names, node, strict=True):
            yield from _leaves(inner, f"{path}[{name}]", depth + 1)
    else:
        for number, inner in enumerate(node):
            yield from _leaves(inner, f"{path}[{number}]", depth + 1)


def _element_names(elements: list[object]) -> list[str] | None:
    """Elements are known by an id where they have one, so that a new first one doesn't change all the others."""
    inner = [element.get("node", element) for element in elements if isinstance(element, dict)]
    for key in ID_KEYS if len(inner) == len(elements) else ():
        ids = [one.get(key) if isinstance(one, dict) else None for one in inner]
        if all(isinstance(one, str | int) for one in ids) and len(set(ids)) == len(ids):
            return [f"{key}={_step(str(one))}" for one in ids]
    return None


def _step(name: str) -> str:
    return name if len(name) <= 60 and not _NOT_IN_A_PATH.search(name) else digest(name)


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_KEPT_OF_A_LONGER_ONE]}…{digest(text)[:10]}"


def _limited(leaves: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    values = {}
    for count, (path, value) in enumerate(leaves):
        if count >= _MOST_VALUES:
            raise TooLarge
        # A key may hold a dot, so two places can have the same path.
        values[f"{path} {count}" if path in values else path] = value
    return values


def digest(text: str) -> str:
    return urls.digest(text.encode(errors="backslashreplace"))[:16]


def changes(old: Answer, new: Answer) -> list[Change]:
    if old.values[STATUS] != new.values[STATUS]:
        return [Change(STATUS, old.values[STATUS], new.values[STATUS])]
    # In Python, True equals 1.
    return [
        Change(path, was, now)
        for path in old.values | new.values
        if (was := old.values.get(path, ABSENT)) != (now := new.values.get(path, ABSENT))
        or (type(was) is bool) != (type(now) is bool)
    ]


def version(answer: Answer, is_left_out: Callable[[str, Value], bool]) -> str:
    """Two answers have the same version if they differ only in what is left out."""
    kept = {path: value for path, value in answer.values.items() if not is_left_out(path, value)}
    return urls.digest(msgspec.json.encode(kept, order="sorted"))[:16]


def pack(answer: Answer) -> bytes:
    """zlib is slower than igzip and packs tighter, and an answer is read far more often than it is written."""
    return zlib.compress(msgspec.json.encode(answer), wbits=_GZIP)


def unpack(data: bytes) -> Answer:
    return msgspec.json.decode(igzip.decompress(data), type=Answer)


def as_text(value: Value) -> str:
    return msgspec.json.encode(
        value.partition("…")[0] + "…" if isinstance(value, str) and "…" in value else value
    ).decode()


def of_build(document: Answer) -> Answer:
    """One page that fails or has gone says nothing about the scripts of the others."""
    values = {path: value for path, value in document.values.items() if path in (STATUS, ASSETS)}
    return Answer(values, failed=ASSETS not in values)
