"""A state from before exports kept their dates.

Commit 61e66e6's parent wrote the archive. It exported `dist` three times to `out`, with `--base https://me.example`.
In the second run /outage showed an error, and in the third it was as before. /slash names /slash/ as its canonical URL.
"""

import os
import re
import shutil
import time
from pathlib import Path

import pytest
from support.service import truepage

ARCHIVE = Path(__file__).parent.parent / "fixtures/export-before-dates.tar.gz"

AN_HOUR_LATER = 1_798_785_000


def set_clock(folder, now):
    """Python reads this file when it starts, so the exports that follow begin at about that time."""
    shift = now - time.time()
    (folder / "sitecustomize.py").write_text(f"import time; real = time.time; time.time = lambda: real() + {shift}")


@pytest.fixture
def old(tmp_path, monkeypatch):
    """The exports run soon after the archive was written, since its copies would otherwise have expired."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    set_clock(tmp_path, AN_HOUR_LATER)
    shutil.unpack_archive(ARCHIVE, tmp_path)
    return tmp_path


def listed(folder):
    return dict(re.findall(r"example(.*?)</loc><lastmod>(.*?)<", (folder / "out/sitemap.xml").read_text()))


def export(folder):
    places = ["--out", folder / "out", "--state", folder / "state", "--base", "https://me.example"]
    return truepage("export", folder / "dist", *places).returncode


def test_only_a_page_that_has_changed_gets_a_new_date(old):
    before = listed(old)
    assert before.keys() == {"/", "/slash/", "/outage", "/changes", "/fails"}
    (old / "dist/data/changes.json").write_text('"This page has other words now, and enough of them to be believed."')
    (old / "dist/data/fails.json").write_text("null")
    assert export(old) == 1
    after = listed(old)
    assert after.pop("/changes") != before.pop("/changes") and after == before


def test_the_store_has_the_dates_if_the_files_have_gone(old):
    before, data = listed(old), old / "dist/data/fails.json"
    shutil.rmtree(old / "out")
    words = data.read_text()
    data.write_text("null")
    assert export(old) == 1
    data.write_text(words)
    assert export(old) == 0
    assert listed(old)["/fails"] == before["/fails"] and listed(old)["/"] == before["/"]


def test_a_change_is_found_on_a_machine_whose_clock_is_behind_the_last_ones(old):
    assert export(old) == 0
    (old / "dist/data/changes.json").write_text('"This page has other words now, and enough of them to be believed."')
    set_clock(old, AN_HOUR_LATER - 1800)
    assert export(old) == 0
    assert any("other words now" in file.read_text() for file in (old / "out").rglob("*.html"))
