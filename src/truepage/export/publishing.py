"""Turns a site's pages and files into the output folder."""

import contextlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

from truepage.checking.inputs import answers
from truepage.export import dates, html, sitemap
from truepage.export.dates import Dated
from truepage.export.directory import Directory, InTheWay
from truepage.export.file_names import NoFile, page_file_at, page_file_of
from truepage.export.report import ExportReport
from truepage.extract.reader import read_page
from truepage.model import urls
from truepage.whole_site.addresses import Addresses
from truepage.whole_site.files import PARTIAL
from truepage.whole_site.pages import SitePage
from truepage.whole_site.result import WholeSite

SHELL, NOT_FOUND = "200.html", "404.html"
_COMPRESSED = re.compile(r"\.(?:gz|br|zst)$")
_PREFERRED = ("page", "canonical-variant", "canonical-mismatch", "noindex", "failed", "redirect")
"""Of several URLs that share a file, such as /a and /a/, the one whose outcome comes first here gets it."""


class Publisher:
    def __init__(
        self, out: Directory, dates_file: Path, addresses: Addresses, report: ExportReport, show: Callable[[str], None]
    ) -> None:
        self._out = out
        self._addresses = addresses
        self._report = report
        self._show = show
        self._wanted: set[str] = set()
        self._folders: set[str] = set()
        self._of_a_preview: set[tuple[str, str]] = set()
        """A preview's host keeps every page out of search engines, which the published site must not inherit."""
        self._dates_file = dates_file
        self._old_dates = dates.load(dates_file)

    def publish(
        self,
        site: WholeSite,
        shell: bytes,
        files: Mapping[str, Path],
        withheld: Mapping[str, str],
        file_at: Callable[[urls.Url], Path | None] | None,
    ) -> None:
        """Files come before the pages that use them, and nothing is removed until the end, so DIR may be live.

        `withheld` says why each file that the site may still have was not taken. A build folder has a `file_at`.
        """
        generated = {SHELL, NOT_FOUND, PARTIAL, *[sitemap.NAME] * bool(self._addresses.base)}
        for name in (*generated, *(name for name in files if not name.endswith((".html", ".htm")))):
            self._claim(name)
        pages = self._named(site)
        if (home := pages.get("index.html")) and home.outcome != "failed" and self._addresses.base != home.address.site:
            self._of_a_preview = {one for one in home.render().headers if one[0] == "x-robots-tag"}
        twins = {
            name: twin
            for name, page in pages.items()
            if (twin := name.replace("/index.html", ".html")) in files and twin not in pages and twin not in generated
            if page.outcome != "redirect" and not page.address.path.endswith("/")
            if self._is_a_twin(page, name, twin, files[twin], file_at and file_at(_url(page)))
        }
        made = {*generated, *pages, *twins.values()}
        # A server would prefer index.html.gz, which is the empty shell, to the rendered index.html.
        copied = [name for name in files if not {name, _COMPRESSED.sub("", name)} & made]
        self._wanted = {*made, *copied}
        for name in [name for name in self._out.ours if name not in self._wanted and self._is_in_the_way(name)]:
            self._out.remove(name)

        for name in copied:
            self._write(name, files[name])
        self._write(SHELL, shell)
        has_failed = self._report.failed and site.invented and site.invented.outcome == "failed"
        if NOT_FOUND in files or not (has_failed and NOT_FOUND in self._out.ours):
            self._write(NOT_FOUND, files.get(NOT_FOUND) or self._not_found(site.invented, shell))
        self._write_sitemap(self._write_pages(pages, twins), pages)
        for name in sorted((withheld.keys() & self._out.ours.keys()) - self._wanted):
            self._report.failed[name] = (
                f"an earlier export wrote it, but this one left it out, as {withheld[name]}; "
                "list it in the site's asset-manifest.json, or delete it"
            )
        if not self._report.failed:
            # An old page that was kept may use any of the old files.
            for name in self._out.ours.keys() - self._wanted:
                self._out.remove(name)
        self._out.finish()

    def _is_a_twin(self, page: SitePage, name: str, twin: str, source: Path, served: Path | None) -> bool:
        """Many hosts answer /about with about.html, so that is rendered too if it is the page's own document."""
        if page.outcome == "failed":
            return bool(old := self._out.read(twin)) and old == self._out.read(name)
        published = self._addresses.published
        document = html.decoded(served.read_bytes()) if served else page.render().document or ""
        if _are_alike(published(html.decoded(source.read_bytes())), published(document), page.address.key):
            return True
        self._report.notes.append(
            f"{twin} is not the document of {self._path(page)}, so it was kept as it is. Many hosts will answer "
            f"{self._path(page)} with it rather than with {name}; rename one of them."
        )
        return False

    def _claim(self, name: str) -> None:
        self._wanted.add(name)
        self._folders.update(map(str, PurePosixPath(name).parents))

    def _is_in_the_way(self, name: str) -> bool:
        """Whether this would be a file where a folder is needed, or the reverse."""
        return name in self._folders or any(str(folder) in self._wanted for folder in PurePosixPath(name).parents)

    def _named(self, site: WholeSite) -> dict[str, SitePage]:
        named: dict[str, SitePage] = {}
        lower_case: dict[str, str] = {}
        for page in site.pages:
            if page.outcome == "failed":
                self._report.failed[self._path(page)] = page.error or ""
            elif page.outcome == "http-gone":
                self._report.left_out[self._path(page)] = "there is no such page"
        wanted = [page for page in site.pages if page.outcome != "http-gone"]
        for page in sorted(wanted, key=lambda page: (_PREFERRED.index(page.outcome), len(page.address.key))):
            try:
                name = page_file_of(self._addresses, _url(page))
                if name in named:
                    if page.outcome not in ("failed", "redirect") and _shows(page) != _shows(named[name]):
                        raise NoFile(f"{self._path(named[name])} is another page, and has the same file")
                    continue
                if name in self._wanted or self._is_in_the_way(name):
                    raise NoFile(f"its file, {name}, clashes with another file")
                if page.outcome == "redirect" and not urls.parse(page.destination or ""):
                    raise NoFile("it redirects to an address that is not on the web")
                if page.outcome == "redirect" and page_file_at(self._addresses, page.destination) == name:
                    continue
            except NoFile as why:
                self._report.left_out[self._path(page)] = str(why)
                continue
            named[name] = page
            self._claim(name)
            if (other := lower_case.setdefault(name.casefold(), name)) != name:
                self._report.notes.append(f"{other} and {name} differ only by case, which some hosts can't tell apart.")
        return named

    def _write_pages(self, pages: Mapping[str, SitePage], twins: Mapping[str, str]) -> dict[str, Dated]:
        """Returns the date of each URL that belongs in the sitemap."""
        listed = {}
        for number, (name, page) in enumerate(pages.items(), 1):
            self._show(f"Writing pages: {number:,} of {len(pages):,}")
            if page.outcome == "failed":
                continue
            content = self._content_of(page)
            if not self._write(name, content):
                continue
            if name in twins:
                self._write(twins[name], content)
            self._report.pages += 1
            if page.outcome == "noindex":
                self._report.left_out[self._path(page)] = "it has a file, but says noindex, so no sitemap lists it"
            elif page.outcome != "redirect" and self._addresses.base and (key := self._listed_as(page, name)):
                url = self._addresses.published(key)
                listed[url] = dates.dated(self._old_dates.get(url), page, content, url)
        return listed

    def _listed_as(self, page: SitePage, name: str) -> str | None:
        """Returns the URL for the sitemap, which is the page's canonical one if that has the same file."""
        render = page.render()
        named = read_page(render.html or "", page.address.key, headers=render.headers).record.canonical
        canonical = urls.parse(named or page.address.key)
        if canonical and not canonical.query and page_file_at(self._addresses, str(canonical)) == name:
            return str(canonical)
        self._report.left_out[self._path(page)] = (
            f"it has a file, but no sitemap lists it: its canonical URL is {named}"
        )
        return None

    def _content_of(self, page: SitePage) -> bytes:
        render, published, url = page.render(), self._addresses.published, _url(page)
        document = render.document and published(render.document)
        if page.outcome == "redirect":
            # A path works wherever the folder is tried out.
            to = re.sub(f"^{re.escape(url.origin)}(?=/(?!/))", "", self._addresses.rendered(render.location or ""))
            return html.redirect(published(to), document, url).encode(errors="replace")
        tags = published(html.tags_for(tuple(one for one in render.headers if one not in self._of_a_preview), url))
        return html.page(published(render.html or ""), document or "", url, tags).encode(errors="replace")

    def _write_sitemap(self, listed: dict[str, Dated], pages: Mapping[str, SitePage]) -> None:
        if not (base := self._addresses.base):
            return
        if self._report.failed:
            renewed = {name for name, page in pages.items() if page.outcome != "failed"}
            for url, date in self._old_dates.items():
                if (name := page_file_at(self._addresses, url)) in self._out.ours and name not in renewed:
                    listed.setdefault(url, date)
        lastmods = {url: date.lastmod for url, date in listed.items()}
        for name, content in sitemap.files(lastmods, base + self._addresses.path).items():
            self._wanted.add(name)
            self._write(name, content)
        dates.save(self._dates_file, self._old_dates | listed if self._report.failed else listed)

    def _not_found(self, invented: SitePage | None, shell: bytes) -> bytes:
        published = self._addresses.published
        if invented and invented.outcome in ("http-gone", "noindex") and (render := invented.render()).html:
            return html.not_found(published(render.html), published(render.document or ""), _url(invented)).encode()
        home = urls.Url(self._addresses.site, self._addresses.path, "", "")
        return html.not_found(None, html.decoded(shell), home).encode()

    def _write(self, name: str, content: bytes | Path) -> bool:
        try:
            self._out.write(name, content)
        except InTheWay as obstacle:
            self._report.failed[name] = str(obstacle)
            return False
        return True

    def _path(self, page: SitePage) -> str:
        return page.address.key.removeprefix(self._addresses.site)


def _url(page: SitePage) -> urls.Url:
    url = urls.parse(page.address.key)
    assert url
    return url


def _are_alike(one: str, other: str, url: str) -> bool:
    """A render is kept while a check finds no change in its document, so this ignores what that does, as comments."""
    with contextlib.suppress(answers.TooLarge):
        return one == other or answers.of_document(200, (), one, url) == answers.of_document(200, (), other, url)
    return False


def _shows(page: SitePage) -> object:
    return None if page.outcome == "failed" else read_page(page.render().html or "", None).outline
