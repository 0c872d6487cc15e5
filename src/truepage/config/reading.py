"""From a YAML file to settings, or to problems that say where they are and what to do."""

import contextlib
import difflib
import json
import os
import re
import typing
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq, TaggedScalar
from ruamel.yaml.constructor import ConstructorError, RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import Node, ScalarNode

from truepage.config.effects import without_effect
from truepage.config.section import Conflict, Place, Section
from truepage.config.settings import Settings
from truepage.config.values import WebUrl
from truepage.errors import UserError

DEFAULT_FILE = Path("truepage.yaml")
MAX_FILE_BYTES = 1_000_000
_MAX_VALUES = 200_000

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SHELL_FORM = re.compile(r"\$\{[^}]*\}")
# `${NAME}` is no plain scalar inside YAML's braces, so it crosses the parser between private-use characters.
_MASK, _MASKED = "\ue000\ue000\\1\ue001", re.compile("\ue000\ue000(\\w+)\ue001")
# Text that is copied from a web page or a chat brings these along, and YAML takes them for letters.
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]")
_NO_WIDTH = "\u200b\u2060\ufeff"

Document = dict[str, Any]


@dataclass(frozen=True)
class Configuration:
    document: Document
    """Plain data that `Settings` accepts, for handing to another process."""
    settings: Settings
    warnings: list[str]
    """Entries that were dropped, which the rest runs without."""
    notes: list[str] = field(default_factory=list)
    """What is valid but probably not meant, such as a setting with no effect."""
    secrets_in_sitemaps: dict[str, str] = field(default_factory=dict)
    """Each of `settings.sitemaps` that had a `${NAME}`, with the URL as it was written."""


@dataclass(frozen=True)
class Source:
    """A file, if there is one, and what the command line sets over it."""

    path: Path | None
    overrides: Document = field(default_factory=dict)

    def read(self) -> Configuration:
        text = _text_of(self.path) if self.path else ""
        outcome = self._attempt(text)
        if _ODD_SPACE.search(text):
            outcome = self._naming_odd_spaces(text, outcome)
        if isinstance(outcome, UserError):
            raise outcome
        return outcome

    def _attempt(self, text: str) -> Configuration | UserError:
        try:
            return self._read(text)
        except UserError as error:
            return error

    def _naming_odd_spaces(self, text: str, outcome: Configuration | UserError) -> Configuration | UserError:
        """They are named only if the file reads differently with ordinary spaces, which it doesn't for a comment."""
        tidied = self._attempt(_ODD_SPACE.sub(lambda odd: "" if odd[0] in _NO_WIDTH else " ", text))
        found = f"{self.path}:{_first_odd_space(text)}"
        if isinstance(outcome, Configuration):
            if isinstance(tidied, Configuration) and tidied.document == outcome.document:
                return outcome
            return replace(outcome, notes=[found, *outcome.notes])
        if isinstance(tidied, Configuration):
            return UserError(found)
        return outcome if str(tidied) == str(outcome) else UserError(f"{found}\n{tidied}")

    def _read(self, text: str) -> Configuration:
        tree = _parse(self.path, text) if self.path else CommentedMap()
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
        filled_in = {} if "sitemaps" in self.overrides else _sitemaps_with_variables(tree)
        try:
            settings = Settings.model_validate(document)
        except ValidationError as error:
            for detail in error.errors():
                place, message = _explained(detail)
                if len(place) == 2 and place[0] == "sitemaps" and place[1] in filled_in:
                    message = re.sub(r"^['\"].*(?= is not an)", "once filled in, it", message)
                problems.add(place, message)
            raise problems.error() from None
        for place, message in _dropped_fields(settings):
            problems.add(place, f"{message}; this entry is dropped")
        notes = [problems.line(*note) for note in without_effect(settings)]
        spelled = TypeAdapter(WebUrl).validate_python
        secrets = {spelled(document["sitemaps"][index]): written for index, written in filled_in.items()}
        return Configuration(document, settings, problems.lines(), notes, secrets)


