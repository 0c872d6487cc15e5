"""Downloads the files of a live site that its pages use, and those that its style sheets and scripts name in turn."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec
from selectolax.lexbor import LexborHTMLParser

from truepage.config.settings import Settings
from truepage.errors import UserError
from truepage.export import guesses, html, references
from truepage.export.file_names import NoFile, file_of, is_private
from truepage.export.scripts import Scripts
from truepage.extract.addresses import base_of
from truepage.extract.robots import says_noindex
from truepage.links.robots_txt import RobotsTxt
from truepage.model import urls
from truepage.origin.client import OriginClient, headers_for, read_at_most
from truepage.origin.downloads import DownloadError, download
from truepage.origin.redaction import Redactor
from truepage.rendering.not_found.screen import INVENTED_PATH
from truepage.whole_site.addresses import Addresses

CODE = (".js", ".mjs", ".cjs", ".css")
_USUAL = ("robots.txt", "favicon.ico", "apple-touch-icon.png", "llms.txt", "sitemap.xml")
_BUILD_MANIFESTS = (".vite/manifest.json", "asset-manifest.json")
_ANY_MANIFEST = "manifest.json"
"""A bundler's manifest may have this name, but so may a web app's, which also names pages and actions."""
_DATA = (".json", ".webmanifest", ".txt", ".xml", ".html")
_HAS_AN_EXTENSION = re.compile(r"\.(?!htm$|php$|aspx?$|jsp$|do$|action$|cgi$|as[hm]x$|cfm$)\w+$", re.IGNORECASE)
_STARTS_LIKE_A_PAGE = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|<!--.*?-->)*+<(?:!doctype html|html)", re.IGNORECASE | re.DOTALL
)
_SITEMAP = re.compile(r"^\s*sitemap\s*:\s*(\S+)|<sitemap>\s*<loc>\s*([^<\s]+)", re.IGNORECASE | re.MULTILINE)
_CACHE_BUSTER = re.compile(r"(?:(?:v|ver|version|t|ts|_|cb|hash)=[^&]*|[^=&]*)")
_NEEDS_SECRETS = "the site refuses it without your origin headers"
_AT_ONCE = 6
_TRIES_FOR_A_FILE = 4
"""A name in a script may start from any of several folders."""
_LARGEST, _LARGEST_READ = 500_000_000, 20_000_000


class Named(NamedTuple):
    used: Iterable[urls.Url | None] = ()
    """A page loaded these, or markup or a style refers to them."""
    guessed: Iterable[urls.Url | None] = ()
    """These are only quoted in a script or in data."""


@dataclass
class _NotFollowed(Exception):
    path: str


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
    robots: RobotsTxt
    files: dict[str, Path] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    """Why each of these files could not be had, although the site didn't say that there is none."""
    elsewhere: dict[str, str] = field(default_factory=dict)
    """Where each of these redirects to, in words."""
    guessed: dict[str, urls.Url] = field(default_factory=dict)
    """The files that were tried only as guesses."""
    withheld: dict[str, str] = field(default_factory=dict)
    """Why each of these guesses was not tried, or not kept."""
    _seen: set[str] = field(default_factory=set)
    _fallback: list[str] | None = None
    """The traits of the page that the site sends where it has no file."""
    _fallback_paths: set[str] = field(default_factory=set)
    """Where the site redirects to if it has no file."""
    _invented: dict[tuple[str, bool], object] = field(default_factory=dict)
    """The traits of the answer to an invented name in each folder, with our secrets and without."""
    _is_closed: bool = False
    """A caller without our secrets doesn't get even the home page, so a 404 doesn't show that a file is absent."""

    async def download_all(self, wanted: Named) -> None:
        home = self.addresses.home
        await self._learn_fallbacks()
        used = [*wanted.used, *(urls.parse(name, home) for name in _USUAL)]
        guessed = list(wanted.guessed)
        for manifest in (*_BUILD_MANIFESTS, _ANY_MANIFEST):
            with contextlib.suppress(msgspec.DecodeError, RecursionError):
                listed = references.in_build_manifest(msgspec.json.decode(await self._peek(home + manifest)))
                found = guessed if manifest == _ANY_MANIFEST else used
                found += (urls.parse(self.addresses.rendered(name), home) for name in listed)
        # The guesses come last, so that no file that is surely used is taken for one.
        guessed += await self._follow(used, are_guesses=False)
        await self._follow(guessed, are_guesses=True)

    async def withhold_the_hidden(self, was_exported: Callable[[str], bool]) -> None:
        """Finds the files of an earlier export that only seem to have gone, since they were asked for with no secrets.

        Having been files, these are no actions, so they may be asked for with the secrets. They are not published.
        """
        for name in sorted(self.guessed.keys() - {*self.files, *self.failed, *self.withheld}):
            if guesses.is_data(name) and was_exported(name) and self._has_secrets():
                self.elsewhere.pop(name, None)
                await self._try(self.guessed[name], name, is_anonymous=False)
                if self.files.pop(name, None):
                    self.withheld[name] = _NEEDS_SECRETS

    async def _learn_fallbacks(self) -> None:
        invented = f"{self.addresses.invented}.html"
        if fallback := await self._peek(invented, vet=lambda to: self._fallback_paths.add(to.path)):
            self._fallback = _traits_of(fallback)
        if self._has_secrets():
            self._is_closed = not await self._peek(self.addresses.home, secrets=False)

    async def _follow(self, first: Iterable[urls.Url | None], *, are_guesses: bool) -> list[urls.Url | None]:
        """Downloads these and what they name in turn. Returns the guesses that are left for later."""
        later: list[urls.Url | None] = []
        slots = asyncio.Semaphore(_AT_ONCE)

        async def one(url: urls.Url, name: str) -> None:
            async with slots:
                await self._try(url, name, is_anonymous=are_guesses and guesses.is_data(name))
            self.show(f"Downloading files: {len(self.files):,}")
            if name in self.files:
                used, guessed = self._named_in(url, name)
                add(used)
                (add if are_guesses else later.extend)(guessed)

        def add(found: Iterable[urls.Url | None]) -> None:
            for url in filter(None, found):
                with contextlib.suppress(NoFile):
                    if not is_a_file(url) or (name := file_of(self.addresses, url)) in self._seen or is_private(name):
                        continue
                    if are_guesses and (why := guesses.objection(url, self.robots)):
                        self.withheld[name] = why
                        continue
                    self._seen.add(name)
                    if are_guesses:
                        self.guessed[name] = url
                    group.create_task(one(url, name))
            most = 10 * max(self.settings.discovery.max_targets, 1000)
            if len(self.files) > most or len(self._seen) > _TRIES_FOR_A_FILE * most:
                raise UserError(f"the site's pages, styles and scripts name over {most:,} files")

        try:
            async with asyncio.TaskGroup() as group:
                add(first)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return later

    async def is_there(self, url: urls.Url) -> bool:
        return bool(content := await self._peek(str(url))) and not _STARTS_LIKE_A_PAGE.match(content)

    async def _peek(self, url: str, *, vet: Callable[[urls.Url], None] = lambda _: None, secrets: bool = True) -> bytes:
        """Returns what the site may have at this URL, which is not published."""
        with contextlib.suppress(DownloadError):
            return await self._read(url, vet=vet, secrets=secrets)
        return b""

    async def _read(self, url: str, *, vet: Callable[[urls.Url], None] = lambda _: None, secrets: bool) -> bytes:
        async with download(
            self.client, self.settings, url, lambda to: to == self.addresses.site, vet=vet, secrets=secrets
        ) as reply:
            return await read_at_most(reply, _LARGEST_READ) or b""

    def _has_secrets(self) -> bool:
        site = self.addresses.site
        return headers_for(self.settings, site) != headers_for(self.settings, site, secrets=False)

    async def _try(self, url: urls.Url, name: str, *, is_anonymous: bool) -> None:
        try:
            await self._download(url, name, is_anonymous=is_anonymous)
        except _NotFollowed as redirect:
            if redirect.path not in self._fallback_paths:
                self.withheld[name] = "it redirects to what may be no public file"
        except DownloadError as error:
            is_absent = name in self.elsewhere or ((error.status or 0) >= 400 and not error.may_pass)
            is_refused = error.status in (401, 403) or (self._is_closed and is_absent)
            if is_refused and is_anonymous and self._has_secrets():
                self.withheld[name] = _NEEDS_SECRETS
            elif not is_absent:
                self.failed[name] = str(error)

    async def _download(self, url: urls.Url, name: str, *, is_anonymous: bool) -> None:
        file, size, is_html = self.folder / urls.digest(name), 0, name.endswith(".html")
        lacks_secrets = is_anonymous and self._has_secrets()

        def vet(to: urls.Url) -> None:
            is_ours_to_judge = name in self.guessed and to.origin == self.addresses.site
            if is_ours_to_judge and not guesses.may_follow(url, to, self.robots):
                raise _NotFollowed(to.path)

        def stays(origin: str) -> bool:
            if origin != self.addresses.site:
                self.elsewhere[name] = f"it redirects to {origin}, which your host must do too"
            return origin == self.addresses.site

        async with download(self.client, self.settings, str(url), stays, vet=vet, secrets=not is_anonymous) as reply:
            is_labelled_a_page = reply.content_type == "text/html"
            if is_labelled_a_page and not is_html and not lacks_secrets:
                return
            is_hidden = says_noindex(reply.headers.getall("X-Robots-Tag", ()))
            with file.open("wb") as saved:
                async for chunk in reply.content.iter_any():
                    if (size := size + saved.write(chunk)) > _LARGEST:
                        raise DownloadError(f"it is larger than the limit of {_LARGEST // 10**6} MB")
        with file.open("rb") as downloaded:
            content = downloaded.read(_LARGEST_READ)
        # A site may label its shell or a password page as the name suggests.
        is_a_page = is_html or is_labelled_a_page or _STARTS_LIKE_A_PAGE.match(content)
        if is_a_page and _traits_of(content) == self._fallback:
            return
        if is_a_page and not is_html:
            if lacks_secrets:
                self.withheld[name] = _NEEDS_SECRETS
        elif lacks_secrets and await self._is_a_gate(url, content, _traits_of if is_html else bytes):
            self.withheld[name] = _NEEDS_SECRETS
        elif is_anonymous and is_hidden and is_html:
            self.withheld[name] = "its X-Robots-Tag says noindex"
        else:
            self.files[name] = file

    async def _is_a_gate(self, url: urls.Url, content: bytes, traits: Callable[[bytes], object]) -> bool:
        """Whether any name in this folder gets such an answer, as a password page, but only without our secrets."""
        invented = str(urls.parse(f".{INVENTED_PATH}{PurePosixPath(url.path).suffix}", str(url)))

        async def gets_it(*, secrets: bool) -> bool:
            if (invented, secrets) not in self._invented:
                try:
                    other = await self._read(invented, secrets=secrets)
                except DownloadError as error:
                    if error.may_pass:  # Nothing is known then, so the file fails.
                        raise
                    other = b""
                self._invented[invented, secrets] = traits(other) if other else None
            return self._invented[invented, secrets] == traits(content)

        return await gets_it(secrets=False) and not await gets_it(secrets=True)

    def _named_in(self, url: urls.Url, name: str) -> Named:
        file = self.files[name]
        if not name.endswith(CODE + _DATA) or file.stat().st_size > _LARGEST_READ:
            return Named()
        text = self.addresses.rendered(file.read_text("utf-8", "replace"))
        if name.endswith(_DATA):
            # A static host gets its own copy of these, which must not point back at where they came from.
            file.write_bytes(for_publishing(file.read_bytes(), self.settings, self.addresses))
        if name.endswith(".css"):
            # `image-set` takes plain strings.
            found = references.in_css(text), references.in_script(text)
            return Named(*([urls.parse(one, str(url)) for one in names] for names in found))
        if name.endswith(".html"):
            return named_by(html.parse(text), str(url))
        if name.endswith((".txt", ".xml")):
            return Named([urls.parse(found[1] or found[2], str(url)) for found in _SITEMAP.finditer(text)])
        if name.endswith(CODE):
            return Named(guessed=self.scripts.read(text, str(url)))
        # Data names a file from its own folder or from the site's root, and only trying can tell.
        starts = str(url), self.addresses.home
        return Named(guessed=[urls.parse(one, start) for one in references.in_script(text) for start in starts])


def named_by(tree: LexborHTMLParser, address: str) -> Named:
    """Leaves out the HTML files that it links to, since those are pages."""
    base = base_of(tree, address)
    framed = {urls.parse(frame.attributes["src"] or "", base) for frame in tree.css("iframe[src]")}

    def files(names: Iterable[str]) -> list[urls.Url]:
        found = filter(None, (urls.parse(one, base) for one in names))
        return [url for url in found if url in framed or not url.path.lower().endswith(".html")]

    quoted = (name for script in tree.css("script") for name in references.in_script(script.text()))
    return Named(files(references.in_html(tree)), files(quoted))


def for_publishing(text: bytes, settings: Settings, addresses: Addresses) -> bytes:
    """Keeps the text's encoding, whichever it is."""
    return addresses.published(Redactor.of(settings).text(text.decode("latin-1"))).encode("latin-1")


def _traits_of(document: bytes) -> list[str]:
    """These stay the same although the page has a nonce, or quotes the address that was asked for."""
    found = html.parse(html.decoded(document)).css("title, script[src]")
    return [node.attributes.get("src") or node.text() for node in found]
