"""Reads a YAML file into settings, or raises an error that locates each mistake."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml.comments import CommentedMap, TaggedScalar

from truepage.config.effects import without_effect
from truepage.config.problems import Problems, explained
from truepage.config.section import Conflict, Place
from truepage.config.settings import Settings
from truepage.config.values import WebUrl, is_postgres
from truepage.config.yaml_file import MASKED, NO_WIDTH, ODD_SPACE, VARIABLE, first_odd_space, parse, text_of, unmasked
from truepage.errors import UserError

DEFAULT_FILE = Path("truepage.yaml")
_MAX_VALUES = 200_000
_SHORTEST_SECRET = 6

_SHELL_FORM = re.compile(r"\$\{[^}]*\}")

Document = dict[str, Any]


@dataclass(frozen=True)
class Configuration:
    document: Document
    """The plain data that `Settings` accepts, which can be sent to another process."""
    settings: Settings
    warnings: list[str]
    """The entries that were dropped. The rest of the file runs without them."""
    notes: list[str] = field(default_factory=list)
    """The settings that are valid but probably not meant, such as those with no effect."""
    secrets_in_sitemaps: dict[str, str] = field(default_factory=dict)
    """Maps each text that a `${NAME}` put into `settings.sitemaps` to the text that is shown in its place."""


@dataclass(frozen=True)
class Source:
    """A settings file, if there is one, and the command line's overrides."""

    path: Path | None
    overrides: Document = field(default_factory=dict)

    def read(self) -> Configuration:
        text = text_of(self.path) if self.path else ""
        outcome = self._attempt(text)
        if ODD_SPACE.search(text):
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
        """Reports unusual spaces, but only if the file reads differently with ordinary ones."""
        tidied = self._attempt(ODD_SPACE.sub(lambda odd: "" if odd[0] in NO_WIDTH else " ", text))
        found = f"{self.path}:{first_odd_space(text)}"
        if isinstance(outcome, Configuration):
            if isinstance(tidied, Configuration) and tidied.document == outcome.document:
                return outcome
            return replace(outcome, notes=[found, *outcome.notes])
        if isinstance(tidied, Configuration):
            return UserError(found)
        return outcome if str(tidied) == str(outcome) else UserError(f"{found}\n{tidied}")

    def _read(self, text: str) -> Configuration:
        tree = parse(self.path, text) if self.path else CommentedMap()
        problems = Problems(self.path, tree)
        document = merged(_PlainData(problems).of(tree, ()), self.overrides)
        if problems.lines():
            raise problems.error()
        store = document.get("store", Settings.model_fields["store"].default)
        if self.path and "store" not in self.overrides and isinstance(store, str) and store and not is_postgres(store):
            try:
                document["store"] = str(self.path.parent / Path(store).expanduser())
            except (RuntimeError, ValueError):
                problems.add(["store"], "starts with a ~ that names no home folder; write the whole path")
                raise problems.error() from None
        filled_in = {} if "sitemaps" in self.overrides else _sitemaps_with_variables(tree)
        origin = document.get("origin")
        if self.path and isinstance(origin, dict) and isinstance(ca := origin.get("ca"), str) and "-----" not in ca:
            origin["ca"] = str(self.path.parent / ca)
        try:
            settings = Settings.model_validate(document)
        except ValidationError as error:
            for detail in error.errors():
                place, message = explained(detail)
                if len(place) == 2 and place[0] == "sitemaps" and place[1] in filled_in:
                    message = re.sub(r"^['\"].*(?= is not an)", "once filled in, it", message)
                problems.add(place, message)
            raise problems.error() from None
        if settings.origin.ca:  # Other processes must trust the same, whatever becomes of the file.
            document["origin"]["ca"] = settings.origin.ca
        for place, message in _dropped_fields(settings):
            problems.add(place, f"{message}; this entry is dropped")
        notes = [problems.line(*note) for note in without_effect(settings)]
        normalise = TypeAdapter(WebUrl).validate_python
        secrets = {normalise(document["sitemaps"][index]): written for index, written in filled_in.items()}
        return Configuration(document, settings, problems.lines(), notes, _secret_parts(secrets, settings) | secrets)


def _secret_parts(sitemaps: dict[str, str], settings: Settings) -> dict[str, str]:
    """Maps the secret parts of sitemap URLs to placeholders, because an index repeats them in its children's URLs. A
    short value or a site's own name is left out, since it appears in too much other text."""
    values = {name: os.environ[name] for written in sitemaps.values() for name in VARIABLE.findall(written)}
    parts = {value: f"${{{name}}}" for name, value in values.items()}
    # A variable may hold a whole URL, whose folder or query is the key.
    for name, value in values.items():
        path, _, query = value.partition("?")
        pieces = [re.sub(r"^\w+://[^/]*", "", path).rpartition("/")[0] + "/", *query.split("&")]
        parts |= {
            piece: f"/${{{name}}}/" if piece.endswith("/") else f"${{{name}}}" for piece in pieces if piece not in parts
        }
    return {
        encoded: placeholder
        for part, placeholder in parts.items()
        if len(part) >= _SHORTEST_SECRET and not any(part.strip("/") in site for site in settings.sites)
        for encoded in (part, quote(part), quote(part, safe=""))
    }


def _sitemaps_with_variables(tree: CommentedMap) -> dict[int, str]:
    """Returns each sitemap URL that holds a variable, as it was written, by its index."""
    listed = tree.get("sitemaps")
    urls = enumerate(map(str, listed)) if isinstance(listed, list) else ()
    return {index: unmasked(url) for index, url in urls if MASKED.search(url)}


def _dropped_fields(settings: Settings) -> Iterator[tuple[Place, str]]:
    for number, rule in enumerate(settings.change_probe.rules):
        for index, entry in enumerate(rule.page_check.fields):
            within = ("changeProbe", "rules", number, "pageCheck", "fields", index)
            fault = rule.fault_of(entry)
            if isinstance(fault, Conflict):
                yield (*within, *fault.place), str(fault)
            elif fault:
                yield explained(fault.errors()[0], within)


class _PlainData:
    """Turns the parser's tree into plain data, with the environment filled in as text."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._values = 0

    def of(self, node: object, place: tuple[str | int, ...]) -> Any:
        self._values += 1
        if self._values > _MAX_VALUES or len(place) > 50:
            self._problems.add(place[:1], "its YAML aliases expand too far")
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
            return MASKED.sub(value, text).encode("utf-16", "surrogatepass").decode("utf-16")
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
