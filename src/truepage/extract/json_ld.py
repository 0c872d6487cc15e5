"""Reads JSON-LD blocks into items."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from html.entities import html5
from typing import Any

from truepage.extract.items import Budget, Item, Value, bare, type_names

# Strings are matched first so that what looks like a comment or a wrapper inside one stays.
_NOT_JSON = re.compile(
    r'("(?:[^"\\]++|\\.)*+"?)|/\*.*?(?:\*/|\Z)|//\s*+(?:<!\[CDATA\[|<!--)|//[^\n]*+|<!--|-->|<!\[CDATA\[|\]\]>'
    r"|,(?=\s*+[\]}])|[;\ufeff]",
    re.DOTALL,
)
_ENTITY = re.compile(r"&(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};)")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def read(blocks: Iterable[str], budget: Budget) -> list[Item]:
    """Returns the top-level items of all blocks. A reference may reach from one block into another."""
    roots: list[Item] = []
    identified: list[Item] = []

    def item_from(members: dict[str, Any]) -> Item | list[Any]:
        for wrapper in ("@value", "@list", "@set"):
            if wrapper in members:
                return [members[wrapper]]
        item = _item(members, budget)
        if item.id:
            identified.append(item)
        return item

    decoder = json.JSONDecoder(
        object_hook=item_from, parse_float=_number, parse_int=_number, parse_constant=lambda _: None, strict=False
    )
    for block in blocks:
        known = len(identified)
        for text in _as_written_then_repaired(block):
            try:
                roots += (value for value in _flat(decoder.decode(text)) if isinstance(value, Item))
                break
            except (ValueError, RecursionError):
                del identified[known:]
    _link(identified)
    return roots


def _as_written_then_repaired(block: str) -> Iterator[str]:
    yield block
    yield _NOT_JSON.sub(lambda found: found[1] or " ", block)


def _number(written: str) -> Decimal | None:
    try:
        return Decimal(written)
    except InvalidOperation:
        return None


def _item(members: dict[str, Any], budget: Budget) -> Item:
    item = Item(budget)
    for key, value in members.items():
        if key == "@type":
            item.types = type_names(_flat(value))
        elif key == "@id":
            item.id = _text(value) if isinstance(value, str) else None
        elif key != "@context":
            item.properties.setdefault((bare(key) if ":" in key else key).lower(), []).extend(_flat(value))
    return item


def _flat(value: object) -> list[Value]:
    """Returns nested arrays as one list, without nulls and booleans."""
    if isinstance(value, str):
        return [_text(value)]
    flat: list[Value] = []
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += reversed(value)
        elif isinstance(value, str):
            flat.append(_text(value))
        elif isinstance(value, Item | Decimal):
            flat.append(value)
    return flat


def _text(written: str) -> str:
    """Undoes the HTML escapes that templates make even in a script. Only whole entities count, not `?a=1&copy=2`."""
    if "&" in written:
        written = _ENTITY.sub(lambda e: html.unescape(e[0]) if e[1][0] == "#" else html5.get(e[1], e[0]), written)
    return written if written.isprintable() else _UNSTORABLE.sub("\ufffd", written)


def _link(identified: list[Item]) -> None:
    """Items that share an id aren't merged, since shops give one id to a page, its product and every offer."""
    described = defaultdict(list)
    for item in identified:
        if item.properties:
            described[item.id].append(item)
    for item in identified:
        if not item.properties:
            item.referents = described.get(item.id)
