"""Downloads the files of a live site that its pages use, and those that its style sheets and scripts name in turn."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from truepage.config.settings import Settings
from truepage.errors import UserError
from truepage.export import html, references
from truepage.export.file_names import NoFile, file_of
from truepage.export.scripts import Scripts
from truepage.extract.addresses import base_of
from truepage.model import urls
from truepage.origin.client import OriginClient, read_at_most
from truepage.origin.downloads import DownloadError, download
from truepage.origin.redaction import Redactor
from truepage.whole_site.addresses import Addresses

CODE = (".js", ".mjs", ".cjs", ".css")
_USUAL = ("robots.txt", "favicon.ico", "apple-touch-icon.png", "llms.txt", "sitemap.xml")
_BUILD_MANIFESTS = (".vite/manifest.json", "asset-manifest.json", "manifest.json")
_DATA = (".json", ".webmanifest", ".txt", ".xml", ".html")
_HAS_AN_EXTENSION = re.compile(r"\.(?!htm$|php$|aspx?$|jsp$)\w+$", re.IGNORECASE)
_STARTS_LIKE_A_PAGE = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|<!--.*?-->)*+<(?:!doctype html|html)", re.IGNORECASE | re.DOTALL
)
_SITEMAP = re.compile(r"^\s*sitemap\s*:\s*(\S+)|<sitemap>\s*<loc>\s*([^<\s]+)", re.IGNORECASE | re.MULTILINE)
_CACHE_BUSTER = re.compile(r"(?:(?:v|ver|version|t|ts|_|cb|hash)=[^&]*|[^=&]*)")
_AT_ONCE = 6
_TRIES_FOR_A_FILE = 4
"""A name in a script may start from any of several folders."""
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
    scripts: Scripts
    files: dict[str, Path] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    """Why each of these files could not be had, although the site didn't say that there is none."""
    elsewhere: dict[str, str] = field(default_factory=dict)
    """Where each of these redirects to, in words."""
    _fallback: list[str] | None = None
    """The traits of the page that the site sends where it has no file."""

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
            most = 10 * max(self.settings.discovery.max_targets, 1000)
            if len(self.files) > most or len(seen) > _TRIES_FOR_A_FILE * most:
                raise UserError(f"the site's pages, styles and scripts name over {most:,} files")

        if fallback := await self._peek(f"{self.addresses.invented}.html"):
            self._fallback = _traits_of(fallback)
        names = list(_USUAL)
        for manifest in _BUILD_MANIFESTS:
            with contextlib.suppress(msgspec.DecodeError, RecursionError):
                listed = msgspec.json.decode(await self._peek(self.addresses.home + manifest))
                names += map(self.addresses.rendered, references.in_build_manifest(listed))
        try:
            async with asyncio.TaskGroup() as group:
                add([*wanted, *(urls.parse(name, self.addresses.home) for name in names)])
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def is_there(self, url: urls.Url) -> bool:
        return bool(content := await self._peek(str(url))) and not _STARTS_LIKE_A_PAGE.match(content)

    async def _peek(self, url: str) -> bytes:
        """Returns what the site may have at this URL, which is not published."""
        with contextlib.suppress(DownloadError):
            async with download(self.client, self.settings, url, lambda to: to == self.addresses.site) as reply:
                return await read_at_most(reply, _LARGEST_READ) or b""
        return b""

    async def _download(self, url: urls.Url, name: str) -> None:
        file, size = self.folder / urls.digest(name), 0

        def stays(origin: str) -> bool:
            if origin != self.addresses.site:
                self.elsewhere[name] = f"it redirects to {origin}, which your host must do too"
            return origin == self.addresses.site

        async with download(self.client, self.settings, str(url), stays) as reply:
            if reply.content_type == "text/html" and not name.endswith(".html"):
                return
            with file.open("wb") as saved:
                async for chunk in reply.content.iter_any():
                    if (size := size + saved.write(chunk)) > _LARGEST:
                        raise DownloadError(f"it is larger than the limit of {_LARGEST // 10**6} MB")
        if not self._is_the_fallback(file, name):
            self.files[name] = file

    def _is_the_fallback(self, file: Path, name: str) -> bool:
        """A single-page app answers with its shell where there is no file, and may label it as the name suggests."""
        with file.open("rb") as saved:
            if name.endswith(".html"):
                return _traits_of(saved.read(_LARGEST_READ)) == self._fallback
            return bool(_STARTS_LIKE_A_PAGE.match(saved.read(4096)))

    def _named_in(self, url: urls.Url, name: str) -> Iterable[urls.Url | None]:
        file = self.files[name]
        if not name.endswith(CODE + _DATA) or file.stat().st_size > _LARGEST_READ:
            return []
        text = self.addresses.rendered(file.read_text("utf-8", "replace"))
        if name.endswith(_DATA):
            # A static host gets its own copy of these, which must not point back at where they came from.
            file.write_bytes(for_publishing(file.read_bytes(), self.settings, self.addresses))
        if name.endswith(".css"):
            return [urls.parse(one, str(url)) for one in references.in_css(text)]
        if name.endswith(".html"):
            return used_by(text, str(url))
        if name.endswith((".txt", ".xml")):
            return [urls.parse(found[1] or found[2], str(url)) for found in _SITEMAP.finditer(text)]
        if name.endswith(CODE):
            return self.scripts.read(text, str(url))
        # Data names a file from its own folder or from the site's root, and only trying can tell.
        return [
            urls.parse(one, start) for one in references.in_script(text) for start in (str(url), self.addresses.home)
        ]


def used_by(document: str, address: str) -> list[urls.Url]:
    """Leaves out the HTML files that it links to, since those are pages."""
    tree = html.parse(document)
    base = base_of(tree, address)
    framed = {urls.parse(frame.attributes["src"] or "", base) for frame in tree.css("iframe[src]")}
    found = filter(None, (urls.parse(one, base) for one in references.in_html(tree)))
    return [url for url in found if url in framed or not url.path.lower().endswith(".html")]


def for_publishing(text: bytes, settings: Settings, addresses: Addresses) -> bytes:
    """Keeps the text's encoding, whichever it is."""
    return addresses.published(Redactor.of(settings).text(text.decode("latin-1"))).encode("latin-1")


def _traits_of(document: bytes) -> list[str]:
    """These stay the same although the page has a nonce, or quotes the address that was asked for."""
    found = html.parse(html.decoded(document)).css("title, script[src]")
    return [node.attributes.get("src") or node.text() for node in found]
