"""From a YAML file to settings, or to problems that say where they are and what to do."""

import contextlib
import difflib
import json
import os
import re
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq, TaggedScalar
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode

from truepage.config.section import Conflict, Section
from truepage.config.settings import Settings
from truepage.errors import UserError

DEFAULT_FILE = Path("truepage.yaml")
MAX_FILE_BYTES = 1_000_000
_MAX_VALUES = 200_000

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SHELL_FORM = re.compile(r"\$\{[^}]*\}")
# `${NAME}` is no plain scalar inside YAML's braces, so it crosses the parser between private-use characters.
_MASK, _MASKED = "\ue000\ue000\\1\ue001", re.compile("\ue000\ue000(\\w+)\ue001")

Place = Sequence[str | int]
Document = dict[str, Any]


@dataclass(frozen=True)
class Configuration:
    document: Document
    """Plain data that `Settings` accepts, for handing to another process."""
    settings: Settings
    warnings: list[str]
    """Entries that were dropped, which the rest runs without."""


@dataclass(frozen=True)
class Source:
    """A file, if there is one, and what the command line sets over it."""

    path: Path | None
    overrides: Document = field(default_factory=dict)

    def read(self) -> Configuration:
        tree = _parse(self.path) if self.path else CommentedMap()
        problems = _Problems(self.path, tree)
        document = merged(_Plain(problems).of(tree, ()), self.overrides)
        problems.raise_any()
        store = document.get("store", Settings.model_fields["store"].default)
        if self.path and "store" not in self.overrides and isinstance(store, str) and store and "://" not in store:
            try:
                document["store"] = str(self.path.parent / Path(store).expanduser())
            except (RuntimeError, ValueError):
                problems.add(["store"], "starts with a ~ that names no home folder; write the whole path")
                raise problems.error() from None
        try:
            settings = Settings.model_validate(document)
        except ValidationError as error:
            for detail in error.errors():
                problems.add(*_explained(detail))
            raise problems.error() from None
        for place, message in _dropped_fields(settings):
            problems.add(place, f"{message}; this entry is dropped")
        return Configuration(document, settings, problems.lines())


def _dropped_fields(settings: Settings) -> Iterator[tuple[Place, str]]:
    for number, rule in enumerate(settings.change_probe.rules):
        for index, entry in enumerate(rule.page_check.fields):
            within = ("changeProbe", "rules", number, "pageCheck", "fields", index)
            fault = rule.fault_of(entry)
            if isinstance(fault, Conflict):
                yield (*within, *fault.place), str(fault)
            elif fault:
                yield _explained(fault.errors()[0], within)


class _AsWritten(RoundTripConstructor):
    """A token such as 007 or 1e5 is text. Settings that are numbers read such spellings themselves."""

    def number_or_text(self, node: ScalarNode) -> object:
        with contextlib.suppress(ValueError):
            if str(number := json.loads(node.value)) == node.value:
                return number
        return node.value


for _kind in ("int", "float", "timestamp"):
    _AsWritten.add_constructor(f"tag:yaml.org,2002:{_kind}", _AsWritten.number_or_text)


def _parse(path: Path) -> CommentedMap:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
        if len(raw) > MAX_FILE_BYTES:
            raise UserError(f"{path}: larger than the limit of 1 MB for a configuration")
        yaml = YAML()
        yaml.Constructor = _AsWritten
        tree = yaml.load(_VARIABLE.sub(_MASK, raw.decode(json.detect_encoding(raw))))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UserError(f"{path}:{raw.count(10, 0, error.start) + 1}: not UTF-8; save the file as UTF-8") from None
    except MarkedYAMLError as error:
        # The parser's own text quotes values, which may be secrets.
        problem = re.sub(r" with value.*|(?<=alias) .*", "", str(error.problem), flags=re.DOTALL)
        advice = "; indent with spaces, not tabs" if "'\\t'" in problem else ""
        raise UserError(f"{path}:{error.problem_mark.line + 1}: not valid YAML: {problem}{advice}") from None
    except KeyError:
        raise UserError(f"{path}: not valid YAML: a value does not suit its !!tag") from None
    except (YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None
    if tree is not None and not isinstance(tree, CommentedMap):
        raise UserError(f"{path}:1: expected settings, such as `sites: [https://www.example.com]`")
    return tree or CommentedMap()


class _Problems:
    def __init__(self, path: Path | None, tree: CommentedMap) -> None:
        self._path = path
        self._tree = tree
        self._found: list[tuple[Place, str]] = []

    def add(self, place: Place, message: str) -> None:
        self._found.append((place, message))

    def raise_any(self) -> None:
        if self._found:
            raise self.error()

    def error(self) -> UserError:
        return UserError("\n".join(self.lines()))

    def lines(self) -> list[str]:
        # A list whose only entry is bad is also reported as too short.
        inner = {tuple(place[:length]) for place, _ in self._found for length in range(len(place))}
        return [self._line(*found) for found in self._found if tuple(found[0]) not in inner]

    def _line(self, place: Place, message: str) -> str:
        # `{token:abc}` is one key, with the secret in it.
        steps = [
            f"[{step}]" if isinstance(step, int) else "." + re.sub(r":(?!//|\d+$).*", ":…", step) for step in place
        ]
        line, node = "", typing.cast(Any, self._tree)
        for step in place:
            step = int(step) if isinstance(node, CommentedSeq) and str(step).isdecimal() else step
            if isinstance(node, CommentedMap | CommentedSeq) and step in (node.lc.data or ()):
                line, node = f":{node.lc.data[step][0] + 1}", node[step]
        return f"{f'{self._path}{line}: ' if self._path else ''}{''.join(steps).lstrip('.')}: {message}"


class _Plain:
    """Turns the parser's tree into plain data, with the environment filled in as text."""

    def __init__(self, problems: _Problems) -> None:
        self._problems = problems
        self._values = 0

    def of(self, node: object, place: tuple[str | int, ...]) -> Any:
        self._values += 1
        if self._values > _MAX_VALUES or len(place) > 50:
            self._problems.add(place[:1], "aliases expand too far")
            raise self._problems.error()
        if isinstance(node, Mapping):
            return {self._filled(str(key), place): self.of(value, (*place, str(key))) for key, value in node.items()}
        if isinstance(node, list):
            return [self.of(item, (*place, index)) for index, item in enumerate(node)]
        if isinstance(node, TaggedScalar):
            self._problems.add(place, "a value that starts with ! needs quotes")
        if node is None or isinstance(node, bool | int | float):
            return node
        return self._filled(str(node), place)

    def _filled(self, text: str, place: Place) -> str:
        def value(variable: re.Match[str]) -> str:
            if variable[1] not in os.environ:
                self._problems.add(place, f"the environment variable {variable[1]} is not set")
            return os.environ.get(variable[1], "")

        # Left as it is, `${TOKEN:-x}` would be the token.
        if _SHELL_FORM.search(text):
            self._problems.add(place, "write a variable as ${NAME}, with no spaces and no default")
        return _MASKED.sub(value, text)


def merged(base: Document, changes: Document) -> Document:
    nested = {
        key: merged(base[key], value)
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | changes | nested


def _explained(error: ErrorDetails, within: Place = ()) -> tuple[Place, str]:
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
