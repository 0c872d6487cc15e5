"""Describes each mistake in a configuration, with its line and its fix."""

import difflib
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import ErrorDetails
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from truepage.config.section import Conflict, Place, Section
from truepage.config.settings import Settings
from truepage.config.yaml_file import unmasked
from truepage.errors import UserError


class Problems:
    def __init__(self, path: Path | None, tree: CommentedMap) -> None:
        self._path = path
        self._tree = tree
        self._found: list[tuple[Place, str]] = []

    def add(self, place: Place, message: str) -> None:
        self._found.append((place, message))

    def error(self) -> UserError:
        return UserError("\n".join(self.lines()))

    def lines(self) -> list[str]:
        # A list whose only entry is bad is also reported as too short.
        inner = {tuple(place[:length]) for place, _ in self._found for length in range(len(place))}
        return [self.line(*found) for found in self._found if tuple(found[0]) not in inner]

    def line(self, place: Place, message: str) -> str:
        # `{token:abc}` is one key, with the secret in it.
        steps = [
            f"[{step}]" if isinstance(step, int) else "." + re.sub(r":(?!//|\d+$).*", ":…", step) for step in place
        ]
        line, node = "", typing.cast(Any, self._tree)
        for step in place:
            step = int(step) if isinstance(node, CommentedSeq) and str(step).isdecimal() else step
            if isinstance(node, CommentedMap | CommentedSeq) and step in (node.lc.data or ()):
                line, node = f":{node.lc.data[step][0] + 1}", node[step]
        setting = unmasked("".join(steps).lstrip("."))
        return f"{f'{self._path}{line}: ' if self._path else ''}{setting}: {message}"


def explained(error: ErrorDetails, within: Place = ()) -> tuple[Place, str]:
    place = [step for step in (*within, *error["loc"]) if step != "[key]"]
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, Conflict):
        return [*place, *cause.place], str(cause)
    match error["type"]:
        case "value_error":
            return place, str(cause)
        case "extra_forbidden":
            return place, f"unknown setting; {_likely_fix(place)}"
        case "missing":
            example = ", such as `sites: [https://www.example.com]`" if place == ["sites"] else ""
            return place, f"is required{example}"
        case "tuple_type":
            return place, "must be a list: put it in [brackets], or start each entry's line with `- `"
        case "too_short":
            return place, "must not be empty"
        case "model_type" | "dict_type":
            return place, "must hold `key: value` entries, indented beneath it"
    return place, error["msg"].replace("Input should", "must")


def places(section: type[Section] = Settings, within: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for declared in section.model_fields.values():
        place = (*within, str(declared.alias))
        yield place
        if inner := section_in(declared.annotation):
            yield from places(inner, place)


def section_in(annotation: Any) -> type[Section] | None:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_in, typing.get_args(annotation))), None)


def _likely_fix(place: Place) -> str:
    name = str(place[-1])
    if ":" in name:
        return "put a space after the colon"
    parent = tuple(step for step in place[:-1] if isinstance(step, str) and "://" not in step)
    siblings = {known[-1].lower(): known[-1] for known in places() if known[:-1] == parent}
    if elsewhere := [".".join(known) for known in places() if name in (known[-1], ".".join(known))]:
        return f"check its indentation: did you mean `{'` or `'.join(elsewhere)}`?"
    if close := difflib.get_close_matches(name.lower(), siblings, 1, 0.75):
        return f"did you mean `{siblings[close[0]]}`?"
    return f"the settings here are {', '.join(siblings.values())}"
