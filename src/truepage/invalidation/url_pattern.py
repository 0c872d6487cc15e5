"""The patterns of a cache clear."""

import fnmatch
import glob
import re

from truepage.model import urls

_WILDCARD = re.compile(r"%(?![0-9A-Fa-f]{2})")


class UrlPattern:
    """A URL in which `%` stands for any text, unless two hex digits follow it."""

    def __init__(self, query: str) -> None:
        pieces = [glob.escape(urls.document(urls.from_bytes(piece.encode()))) for piece in _WILDCARD.split(query)]
        self.is_wild = len(pieces) > 1
        # The expression that fnmatch writes doesn't backtrack, however many wildcards it has.
        self._match = re.compile(fnmatch.translate("*".join(pieces))).match

    def matches(self, key: str) -> bool:
        return self._match(urls.document(key)) is not None
