"""Defines what an export tells its user."""

from msgspec import Struct


class ExportReport(Struct, rename="camel"):
    pages: int = 0
    """How many pages have an up-to-date file."""
    rendered: int = 0
    written: int = 0
    removed: int = 0
    failed: dict[str, str] = {}
    """Why each of these pages or files was not written. Any of them makes the export fail."""
    left_out: dict[str, str] = {}
    """Why each of these has no file, or no place in the sitemap."""
    notes: list[str] = []
