"""Keeps secrets out of what is printed. A placeholder stands for each in the rule, and stars do in other text."""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from truepage.checking.inputs.parts import DataRequest, Parts, Place, map_leaves, taken_apart
from truepage.config.settings import Settings
from truepage.errors import UserError

_PLACEHOLDER = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(
    r"key(?!word)|token|secret|auth(?!or\b)|sig(?:n|$)|pass|pwd|session|credential|jwt|[cx]srf|bearer|access"
    r"|(?:app|client).?id|^(?:k|sid|code)$",
    re.IGNORECASE,
)
_OPEN_NAME = re.compile(r"query|operationName|sha256Hash|extensions|variables|fields|include|expand|\$?select")
_OPEN_HEADERS = ("accept", "accept-language", "content-type", "origin", "referer", "x-requested-with")
_OPAQUE = re.compile(
    r"(?=.*\d)(?=.*[A-Za-z])[\w.+/=~-]{8,}|[A-Za-z0-9+/=]{20,}|\d{12,}|(?i:[ps]k[_-]\S+|\S*(?:secret|token)\S*)"
)
_OPAQUE_SEGMENT = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w=~-]{16,}|[ps]k[_-]\S+")
_INLINE = re.compile(r'(\w+)"?\s*:\s*"([^"]+)"')
_SHORTEST = 4


class Secrets:
    def __init__(self, settings: Settings) -> None:
        self._known: set[str] = set()
        self._values: dict[str, str] = {}
        self.sources: dict[str, str] = {}
        """Where to find the value of each placeholder."""
        hosts, rules = settings.origin.hosts.values(), settings.change_probe.rules
        requests = [rule.request for rule in rules if rule.request]
        tables = [settings.render.cookies, *(route.cookies or {} for route in settings.ingress.routes)]
        tables += [*(host.headers for host in hosts), *(request.headers for request in requests)]
        for secret in filter(None, [settings.origin.bypass.value, *(v for table in tables for v in table.values())]):
            self.add(secret.get_secret_value())
        for request in requests:
            self.notice(DataRequest("GET", request.url_template, {}))

    def add(self, secret: str) -> None:
        for text in (secret, secret.rpartition(" ")[2], unquote(secret)):
            self._known |= {text, quote(text, safe="", errors="replace")} if len(text) >= _SHORTEST else set()

    def notice(self, request: DataRequest, page: str = "") -> None:
        """Goes by names, as a slug can look like a key. A `urlKey` that is in the page's path is not secret."""
        for place, value in taken_apart(request).items():
            if _SECRET_NAME.search(place.name) and isinstance(value, str) and value not in page:
                self.add(value)
        for cookie in request.headers.get("cookie", "").split(";"):
            if _OPAQUE.fullmatch(value := cookie.partition("=")[2]):
                self.add(value)

    def scrubbed(self, text: str) -> str:
        for secret in sorted(self._known, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text

    def given(self, name: str, text: str) -> str:
        """Returns the placeholder for a value from the command line."""
        if _PLACEHOLDER.search(text) and not _PLACEHOLDER.sub("", text).removeprefix("Bearer").strip():
            return self.from_environment(text)
        return self._placeholder(name, self.revealed(self.from_environment(text)), f"the value of --header {name}")

    def from_environment(self, text: str) -> str:
        """Placeholders that the user wrote stay as they are."""
        for name in _PLACEHOLDER.findall(text):
            if name not in os.environ:
                raise UserError(f"the environment variable {name} is not set")
            self._values[name], self.sources[name] = os.environ[name], "the value that it has now"
            self.add(os.environ[name])
        return text

    def hidden(self, parts: Parts) -> Parts:
        return {place: self._hidden(place, value) for place, value in parts.items()}

    def revealed(self, node: Any) -> Any:
        """Fills in the placeholders, as reading the settings will."""
        fill = partial(_PLACEHOLDER.sub, lambda found: self._values.get(found[1], found[0]))
        return map_leaves(node, lambda leaf: fill(leaf) if isinstance(leaf, str) else leaf)

    def needed_by(self, node: object) -> dict[str, str]:
        return {name: self.sources[name] for name in _PLACEHOLDER.findall(str(node))}

    def _hidden(self, place: Place, value: object) -> object:
        if isinstance(value, bool) or not isinstance(value, str | int) or value == "" or "${" in (text := str(value)):
            return value
        kind = {"query": "query parameter", "body": "body's", "header": "header", "path": "path's segment"}
        name = place.name or str(int(place.steps[0]) + 1)
        source = f"the whole value of the {kind[place.within]} `{name}`, as the request writes it"
        if self._is_secret(place, text):
            return self._placeholder(place.name or "path", text, source)
        for inner, secret in self._within(place, text):
            for encoded in {secret, quote(secret, safe=""), quote(secret, safe="$,:"), quote_plus(secret)}:
                if encoded in text:
                    where = f"`{inner}` within the {kind[place.within]} `{name}`"
                    value = text = text.replace(encoded, self._placeholder(inner, encoded, where))
        return value

    def _is_secret(self, place: Place, text: str) -> bool:
        if place.within == "header":
            return place.name not in _OPEN_HEADERS or "?" in text
        if re.search(r"\$[1-9]", text):
            return False
        if place.within == "path":
            return text in self._known or bool(_OPAQUE_SEGMENT.fullmatch(text))
        if _OPEN_NAME.fullmatch(place.name):
            return False
        named = any(_SECRET_NAME.search(str(step)) for step in place.steps)
        return named or text in self._known or bool(_OPAQUE.fullmatch(unquote(text)))

    def _within(self, place: Place, text: str) -> Iterator[tuple[str, str]]:
        """Yields the secrets inside a GraphQL query, or in JSON that a parameter holds."""
        for name, value in _INLINE.findall(unquote_plus(text) if place.within == "query" else text):
            if self._is_secret(Place("body", (name,)), value):
                yield name, value

    def _placeholder(self, name: str, value: str, source: str) -> str:
        self.add(value)
        variable = stem = "PROBE_" + re.sub(r"[^A-Z0-9]+", "_", name.upper()).strip("_")
        number = 1
        while self._values.setdefault(variable, value) != value:
            variable = f"{stem}_{(number := number + 1)}"
        self.sources.setdefault(variable, source)
        return f"${{{variable}}}"
