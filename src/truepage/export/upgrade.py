"""Works out the published dates for a state that was written before exports kept them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from truepage.db.session import Session
from truepage.db.store import Store
from truepage.export import dates, sitemap
from truepage.export.dates import Dated
from truepage.export.directory import Directory
from truepage.export.file_names import page_file_at
from truepage.sitemaps.formats.entry import SitemapError
from truepage.sitemaps.formats.reader import SitemapReader
from truepage.whole_site.addresses import Addresses
from truepage.whole_site.result import all_pages
from truepage.whole_site.run import STORE


async def published_dates(state: Path, out: Directory, addresses: Addresses) -> dict[str, Dated]:
    """The old sitemap has them. An export to an empty folder had no old sitemap, and published the store's."""

    async def stored_dates(session: Session) -> dict[str, Dated]:
        return {
            addresses.published(page.key): Dated(one.modified_at, one.shown + one.markup, one.modified_at)
            async for page in all_pages(session)
            for job in (page.target.jobs.values() if page.target else ())
            if (one := job.version) and one.markup
        }

    async with Store.open(str(state / STORE)) as store:
        stored = await store.read(stored_dates)
    if sitemap.NAME not in out.ours:
        return stored
    found = {}
    for url, lastmod in _listed(out, sitemap.NAME):
        if url in stored and stored[url].lastmod == lastmod:
            found[url] = stored[url]
        else:
            # The store has no copy of this page, or one that was never published.
            found[url] = Dated(lastmod, dates.shown_by(out.read(page_file_at(addresses, url) or ""), url), None)
    return found


def _listed(out: Directory, name: str) -> Iterator[tuple[str, float]]:
    reader = SitemapReader()
    with contextlib.suppress(SitemapError):
        for entry in (*reader.feed(out.read(name)), *reader.close()):
            if entry.kind == "sitemap" and name == sitemap.NAME:
                yield from _listed(out, PurePosixPath(entry.url).name)
            elif entry.kind == "page" and entry.lastmod:
                yield entry.url, entry.lastmod
