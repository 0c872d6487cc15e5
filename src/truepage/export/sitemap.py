"""Writes the exported site's sitemap."""

from collections.abc import Mapping
from datetime import UTC, datetime
from xml.sax.saxutils import escape

NAME = "sitemap.xml"
MOST_URLS = 50_000
"""The sitemap protocol allows no more in one file."""
_FILE = '<?xml version="1.0" encoding="UTF-8"?>\n<{0} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{1}</{0}>\n'


def files(dates: Mapping[str, float], home: str) -> dict[str, bytes]:
    """`dates` says when each URL's content last changed."""
    entries = [
        f"<url><loc>{escape(url)}</loc><lastmod>{datetime.fromtimestamp(at // 1, UTC).isoformat()}</lastmod></url>\n"
        for url, at in sorted(dates.items())
    ]
    if len(entries) <= MOST_URLS:
        return {NAME: _FILE.format("urlset", "".join(entries)).encode()}
    parts = {
        f"sitemap-part-{number}.xml": _FILE.format("urlset", "".join(entries[start : start + MOST_URLS])).encode()
        for number, start in enumerate(range(0, len(entries), MOST_URLS), 1)
    }
    index = "".join(f"<sitemap><loc>{escape(home + name)}</loc></sitemap>\n" for name in parts)
    return parts | {NAME: _FILE.format("sitemapindex", index).encode()}
