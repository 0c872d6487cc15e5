"""Remembers the date that each URL was published with, and says when it must move.

The store's own date moves with an outage's copy too, although no export has published that.
"""

import io
import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from truepage.extract.reader import read_page
from truepage.model import urls
from truepage.whole_site.files import PARTIAL, write_atomically
from truepage.whole_site.pages import SitePage


class Dated(NamedTuple):
    lastmod: float
    content: str
    """A digest of what the page showed."""
    modified_at: float | None
    """The store's date for it, which stays the same through changes that are only noise."""


def dated(before: Dated | None, page: SitePage, file: bytes, url: str) -> Dated:
    content, modified_at = page.fingerprint or shown_by(file, url), page.modified_at
    if before and (
        content == before.content
        or (modified_at and modified_at == before.modified_at)
        or (page.fingerprint and not before.modified_at and shown_by(file, url) == before.content)
    ):
        return Dated(before.lastmod, content, modified_at)
    # The store's time is ahead for a while after an export on a machine with a fast clock.
    return Dated(min(modified_at or math.inf, time.time()), content, modified_at)


def shown_by(file: bytes, url: str) -> str:
    """Stands in for the fingerprint of a page that the store has no copy of."""
    return urls.digest(repr(read_page(file, url)))


def load(file: Path) -> dict[str, Dated]:
    try:
        return msgspec.json.decode(file.read_bytes(), type=dict[str, Dated])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}


def save(file: Path, dates: Mapping[str, Dated]) -> None:
    write_atomically(file, io.BytesIO(msgspec.json.encode(dates)), file.with_name(PARTIAL))
