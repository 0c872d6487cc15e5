"""Sitemaps and feeds, read as a stream."""

from truepage.core.sitemap.entry import Entry, SitemapError
from truepage.core.sitemap.reader import SitemapReader

__all__ = ["Entry", "SitemapError", "SitemapReader"]
