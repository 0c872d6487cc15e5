"""Tells whether a page asks every crawler not to index it. A request to one crawler alone doesn't count."""

import re
from collections.abc import Iterable

_TAKES_A_VALUE = frozenset({"max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"})
_RULE = re.compile(r"([\w*-]++)(\s*+:)?")


def says_noindex(values: Iterable[str]) -> bool:
    """Each value is one `X-Robots-Tag` header or the content of one robots meta tag."""
    for value in values:
        for_all, is_argument = True, False
        for word, colon in _RULE.findall(value.lower()):
            if is_argument:  # `max-image-preview: none` isn't the rule `none`.
                is_argument = False
            elif colon and word in _TAKES_A_VALUE:
                is_argument = True
            elif colon and not word.isdigit():
                for_all = word in ("*", "robots")
            elif for_all and word in ("noindex", "none"):
                return True
    return False
