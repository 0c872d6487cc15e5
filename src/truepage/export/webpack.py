"""Finds how the runtime of webpack or Rspack names a lazy chunk from its id, and the ids that a script loads."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from truepage.export.expressions import LITERAL, Formula, Reader, Unreadable, value_of

_IS_A_RUNTIME = re.compile(r"ChunkLoadError|Loading (?:CSS )?chunk |\+\s*[\w$]+\.u\(|\$\{[\w$]+\.u\(")
_NAMING = re.compile(
    r"\.(?P<member>u|k|miniCssF)\s*=\s*(?:function\s*\([\w$]+\)|\(?[\w$]+\)?\s*=>)"
    # Version 4 has no such members.
    r"|\([\w$]+\)\s*(?=\{[\s/*]*return [\w$]+\.p\s*\+)"
    r"|\bvar [\w$]+\s*=(?=[^;=]{0,200}\}\)?\[|\s*\"[^\"]*\"\s*\+\s*\(?\{)"
)
_OF_A_CHUNK = re.compile(r"\.(?:[cm]?js|css)(?:\?|$)")
_LOADED = re.compile(
    rf"\.[eu]\((?:/\*[^*]*\*/\s*)?({LITERAL})\)"
    r"""|"\./[^"\n]*":\s*\[([^\]:]{1,2000})\]"""
    r"|\[([^\[\]]{1,2000})\]\.map\([\w$]+\.e\b"
)
_PUBLIC_PATH = re.compile(rf"\.p\s*=\s*({LITERAL})")
_BUILD_HASH = re.compile(rf"\.h\s*=\s*(?:\(\)\s*=>|function\s*\(\))[\s{{(]*(?:return\s*)?({LITERAL})")


class Naming(NamedTuple):
    name_of: Formula | None
    """Gives a chunk's file, from the public path. It is None if the code can't be read."""
    ids: set[str]
    """The chunks that the code itself mentions."""
    code: str


def namings_in(script: str) -> Iterator[Naming]:
    """There is one for scripts and one for style sheets. Not every chunk has both."""
    if not _IS_A_RUNTIME.search(script):
        return
    members = {"p": ""}
    if build_hash := _BUILD_HASH.search(script):
        members["h"] = value_of(build_hash[1])
    for found in _NAMING.finditer(script):
        reader = Reader(script, found.end(), members)
        try:
            name_of = reader.function_body()
        except Unreadable:
            if found["member"] == "u" and re.search(r"""\.[cm]?js["'`?]""", script[found.end() :].partition(";")[0]):
                yield Naming(None, set(), "")
            continue
        if any(_OF_A_CHUNK.search(name_of(one) or "") for one in ("0", *reader.keys)):
            yield Naming(name_of, reader.keys, script[found.end() : reader.end])


def ids_in(script: str) -> set[str]:
    """Some may be of modules, which name no file."""
    return {value_of(one) for found in _LOADED.findall(script) for one in re.findall(LITERAL, "".join(found))}


def public_path_in(script: str) -> str:
    """It is empty if the runtime works it out in the browser."""
    return next((path for one in _PUBLIC_PATH.findall(script) if (path := value_of(one)).endswith("/")), "")
