"""From pages that have been rendered to the files in the output folder, with no browser."""

import errno
import os
import re
import shutil
from dataclasses import replace

import pytest

from truepage.config.settings import Settings
from truepage.errors import UserError
from truepage.export import html, sitemap
from truepage.export.directory import Directory
from truepage.export.publishing import Publisher
from truepage.export.report import ExportReport
from truepage.extract.reader import read_page
from truepage.model.routes import Router
from truepage.whole_site.addresses import FOLDER_ORIGIN, Addresses
from truepage.whole_site.pages import SitePage
from truepage.whole_site.renders import SavedRender
from truepage.whole_site.result import WholeSite

SITE = "https://example.com"
SHELL = "<!doctype html><title>App</title><div id=app></div><script src=/app.js></script>"
ROUTER = Router(Settings(sites=(SITE,)))


def drawn(path, text="Text", outcome="page", at=1e9, head="", to=None, headers=()):
    render = SavedRender(200, f"<head>{head}</head><h1>{text}</h1>", None if to else SHELL, to, headers=headers)
    return SitePage(ROUTER.locate(SITE + path), outcome, lambda: render, "it broke", to, at, text)


class Output:
    def __init__(self, folder):
        self.root, self.journal, self._sources = folder / "out", folder / "receipts", folder
        self.root.mkdir()

    def publish(self, *pages, files=None, base=None, invented=None, withheld=None, served=None, site=SITE):
        report, sources = ExportReport(), {}
        for number, (name, text) in enumerate((files or {}).items()):
            sources[name] = self._sources / str(number)
            sources[name].write_text(text)
        out, dates = Directory(self.root, self.journal), self.journal.with_name("dates")
        publisher = Publisher(out, dates, Addresses.of(site, base), report, lambda _: None)
        publisher.publish(
            WholeSite(list(pages), invented, [], [], set()),
            SHELL.encode(),
            sources,
            withheld or {},
            served and (lambda _: sources[served]),
        )
        return report

    def __getitem__(self, name):
        return (self.root / name).read_text()

    def names(self):
        found = {file.relative_to(self.root).as_posix() for file in self.root.rglob("*") if file.is_file()}
        return found - {"200.html", "404.html", "sitemap.xml"}

    def listed(self):
        return dict(re.findall(rf"<loc>{SITE}(.*?)</loc><lastmod>(\d+)", self["sitemap.xml"]))


@pytest.fixture
def out(tmp_path):
    return Output(tmp_path)


def test_urls_that_compete_for_a_file(out):
    report = out.publish(
        drawn("/a", outcome="redirect", to=f"{SITE}/a/"),
        drawn("/a/", "A"),
        drawn("/a.html", "A file"),
        drawn("/a.html/b"),
        drawn("/A", "Capital"),
        drawn("/b", "First"),
        drawn("/b/", "Second"),
        drawn("/data.json/more"),
        drawn("/200.html"),
        files={"data.json": "{}", "a.html": "shell", "a.html.gz": "zipped shell"},
    )
    assert out.names() == {"a/index.html", "a.html", "A/index.html", "b/index.html", "data.json"}
    assert ">A<" in out["a/index.html"] and "A file" in out["a.html"] and "First" in out["b/index.html"]
    assert out["200.html"] == SHELL
    assert set(report.left_out) == {"/a.html/b", "/b/", "/data.json/more", "/200.html"}
    assert "differ only by case" in report.notes[0] and not report.failed


def test_a_file_that_hosts_prefer_to_a_pages_own_is_rendered_too(out):
    files = {"about.html": SHELL, "about.html.gz": "zipped shell", "old.html": "Old"}
    out.publish(drawn("/about", "About us"), drawn("/old", outcome="redirect", to=f"{SITE}/old.html"), files=files)
    assert out["about.html"] == out["about/index.html"] and out["old.html"] == "Old"
    assert "about.html.gz" not in out.names()
    out.publish(drawn("/about", "Error", "failed"), files=files)
    assert "About us" in out["about.html"]


@pytest.mark.parametrize("widget", ["<title>Widget</title>", f"{SHELL}<p>Widget</p>"])
def test_another_document_with_a_pages_name_is_kept(out, widget):
    report = out.publish(drawn("/demo", "The demo"), files={"demo.html": widget})
    assert out["demo.html"] == widget and "The demo" in out["demo/index.html"]
    assert report.notes[0].startswith("demo.html is not the document of /demo") and not report.failed
    out.publish(drawn("/demo", "Error", "failed"), files={"demo.html": "Newer"})
    assert out["demo.html"] == "Newer" and "The demo" in out["demo/index.html"]


