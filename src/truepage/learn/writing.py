"""Settings as YAML with comments, in which text from a page stays text."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

_BARE = re.compile(r"(?!(?:true|false|null)$)[A-Za-z][A-Za-z0-9_.-]*", re.IGNORECASE)


@dataclass(frozen=True)
class Noted:
    """A value that is written on one line, with a comment."""

    value: Any
    note: str


def plain(node: Any) -> Any:
    if isinstance(node, dict):
        return {name: plain(value) for name, value in node.items()}
    if isinstance(node, list):
        return [plain(value) for value in node]
    return node.value if isinstance(node, Noted) else node


def one_line(text: str) -> str:
    """YAML also ends a line at U+0085 and U+2028, and refuses control characters even in a comment."""
    return "".join(character if character.isprintable() else " " for character in text)


def as_yaml(settings: dict[str, Any], heading: list[str], scrub: Callable[[str], str]) -> str:
    def comment(text: str) -> str:
        return f"# {one_line(scrub(text))}"

    def lines(node: dict[str, Any] | list[Any]) -> Iterator[str]:
        for name, value in node.items() if isinstance(node, dict) else ((None, item) for item in node):
            lead = "-" if name is None else f"{_inline(name)}:"
            if isinstance(value, Noted):
                yield f"{lead} {_inline(value.value)}  {comment(value.note)}"
            elif not value or not isinstance(value, dict | list):
                yield f"{lead} {_inline(value)}"
            else:
                first, *rest = lines(value)
                yield from [f"- {first}"] if name is None else [lead, f"  {first}"]
                yield from (f"  {line}" for line in rest)

    return "".join(f"{line}\n" for line in [*map(comment, heading), *lines(settings)])


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(name)}: {_inline(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    if _BARE.fullmatch(value):
        return value
    if value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in json.dumps(value, ensure_ascii=False))
