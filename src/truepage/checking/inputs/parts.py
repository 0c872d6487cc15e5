"""Takes a request apart into values that can be compared, left out or hidden, and puts it together again."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote_plus, urlsplit

_THE_BROWSERS_OWN = re.compile(
    r"cookie|user-agent|host|connection|content-length|accept-encoding|cache-control|pragma|priority|range|(sec|if)-.*"
)


@dataclass(frozen=True)
class DataRequest:
    """A request as the page wrote it, so it may hold secrets."""

    method: str
    url: str
    headers: dict[str, str]
    body: str | None = None


class Place(NamedTuple):
    within: Literal["path", "query", "header", "body"]
    steps: tuple[str | int, ...]
    """A segment's number, a parameter's name and repeat, a header's name, or the way to a value of the body."""

    @property
    def name(self) -> str:
        return next((unquote_plus(step) for step in reversed(self.steps) if isinstance(step, str)), "")


Parts = dict[Place, Any]
"""The parts of the URL are still percent-encoded. A parameter with no `=` is None."""


def origin_of(request: DataRequest) -> str:
    url = urlsplit(request.url)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"


def taken_apart(request: DataRequest) -> Parts:
    """A body that is not JSON has no parts."""
    url = urlsplit(request.url)
    parts: Parts = {Place("path", (number,)): segment for number, segment in enumerate(url.path.split("/")[1:])}
    names: list[str] = []
    for name, equals, value in (pair.partition("=") for pair in url.query.split("&") if pair):
        parts[Place("query", (name, names.count(name)))] = value if equals else None
        names.append(name)
    for name, value in request.headers.items():
        if not _THE_BROWSERS_OWN.fullmatch(name):
            parts[Place("header", (name,))] = value
    with suppress(ValueError, RecursionError):
        if (body := json.loads(request.body or "")) and isinstance(body, dict | list):
            parts |= {Place("body", steps): value for steps, value in _leaves(body, ())}
    return parts


def put_together(origin: str, parts: Parts) -> dict[str, Any]:
    """Returns a rule's `request`."""

    def found_in(within: str) -> list[tuple[tuple[str | int, ...], Any]]:
        return [(place.steps, value) for place, value in parts.items() if place.within == within]

    path = "".join(f"/{segment}" for _, segment in found_in("path"))
    query = "&".join(str(steps[0]) if value is None else f"{steps[0]}={value}" for steps, value in found_in("query"))
    request: dict[str, Any] = {"urlTemplate": origin + path + f"?{query}" * bool(query)}
    if headers := {steps[0]: value for steps, value in found_in("header")}:
        request["headers"] = headers
    if body := found_in("body"):
        request = {"method": "POST", **request, "body": _tree(body)}
    return request


def map_leaves(node: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(node, dict):
        return {name: map_leaves(value, change) for name, value in node.items()}
    return [map_leaves(value, change) for value in node] if isinstance(node, list) else change(node)


def _leaves(node: object, steps: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], object]]:
    if node and isinstance(node, dict | list):
        for step, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _leaves(child, (*steps, step))
    else:
        yield steps, node


def _tree(leaves: list[tuple[tuple[str | int, ...], Any]]) -> Any:
    if not leaves[0][0]:
        return leaves[0][1]
    children = {
        step: _tree([(steps[1:], value) for steps, value in leaves if steps[0] == step])
        for step in dict.fromkeys(steps[0] for steps, _ in leaves)
    }
    return list(children.values()) if isinstance(leaves[0][0][0], int) else children
