"""Downloads the files of a live site that its pages use, and those that its style sheets and scripts name in turn."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from truepage.config.settings import Settings
from truepage.errors import UserError
from truepage.export import references
from truepage.export.file_names import NoFile, file_of
from truepage.model import urls
from truepage.origin.client import OriginClient
from truepage.origin.downloads import DownloadError, download
from truepage.whole_site.addresses import Addresses

CODE = (".js", ".mjs", ".css")
_USUAL = ("robots.txt", "favicon.ico", "apple-touch-icon.png", "llms.txt", "sitemap.xml")
_DATA = (".json", ".webmanifest", ".txt", ".xml")
_HAS_AN_EXTENSION = re.compile(r"\.(?!html?$|php$|aspx?$|jsp$)\w+$", re.IGNORECASE)
_SITEMAP = re.compile(r"^\s*sitemap\s*:\s*(\S+)|<sitemap>\s*<loc>\s*([^<\s]+)", re.IGNORECASE | re.MULTILINE)
_CACHE_BUSTER = re.compile(r"(?:(?:v|ver|version|t|ts|_|cb|hash)=[^&]*|[^=&]*)")
_AT_ONCE = 6
_LARGEST, _LARGEST_READ = 500_000_000, 20_000_000


def is_a_file(url: urls.Url) -> bool:
    """A path with no extension is a page or an API, and a copy of that would hide the real one."""
    return bool(_HAS_AN_EXTENSION.search(url.path))


def has_a_real_query(url: urls.Url) -> bool:
    """Whether the answer may depend on the query. A version or a time only keeps caches from answering."""
    return not (url.path.endswith(CODE) or _CACHE_BUSTER.fullmatch(url.query))


@dataclass
class Assets:
    client: OriginClient
    settings: Settings
    addresses: Addresses
    folder: Path
    """An empty folder for the downloads."""
    show: Callable[[str], None]
    files: dict[str, Path] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    """Why each of these files could not be had, although the site didn't say that there is none."""
    elsewhere: dict[str, str] = field(default_factory=dict)
    """Where each of these redirects to, in words."""

    async def download_all(self, wanted: Iterable[urls.Url]) -> None:
        seen: set[str] = set()
        slots = asyncio.Semaphore(_AT_ONCE)

        async def one(url: urls.Url, name: str) -> None:
            async with slots:
                try:
                    await self._download(url, name)
                except DownloadError as error:
                    is_absent = error.status and 400 <= error.status < 500 and error.status not in (408, 429)
                    if not (is_absent or name in self.elsewhere):
                        self.failed[name] = str(error)
            self.show(f"Downloading files: {len(self.files):,}")
            if name in self.files:
                add(self._named_in(url, name))

        def add(found: Iterable[urls.Url | None]) -> None:
            for url in filter(None, found):
                with contextlib.suppress(NoFile):
                    if is_a_file(url) and (name := file_of(self.addresses, url)) not in seen:
                        seen.add(name)
                        group.create_task(one(url, name))
            if len(seen) > (most := 10 * max(self.settings.discovery.max_targets, 1000)):
                raise UserError(f"the site's pages, styles and scripts name over {most:,} files")

        try:
            async with asyncio.TaskGroup() as group:
                add([*wanted, *(urls.parse(name, self.addresses.home) for name in _USUAL)])
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _download(self, url: urls.Url, name: str) -> None:
        file, size = self.folder / urls.digest(name), 0

        def stays(origin: str) -> bool:
            if origin != self.addresses.site:
                self.elsewhere[name] = f"it redirects to {origin}, which your host must do too"
            return origin == self.addresses.site

        async with download(self.client, self.settings, str(url), stays) as reply:
            # A single-page app answers with its shell where there is no file.
            if reply.content_type == "text/html":
                return
            with file.open("wb") as saved:
                async for chunk in reply.content.iter_any():
                    if (size := size + saved.write(chunk)) > _LARGEST:
                        raise DownloadError(f"it is larger than the limit of {_LARGEST // 10**6} MB")
        self.files[name] = file

    def _named_in(self, url: urls.Url, name: str) -> list[urls.Url | None]:
        file = self.files[name]
        if not name.endswith(CODE + _DATA) or file.stat().st_size > _LARGEST_READ:
            return []
        text = self.addresses.rendered(file.read_text("utf-8", "replace"))
        if name.endswith(_DATA):
            # A static host gets its own copy of these, which must not point back at where they came from.
            file.write_bytes(self.addresses.published(file.read_text("latin-1")).encode("latin-1"))
        if name.endswith(".css"):
            return [urls.parse(one, str(url)) for one in references.in_css(text)]
        if name.endswith((".txt", ".xml")):
            return [urls.parse(found[1] or found[2], str(url)) for found in _SITEMAP.finditer(text)]
        # A bundler writes a path from the script's own folder or from the site's root, and only trying can tell.
        return [
            urls.parse(one, start)
            for one in references.in_script(text)
            for start in (str(url), self.addresses.home)[: 1 if one.startswith(".") else 2]
        ]
