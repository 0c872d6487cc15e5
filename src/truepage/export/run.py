"""Runs one export, from the command line's arguments to the report."""

import os
import shutil
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import uvloop

from truepage.config.settings import Settings
from truepage.errors import UserError
from truepage.export import assets, dates, guesses, html, sitemap, upgrade
from truepage.export.assets import Assets, Named
from truepage.export.directory import Directory, locked
from truepage.export.folder import Folder
from truepage.export.publishing import Publisher
from truepage.export.report import ExportReport
from truepage.export.scripts import Scripts
from truepage.links.robots_txt import RobotsTxt
from truepage.model import urls
from truepage.origin.client import OriginClient, read_at_most
from truepage.origin.downloads import DownloadError
from truepage.rendering.snapshot import MAX_PAGE_BYTES
from truepage.whole_site.addresses import Addresses
from truepage.whole_site.home_page import home_page
from truepage.whole_site.result import WholeSite
from truepage.whole_site.run import Show, render_site
from truepage.whole_site.settings import for_one_run

_RECEIPTS, _DATES = "receipts", "dates"
_ONLY_WARNINGS = ("endless", "filters", "sitemap", "home")
"""With these, the site has been found as far as it ever will be."""
_NOTHING_ALLOWED = "User-agent: *\nDisallow: /"
_EXAMPLES = 5


class _Content(NamedTuple):
    site: WholeSite
    shell: bytes
    files: dict[str, Path]
    withheld: dict[str, str]