def _sitemaps_with_variables(tree: CommentedMap) -> dict[int, str]:
    """As they were written, by their index."""
    listed = tree.get("sitemaps")
    urls = enumerate(map(str, listed)) if isinstance(listed, list) else ()
    return {index: _unmasked(url) for index, url in urls if _MASKED.search(url)}


def _unmasked(text: str) -> str:
    return _MASKED.sub(r"${\1}", text)


def _first_odd_space(text: str) -> str:
    """Its line, its name and what to do. One that seems to be in a comment comes last."""
    found = [
        (bool(re.search(r"(^|[ \t])#", line[: odd.start()])), number, odd.start() + 1, odd[0])
        for number, line in enumerate(text.split("\n"), 1)
        if (odd := _ODD_SPACE.search(line))
    ]
    _, number, column, character = min(found)
    name = f"{unicodedata.name(character).lower()} (U+{ord(character):04X})"
    advice = "delete it" if character in _NO_WIDTH else "replace it with an ordinary space"
    more = f", and likewise on {len(found) - 1} more line{'s' * (len(found) > 2)}" if len(found) > 1 else ""
    return f"{number}: the {name} in column {column} is read as a letter; {advice}{more}"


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

    def construct_object(self, node: Node, deep: bool = False) -> Any:
        with _located(node, "a value does not suit its !!tag, or merges itself"):
            return super().construct_object(node, deep)

    def check_mapping_key(self, node: Node, key_node: Node, mapping: Any, key: Any, value: Any) -> bool:
        with _located(key_node, "a key can't be a list or a map; put quotes round {{ … }}, or write ${NAME}"):
            return super().check_mapping_key(node, key_node, mapping, key, value)


@contextlib.contextmanager
def _located(node: Node, problem: str) -> Iterator[None]:
    """On some input the parser fails with a Python error, which names no line."""
    try:
        yield
    except (TypeError, AttributeError, AssertionError, LookupError):
        raise ConstructorError(problem=problem, problem_mark=node.start_mark) from None


for _kind in ("int", "float", "timestamp"):
    _AsWritten.add_constructor(f"tag:yaml.org,2002:{_kind}", _AsWritten.number_or_text)


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
        if len(raw) > MAX_FILE_BYTES:
            raise UserError(f"{path}: larger than the limit of 1 MB for a configuration")
        return raw.decode(json.detect_encoding(raw))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UserError(f"{path}:{raw.count(10, 0, error.start) + 1}: not UTF-8; save the file as UTF-8") from None


def _parse(path: Path, text: str) -> CommentedMap:
    yaml = YAML()
    yaml.Constructor = _AsWritten
    try:
        tree = yaml.load(_VARIABLE.sub(_MASK, text))
    except MarkedYAMLError as error:
        # The parser's own text quotes values, which may be secrets.
        problem = re.sub(r" with value.*|(?<=alias) .*", "", str(error.problem), flags=re.DOTALL)
        advice = "; indent with spaces, not tabs" if "'\\t'" in problem else ""
        raise UserError(f"{path}:{error.problem_mark.line + 1}: not valid YAML: {problem}{advice}") from None
    except RecursionError:
        raise UserError(f"{path}: not valid YAML: it is nested too deeply") from None
    except (YAMLError, ValueError) as error:
        raise UserError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None
    except Exception:
        raise UserError(f"{path}: not valid YAML: check its %directives, !!tags, <<merges and \\U escapes") from None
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
        setting = _unmasked("".join(steps).lstrip("."))
        return f"{f'{self._path}{line}: ' if self._path else ''}{setting}: {message}"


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
        try:
            # JSON writes an emoji as two escapes, which the parser leaves apart.
            return _MASKED.sub(value, text).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            self._problems.add(place, "is not valid Unicode; check its \\u escapes and its variables")
            return ""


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
