"""Whether a page asks every crawler not to index it. What it asks of one crawler alone doesn't count."""

import re
from collections.abc import Iterable

_TAKES_A_VALUE = frozenset({"max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"})
_RULE = re.compile(r"([\w*-]++)(\s*+:)?")


def says_noindex(values: Iterable[str]) -> bool:
    """Each value is one `X-Robots-Tag` header or the content of one robots meta tag."""
    return any(map(_forbids_all, values))


def _forbids_all(value: str) -> bool:
    for_all, is_value = True, False
    for found in _RULE.finditer(value.lower()):
        word, colon = found.groups()
        if is_value:
            # `max-image-preview: none` isn't the rule `none`.
            is_value = False
        elif colon and word in _TAKES_A_VALUE:
            is_value = True
        elif colon and not word.isdigit():
            for_all = word in ("*", "robots")
        elif for_all and word in ("noindex", "none"):
            return True
    return False