@pytest.mark.parametrize(
    ("document", "served", "is_rendered"),
    [
        (f"<!-- built today -->{SHELL}".replace("<script", "<script nonce=a"), None, True),
        (SHELL.replace("app.js", "other.js"), None, False),
        (f"{SHELL}<p>Newer than the render</p>", "about.html", True),
        (SHELL, "about/index.html", False),
    ],
)
def test_a_twin_is_known_although_the_render_is_old(out, document, served, is_rendered):
    files = {"about.html": document, "about/index.html": "Another"}
    out.publish(drawn("/about", "About us"), files=files, served=served)
    assert ("About us" in out["about.html"]) is is_rendered


@pytest.mark.parametrize("tag", ["<script src=/{}.js></script>", "<link rel=stylesheet href=/{}.css>"])
def test_a_document_with_other_code_is_no_twin_in_a_folder_with_no_base(out, tag):
    files = {"about.html": tag.format("widget"), "about/index.html": tag.format("app")}
    page = replace(drawn("/about"), address=Router(Settings(sites=(FOLDER_ORIGIN,))).locate(f"{FOLDER_ORIGIN}/about"))
    out.publish(page, files=files, served="about/index.html", site=None)
    assert out["about.html"] == files["about.html"]


def test_a_withheld_file_is_not_removed_until_its_owner_decides(out):
    out.publish(drawn("/"), files={"de.json": "{}", "old.js": ""})
    withheld = dict.fromkeys(["de.json", "never.json", "index.html", "404.html", "sitemap.xml"], "it is private")
    failed = out.publish(drawn("/"), withheld=withheld).failed
    assert failed.keys() == {"de.json"} and "it is private; list it" in failed["de.json"] and out["de.json"] == "{}"
    (out.root / "de.json").unlink()
    assert not out.publish(drawn("/"), withheld=withheld).failed and out.names() == {"index.html"}


def test_the_sitemap_lists_only_what_may_be_indexed(out):
    out.publish(
        drawn("/a&b"),
        drawn("/hidden", outcome="noindex"),
        drawn("/slash", outcome="canonical-mismatch", head="<link rel=canonical href=/slash/>"),
        drawn("/twin", outcome="canonical-mismatch", head="<link rel=canonical href=/slash/>"),
        drawn("/old", outcome="redirect", to=f'{SITE}/slash/?"<'),
        drawn("/gone", outcome="http-gone"),
    )
    assert set(out.listed()) == {"/a&amp;b", "/slash/"}
    assert out.names() == {f"{name}/index.html" for name in ("a&b", "hidden", "slash", "twin", "old")}
    assert 'content="0; url=/slash/?&quot;&lt;"' in out["old/index.html"]


def test_a_long_sitemap_is_split(out, monkeypatch):
    monkeypatch.setattr(sitemap, "MOST_URLS", 2)
    out.publish(*(drawn(f"/{n}") for n in range(3)))
    assert "<sitemapindex" in out["sitemap.xml"]
    assert [out[f"sitemap-part-{n}.xml"].count("<url>") for n in (1, 2)] == [2, 1]


def test_what_headers_told_a_crawler_is_in_the_file(out):
    out.publish(
        drawn("/hidden", outcome="noindex", headers=(("x-robots-tag", "noindex"),)),
        drawn("/twin", outcome="canonical-mismatch", headers=(("link", '</a>; rel="canonical"'),)),
        drawn("/a", headers=(("x-robots-tag", "noarchive"),)),
    )
    assert set(out.listed()) == {"/a"} and "noindex" not in out["a/index.html"]
    for as_read in (str, html.shell_of):
        assert read_page(as_read(out["hidden/index.html"]), SITE).noindex
        assert read_page(as_read(out["twin/index.html"]), SITE).record.canonical == f"{SITE}/a"


@pytest.mark.parametrize(("base", "is_hidden"), [(None, True), ("https://www.example.com", False)])
def test_a_preview_hosts_noindex_stays_behind(out, base, is_hidden):
    out.publish(
        *(drawn(path, outcome="noindex", headers=(("x-robots-tag", "noindex"),)) for path in ("/", "/a")), base=base
    )
    assert ("noindex" in out["a/index.html"]) is is_hidden