class Export:
    def __init__(
        self, source: str, out: Path, base: str | None, config: Path | None, state: Path | None, *, accept: bool
    ) -> None:
        is_a_site = "://" in source
        if not (is_a_site or Path(source).is_dir()):
            raise UserError(f"{source} is neither a folder nor a URL, such as https://www.example.com")
        self._addresses = Addresses.of(source if is_a_site else None, base)
        self._root = None if is_a_site else Path(source)
        self._out = out
        # The user's folder may hold other things, and we delete what we find in ours.
        self._state = state / "truepage-export" if state else _usual_state(out)
        self._config = config
        self._accept = accept
        self._report = ExportReport()
        settings = for_one_run(config, self._addresses)
        # The report says what went wrong, and the log speaks of a service.
        self.log_level = settings.log_level if "log_level" in settings.model_fields_set else "critical"
        _check_apart({"the build folder": self._root, "--out": out, "--state": self._state})

    def run(self, show: Show) -> ExportReport:
        report = self._report
        try:
            folder = self._root and Folder(self._root, self._addresses)
            self._state.mkdir(mode=0o700, parents=True, exist_ok=True)
            with locked(self._out), locked(self._state):
                self._check_receipts()
                self._recover_dates()
                reading = self._from_folder(folder, show) if folder else self._from_site(show)
                site, shell, files, withheld = uvloop.run(reading)
                site = site.without_the_refused()
                if not self._accept and (notice := site.notice_in_place_of_pages()):
                    raise UserError(
                        f"every address shows “{notice[:100]}”, as during maintenance, so nothing was written; "
                        "if that is the site, add --accept"
                    )
                self._note_problems(site, files)
                out = self._directory
                publisher = Publisher(out, self._state / _DATES, self._addresses, report, show)
                publisher.publish(site, shell, files, withheld, folder.file_at if folder else None)
                shutil.rmtree(self._state / "downloads", ignore_errors=True)
        except OSError as error:
            raise UserError(f"cannot use {error.filename or self._state}: {error.strerror}") from None
        report.rendered = sum(page.address.key in site.rendered for page in site.pages)
        report.written, report.removed = out.written, out.removed
        self._add_notes(out)
        return report

    @cached_property
    def _directory(self) -> Directory:
        """It is read only after the renders and downloads, so that a file edited meanwhile is not taken for ours."""
        return Directory(self._out, self._state / _RECEIPTS)

    def _check_receipts(self) -> None:
        """Without them, pages that have gone would stay published, and no other could be brought up to date."""
        home = self._out / "index.html"
        if (
            not (self._state / _RECEIPTS).exists()
            and home.is_file()
            and html.is_exported(html.decoded(home.read_bytes()))
        ):
            raise UserError(
                f"{self._out} holds an earlier export, but the record of which files it wrote is not in {self._state}; "
                "give the --state that it had, or delete its files and run this again"
            )

    def _recover_dates(self) -> None:
        """This comes before any render, since one that meets an outage moves the store's dates."""
        receipts, file = self._state / _RECEIPTS, self._state / _DATES
        if self._addresses.base and receipts.exists() and not file.exists():
            out = Directory(self._out, receipts)
            dates.save(file, uvloop.run(upgrade.published_dates(self._state, out, self._addresses)))

    async def _from_folder(self, folder: Folder, show: Show) -> _Content:
        async with folder.served() as listening_at, OriginClient() as client:
            settings = for_one_run(self._config, self._addresses, listening_at)
            site = await render_site(settings, self._addresses, self._state, client, show, accept=self._accept)
        self._report.left_out |= folder.left_out
        if self._addresses.base and sitemap.NAME in folder.files:
            self._report.notes.append(f"The folder's own {sitemap.NAME} was read for its pages, and is not copied.")
        return _Content(site, folder.shell.read_bytes(), folder.files, {})

    async def _from_site(self, show: Show) -> _Content:
        settings, downloads = for_one_run(self._config, self._addresses), self._state / "downloads"
        async with OriginClient() as client:
            shell = await self._shell(client, settings)
            site = await render_site(settings, self._addresses, self._state, client, show, accept=self._accept)
            downloads.mkdir(exist_ok=True)
            scripts = Scripts(self._addresses.home)
            robots = RobotsTxt(_NOTHING_ALLOWED if site.robots_txt is None else site.robots_txt)
            found = Assets(client, settings, self._addresses, downloads, show, scripts, robots)
            await found.download_all(self._used_by(site, scripts))
            await found.withhold_the_hidden(self._directory.was_written)
            for url in self._code_of(shell) - self._code_of(await self._shell(client, settings)):
                if not await found.is_there(url):
                    raise UserError(
                        f"the site was deployed during the export, and {url.path} has gone. Pages may need it, so "
                        "nothing was written; run this again"
                    )
        for name, why in found.failed.items():
            if name.endswith(assets.CODE):
                raise UserError(f"cannot download {name}: {why}. Pages may need it, so nothing was written")
        self._note_missing_files(found)
        self._report.left_out |= found.elsewhere
        self._note_unknown_files(scripts)
        return _Content(site, shell, found.files, found.withheld)

    async def _shell(self, client: OriginClient, settings: Settings) -> bytes:
        async with home_page(client, settings, self._addresses, "export") as reply:
            if reply.content_type != "text/html" or (shell := await read_at_most(reply, MAX_PAGE_BYTES)) is None:
                raise DownloadError("it is not an HTML page of up to 20 MB")
        if html.is_exported(document := html.decoded(shell)):
            shell = html.shell_of(document).encode()
        return assets.for_publishing(shell, settings, self._addresses)

    def _code_of(self, shell: bytes) -> set[urls.Url]:
        tree = html.parse(self._addresses.rendered(html.decoded(shell)))
        used, guessed = assets.named_by(tree, self._addresses.home)
        return {
            url for url in (*used, *guessed) if url and self._addresses.holds(url) and url.path.endswith(assets.CODE)
        }

    def _used_by(self, site: WholeSite, scripts: Scripts) -> Named:
        """Returns the URLs that the pages name or fetched, and notes those of an API on the site's own origin."""
        used, guessed = dict[urls.Url | None, None](), dict[urls.Url | None, None]()
        calls, inline = set[str](), set[str]()
        for page in (*site.pages, site.invented):
            if not page or page.outcome == "failed":
                continue
            render = page.render()
            shell = html.parse(self._addresses.rendered(html.shell_of(render.document or "")))
            for tree in (html.parse(self._addresses.rendered(render.html or "")), shell):
                named = assets.named_by(tree, page.address.key)
                used |= dict.fromkeys(named.used)
                guessed |= dict.fromkeys(named.guessed)
            for script in html.inline_scripts(shell):
                if (digest := urls.digest(script.encode(errors="replace"))) not in inline:
                    inline.add(digest)
                    guessed |= dict.fromkeys(scripts.read(script, page.address.key))
            for url in filter(None, map(urls.parse, render.requests)):
                if assets.is_a_file(url) and not assets.has_a_real_query(url):
                    used[url] = None
                else:
                    calls.add(url.path)
        if calls:
            self._report.notes.append(
                f"The app calls {min(calls)} on its own origin, which is no file. Have your host answer such calls."
            )
        keys = {page.address.key for page in site.pages if page.outcome != "http-gone"}
        return Named(*([url for url in found if str(url) not in keys] for found in (used, guessed)))

    def _note_missing_files(self, found: Assets) -> None:
        """A guess that fails may be an API that takes no GET, unless an earlier export got it."""
        doubtful = [name for name in found.failed if name in found.guessed and not guesses.is_code(name)]
        earlier = self._directory.ours
        excused = {name: found.failed[name] for name in doubtful if name not in earlier}
        self._report.failed |= {name: why for name, why in found.failed.items() if name not in excused}
        by_cause: dict[str, dict[str, str]] = {}
        for name, why in sorted((found.withheld | excused).items(), key=lambda one: (len(one[0]), one[0])):
            if name not in found.files and name not in earlier:
                # One name is tried from several folders.
                by_cause.setdefault(why, {}).setdefault(name.rpartition("/")[2], self._addresses.path + name)
        for why, paths in by_cause.items():
            more = f" and {len(paths) - _EXAMPLES:,} more" * (len(paths) > _EXAMPLES)
            self._report.notes.append(
                f"Only a script or data names {', '.join(list(paths.values())[:_EXAMPLES])}{more}. Each was left out, "
                f"as {why}. If the app needs one, list it in the site's asset-manifest.json."
            )

    def _note_unknown_files(self, scripts: Scripts) -> None:
        site, remedy = self._addresses.site, f"into {self._out}, or export the build folder instead."
        for pattern, script in scripts.unknown().items():
            self._report.notes.append(
                f"{script.removeprefix(site)} puts together names like {pattern}, so only such files as a page loaded "
                f"were exported. If the site has others, copy them {remedy}"
            )
        for script in scripts.unreadable:
            self._report.notes.append(
                f"{script.removeprefix(site)} names its lazy chunks in a way that is not understood, so only those "
                f"that a page loaded were exported. Copy the others {remedy}"
            )

    def _note_problems(self, site: WholeSite, files: dict[str, Path]) -> None:
        report = self._report
        for url in filter(None, map(urls.parse, site.unfollowed)):
            if (
                self._addresses.holds(url)
                and unquote(url.path).removeprefix(unquote(self._addresses.path)) not in files
            ):
                why = "robots.txt or a limit keeps it out, or it is no page"
                report.left_out[str(url).removeprefix(url.origin)] = why
        for problem in site.problems:
            if problem.kind == "sitemap" and self._addresses.base != self._addresses.site:
                continue  # robots.txt names the published sitemap, and the site's own copy of that has been read.
            if problem.kind in _ONLY_WARNINGS:
                report.notes.append(f"{problem.message} {problem.fix}")
            else:
                report.failed["finding pages"] = f"{problem.message} {problem.fix}"
        if site.incident:
            report.notes.append(f"{site.incident} If that is no fault, and the site has changed so, add --accept.")

    def _add_notes(self, out: Directory) -> None:
        report, addresses = self._report, self._addresses
        if not addresses.base:
            report.notes.append(
                "With no --base there is no sitemap, and the pages' own URLs, such as canonical ones, are only paths."
            )
        elif addresses.is_local:
            report.notes.append(f"The files name {addresses.base}. Before you publish them, give the real --base.")
        if out.others:
            report.notes.append(f"Files in {self._out} that no export wrote were left alone: {out.others:,}.")
        for listed in (report.failed, report.left_out):
            listed |= {name: self._for_the_user(why) for name, why in listed.items()}
        report.notes = list(map(self._for_the_user, report.notes))

    def _for_the_user(self, text: str) -> str:
        return self._addresses.published(text) if self._root else text


def _usual_state(out: Path) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "truepage" / "export" / urls.digest(os.fsencode(out.resolve()))[:16]


def _check_apart(folders: dict[str, Path | None]) -> None:
    """Otherwise an export would write over its own source, copy itself, or publish its state."""
    for name, folder in folders.items():
        for other_name, other in folders.items():
            if folder and other and name != other_name and folder.resolve().is_relative_to(other.resolve()):
                raise UserError(
                    f"{name} ({folder}) must lie outside {other_name} ({other}); choose folders that are apart"
                )
