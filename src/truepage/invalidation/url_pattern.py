"""Matches URLs against the pattern of a cache clear."""

import re

from truepage.model import urls

_WILDCARD = re.compile(r"%(?![0-9A-Fa-f]{2})")


class UrlPattern:
    """A URL in which `%` stands for any text, unless two hex digits follow it."""

    def __init__(self, query: str) -> None:
        pieces = [urls.document(urls.from_bytes(piece.encode())) for piece in _WILDCARD.split(query)]
        self.is_wild = len(pieces) > 1
        self._match = urls.wildcard(*pieces).match

    def matches(self, key: str) -> bool:
        return self._match(urls.document(key)) is not None