def test_the_sites_own_404_is_published_as_it_is(out):
    out.publish(drawn("/a"), files={"404.html": "Ours"})
    assert out["404.html"] == "Ours"


def test_it_replaces_and_removes_only_its_own_files(out):
    (out.root / "same.txt").write_text("same")
    out.publish(*map(drawn, ["/kept", "/changed", "/edited", "/gone/deep"]), files={"v.js": "1", "same.txt": "same"})
    (out.root / "edited/index.html").write_text("mine")
    (out.root / "theirs.txt").write_text("mine")
    untouched = (out.root / "kept/index.html").stat().st_ino
    pages = [drawn("/kept", at=1.5e9), drawn("/changed", "New", at=1.5e9)]

    report = out.publish(*pages, drawn("/edited"), files={"v.js": "2", "theirs.txt": "ours"})
    assert set(report.failed) == {"edited/index.html", "theirs.txt"}
    assert "New" in out["changed/index.html"] and out["v.js"] == "2"

    assert not out.publish(*pages).failed
    assert out.names() == {"kept/index.html", "changed/index.html", "edited/index.html", "theirs.txt", "same.txt"}
    assert out["edited/index.html"] == out["theirs.txt"] == "mine" and not (out.root / "gone").exists()
    assert (out.root / "kept/index.html").stat().st_ino == untouched
    assert out.listed() == {"/kept": "2001", "/changed": "2017"}


def test_a_page_that_fails_keeps_its_file_and_all_that_it_may_need(out):
    out.publish(drawn("/list", "Old"), drawn("/item"), files={"app-1.js": ""})
    report = out.publish(drawn("/list", "Error", "failed"), files={"app-2.js": ""})
    assert report.failed == {"/list": "it broke"} and "Old" in out["list/index.html"]
    assert out.names() == {"list/index.html", "item/index.html", "app-1.js", "app-2.js"}
    assert set(out.listed()) == {"/list", "/item"}


def test_an_outage_changes_neither_the_not_found_page_nor_a_date(out):
    out.publish(drawn("/list"), invented=drawn("/nothing", "No such page", "http-gone"))
    out.publish(drawn("/list", "Error", "failed"), invented=drawn("/nothing", "Error", "failed"))
    assert "No such page" in out["404.html"]
    out.publish(drawn("/list", at=1.5e9), invented=drawn("/nothing", "Error", "failed"))
    assert out.listed() == {"/list": "2001"}
    assert "No such page" not in out["404.html"], "the files that it used may have been removed"


@pytest.mark.parametrize(
    ("text", "at", "year"), [("Text", 1.5e9, "2001"), ("Noise", 1e9, "2001"), ("News", 1.5e9, "2017")]
)
def test_dates_outlast_an_outage_and_the_folder(out, text, at, year):
    for page in (drawn("/list"), drawn("/list", "Error", "failed"), drawn("/list", text, at=at)):
        shutil.rmtree(out.root)
        out.root.mkdir()
        out.publish(page)
    assert out.listed() == {"/list": year}


def test_a_file_can_become_a_folder(out):
    out.publish(files={"terms": "text", "old/a.txt": ""})
    assert not out.publish(drawn("/terms"), files={"old": ""}).failed
    assert out.names() == {"terms/index.html", "old"}


def test_no_link_in_the_output_is_followed(out, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (out.root / "a").symlink_to(elsewhere)
    (out.root / "b.html").symlink_to(elsewhere / "b")
    (out.root / ".truepage-partial").symlink_to(elsewhere / "c")
    assert set(out.publish(drawn("/a/x"), drawn("/b.html"), drawn("/c")).failed) == {"a/x/index.html", "b.html"}
    assert not any(elsewhere.iterdir()) and (out.root / "b.html").is_symlink()


def test_a_full_disk_leaves_each_file_whole_and_still_ours(out, monkeypatch):
    out.publish(drawn("/a", "Old"), drawn("/b", "Old"))
    real, room = os.fsync, iter([True, False])

    def fsync(file):
        if not next(room):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(file)

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"b/index\.html: No space left"):
        patch.setattr(os, "fsync", fsync)
        out.publish(drawn("/a", "New"), drawn("/b", "New"))
    assert out.names() == {"a/index.html", "b/index.html"} and "Old" in out["b/index.html"]
    assert not out.publish(drawn("/a", "Newer"), drawn("/b", "Newer")).failed
