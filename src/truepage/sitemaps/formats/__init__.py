"""Sitemaps and feeds, read as a stream."""

from truepage.sitemaps.formats.entry import Entry, SitemapError
from truepage.sitemaps.formats.reader import SitemapReader

__all__ = ["Entry", "SitemapError", "SitemapReader"]
