"""Reads a settings file and parses its YAML, with errors that name the line."""

import contextlib
import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.constructor import ConstructorError, RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import Node, ScalarNode

from truepage.errors import UserError

MAX_FILE_BYTES = 1_000_000

VARIABLE = re.compile(r"\$\{(\w+)\}")
# `${NAME}` is no plain scalar inside YAML's braces, so it crosses the parser between private-use characters.
_MASK, MASKED = "\ue000\ue000\\1\ue001", re.compile("\ue000\ue000(\\w+)\ue001")
# Text that is copied from a web page or a chat brings these along, and YAML takes them for letters.
ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]")
NO_WIDTH = "\u200b\u2060\ufeff"


def unmasked(text: str) -> str:
    return MASKED.sub(r"${\1}", text)


def first_odd_space(text: str) -> str:
    """Describes the first unusual space and its fix. One that seems to be in a comment is chosen last."""
    found = [
        (bool(re.search(r"(^|[ \t])#", line[: odd.start()])), number, odd.start() + 1, odd[0])
        for number, line in enumerate(text.split("\n"), 1)
        if (odd := ODD_SPACE.search(line))
    ]
    _, number, column, character = min(found)
    name = f"{unicodedata.name(character).lower()} (U+{ord(character):04X})"
    advice = "delete it" if character in NO_WIDTH else "replace it with an ordinary space"
    more = f", and likewise on {len(found) - 1} more line{'s' * (len(found) > 2)}" if len(found) > 1 else ""
    return f"{number}: the {name} in column {column} is read as a letter; {advice}{more}"


class _AsWritten(RoundTripConstructor):
    """Keeps a token such as 007 or 1e5 as text. A setting that is a number parses such text itself."""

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
    """Adds a line number to the plain Python errors that the parser raises on some input."""
    try:
        yield
    except (TypeError, AttributeError, AssertionError, LookupError):
        raise ConstructorError(problem=problem, problem_mark=node.start_mark) from None


for _kind in ("int", "float", "timestamp"):
    _AsWritten.add_constructor(f"tag:yaml.org,2002:{_kind}", _AsWritten.number_or_text)


def text_of(path: Path) -> str:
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


def parse(path: Path, text: str) -> CommentedMap:
    yaml = YAML()
    yaml.Constructor = _AsWritten
    try:
        tree = yaml.load(VARIABLE.sub(_MASK, text))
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
