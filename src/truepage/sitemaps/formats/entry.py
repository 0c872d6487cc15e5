"""Defines an entry of a sitemap, and the error for a file that can't be read."""

import re
from typing import Literal, NamedTuple

from truepage.errors import UserError

WEB_ADDRESS = re.compile(r"https?://\S", re.IGNORECASE)
# This limit on a line, tag, comment or value bounds memory, and the time that expat spends rescanning a token.
MAX_TOKEN = 1024 * 1024


class Entry(NamedTuple):
    kind: Literal["page", "sitemap"]
    url: str
    lastmod: float | None = None


class SitemapError(UserError):
    """The file is no sitemap, or is broken from some point on."""
