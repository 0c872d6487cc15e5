"""Splits `Link` headers into their links."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# A comma may also stand inside the address, or in a quoted parameter.
_LINK = re.compile(r'<([^<>]*+)>((?:"(?:[^"\\]|\\.)*+"?|[^",<])*+)')
_PARAMETER = re.compile(r';\s*+([^\s;=]++)\s*+(?:=\s*+("(?:[^"\\]|\\.)*+"?|[^;]*+))?')


class HeaderLink(NamedTuple):
    written: str
    address: str
    relations: frozenset[str]
    """How the address relates to the page. It is empty for a link that is about something else."""


def links_in(headers: Iterable[tuple[str, str]]) -> Iterator[HeaderLink]:
    for name, value in headers:
        for link in _LINK.finditer(value) if name.lower() == "link" else ():
            # Of a repeated parameter, the first counts.
            parameters = {key.lower(): text.strip("\"' ") for key, text in reversed(_PARAMETER.findall(link[2]))}
            relations = "" if parameters.get("anchor") else parameters.get("rel", "")
            yield HeaderLink(link[0].strip(), link[1].strip(), frozenset(relations.lower().split()))
