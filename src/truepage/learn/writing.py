"""Writes settings as YAML with comments. Text from a page stays text."""

import io
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, SingleQuotedScalarString

from truepage.checking.inputs.parts import map_leaves


class Commented(NamedTuple):
    """A value that is written on one line, with a comment."""

    value: Any
    note: str


def plain(settings: Any) -> Any:
    return map_leaves(settings, lambda leaf: leaf.value if isinstance(leaf, Commented) else leaf)


def one_line(text: str) -> str:
    """YAML also ends a line at U+0085 and U+2028, and refuses control characters even in a comment."""
    return "".join(character if character.isprintable() else " " for character in text)


def as_yaml(settings: dict[str, Any], heading: list[str], scrub: Callable[[str], str]) -> str:
    def styled(value: Any) -> Any:
        if isinstance(value, str) and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]*", value):
            return (SingleQuotedScalarString if value.isprintable() else DoubleQuotedScalarString)(value)
        if not isinstance(value, dict | list):
            return value
        node: Any = CommentedMap() if isinstance(value, dict) else CommentedSeq(value)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            node[styled(key)] = child = styled(item.value if isinstance(item, Commented) else item)
            if isinstance(item, Commented):
                node.yaml_add_eol_comment(f"# {one_line(scrub(item.note))}", key, column=0)
                if isinstance(child, CommentedMap | CommentedSeq):
                    child.fa.set_flow_style()
        return node

    yaml, text = YAML(), io.StringIO()
    yaml.width = sys.maxsize
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(styled(settings), text)
    # The library leaves some invisible characters as they are. All are within double quotes, where an escape works.
    escaped = "".join(c if c.isprintable() or c == "\n" else f"\\U{ord(c):08x}" for c in text.getvalue())
    return "".join(f"# {one_line(scrub(line))}\n" for line in heading) + escaped
