"""Detects markup that would take the parser minutes or gigabytes, since a parse can't be stopped once begun.

The HTML algorithm searches the open elements at most tags, copies unclosed formatting elements into each new block,
and compares each attribute of a tag with the others. One pass over the tags estimates all three.
"""

import re
from collections import Counter, defaultdict

_MOST_STEPS = 200_000_000  # About two seconds.
_MOST_COPIES = 500_000  # About 200 MB.
_LONG_TAG = 1000

_TOKEN = re.compile(
    r"<(?:!(?=--).*?(?:-->|\Z)"
    r"|(script|style|textarea|title|noscript)(?=[\s>])(?:[^<]++|<(?!/\1))*+"
    r"""|(/?)([a-z][^\s/>]*+)((?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+))""",
    re.DOTALL | re.IGNORECASE | re.ASCII,
)
_ATTRIBUTE = re.compile(r"""[^\s/=]++(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|\S*+))?""", re.ASCII)
# These have no content, or end where the next of their kind begins.
_NEVER_NESTED = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr"}
    | {"a", "li", "option", "p", "caption", "colgroup", "tbody", "td", "tfoot", "th", "thead", "tr"}
)
_BEFORE_AN_ATTRIBUTE = " \t\n\r\f\v/=\"'"
_CELLS = ("td", "th")
_FORMATTING = frozenset({"b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"})


def is_too_costly(html: str) -> bool:
    return not _is_too_small_to_matter(html) and _is_estimated_too_costly(html)


def _is_too_small_to_matter(html: str) -> bool:
    """Takes the worst that so many tags and attributes could do, which spares a small page the pass over its tags."""
    tags = html.count("<")
    return tags**2 // 4 <= _MOST_COPIES and tags**2 + sum(map(html.count, _BEFORE_AN_ATTRIBUTE)) ** 2 <= _MOST_STEPS


def _is_estimated_too_costly(html: str) -> bool:
    unclosed: defaultdict[str, list[str]] = defaultdict(list)
    # Of formatting elements that are alike, the parser keeps only a few.
    formats: Counter[tuple[str, str]] = Counter()
    depth = steps = copies = 0
    for token in _TOKEN.finditer(html):
        _, ends, name, attributes = token.groups()
        if not name:
            continue
        name = name.lower()
        if len(attributes) > _LONG_TAG:
            steps += _ATTRIBUTE.subn("", attributes)[1] ** 2
        if formats and name in _CELLS:
            # Formatting that a cell left open ends with it.
            depth -= sum(len(unclosed.pop(kind, ())) for kind in _FORMATTING)
            formats.clear()
        if ends:
            if unclosed[name]:
                depth -= 1
                opened_with = unclosed[name].pop()
                if name in _FORMATTING:
                    formats[name, opened_with] -= 1
                    if not formats[name, opened_with]:
                        del formats[name, opened_with]
        elif name not in _NEVER_NESTED and not (attributes.endswith("/") and (unclosed["svg"] or unclosed["math"])):
            depth += 1
            unclosed[name].append(attributes)
            if name in _FORMATTING:
                formats[name, attributes] += 1
        steps += depth
        if formats and name not in _FORMATTING:
            copies += len(formats)
        if steps > _MOST_STEPS or copies > _MOST_COPIES:
            return True
    return False
