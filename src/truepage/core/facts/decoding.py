"""A document's bytes as the text that a browser reads, so that its record can equal its snapshot's."""

import codecs
import re
from contextlib import suppress

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_META = re.compile(rb"""<!--.*?(?:-->|\Z)|<meta\s[^>]*?charset\s*=\s*["']?\s*([\w:.-]+)""", re.DOTALL | re.IGNORECASE)
_META_WITHIN = 1024
# Labels that Python lacks.
_ALIASES = {
    "iso-8859-8-i": "iso-8859-8",
    "windows-31j": "cp932",
    "windows-874": "cp874",
    "windows-949": "cp949",
    "x-euc-jp": "euc_jp",
    "x-gbk": "gbk",
    "x-mac-cyrillic": "mac_cyrillic",
    "x-sjis": "cp932",
}
# On the web these name a larger encoding: a page in `iso-8859-1` may hold € and curly quotes.
_SUPERSETS = {
    "ascii": "cp1252",
    "big5": "big5hkscs",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "iso8859-11": "cp874",
    "shift_jis": "cp932",
    "tis-620": "cp874",
}


def decoded(body: bytes, charset: str | None) -> str:
    """By the BOM, else the HTTP header's `charset`, else `<meta charset>`, else as UTF-8."""
    marked = next((name for mark, name in _BOMS.items() if body.startswith(mark)), None)
    for label in filter(None, (marked, charset, _declared(body))):
        # Like a browser, ignore a label that names no encoding.
        with suppress(LookupError, ValueError):
            name = codecs.lookup(_ALIASES.get(label.lower(), label)).name
            return body.decode(_SUPERSETS.get(name, name), "replace")
    return body.decode(errors="replace")


def _declared(body: bytes) -> str | None:
    label = next((label.decode() for label in _META.findall(body[:_META_WITHIN]) if label), None)
    # The tag was just read as ASCII, so it can't be right about another UTF.
    return None if label and label.lower().startswith("utf") else label
