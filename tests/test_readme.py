"""The README's promises that no feature's own tests hold: the defaults that it quotes, and what `make` installs."""

import gzip
import shutil
import subprocess
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from support.input_histories import without_audits
from support.rig import DAY, HOUR, MINUTE, SITE

from truepage.checking.inputs.parts import DataRequest
from truepage.checking.inputs.requests import Fetched
from truepage.config.settings import Settings
from truepage.rendering.browser.command import MINIMUM_VERSION
from truepage.retention.discovery import admit_discovery

ROOT = Path(__file__).parents[1]
README = " ".join((ROOT / "README.md").read_text("utf-8").split())
DEFAULTS = Settings.model_validate({"sites": [SITE]})
PYTHON = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["requires-python"]
QUOTED = {
    "Python 3.11 or later": (PYTHON, ">=3.11"),
    "Chrome 140 or later": (MINIMUM_VERSION, 140),
    "curl -i http://127.0.0.1:3000/": (str(DEFAULTS.listen.reachable()), "127.0.0.1:3000"),
    "a deploy is noticed within minutes": (DEFAULTS.change_probe.deploy_check.interval, MINUTE),
    "about an hour at most": (DEFAULTS.change_probe.serve_check.max_age, HOUR),
    "take over a second": (DEFAULTS.change_probe.serve_check.wait, 1),
    "which is within a week": (DEFAULTS.page.max_age, 7 * DAY),
    "10 requests a second for each host": (DEFAULTS.change_probe.rate_per_second, 10),
    "is rendered daily": (DEFAULTS.page.interval, DAY),
}


@pytest.mark.parametrize("words", QUOTED)
def test_what_it_quotes_is_so(words):
    actual, quoted = QUOTED[words]
    assert (words in README, actual) == (True, quoted)


@pytest.fixture
def history(rig, monkeypatch):
    return without_audits(rig, monkeypatch)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
async def test_only_a_page_with_a_socket_is_rendered_daily(history, monkeypatch):
    shop, draw = history.shop, history.shop.draw

    def with_a_socket(path, device):
        page, socket = draw(path, device), Fetched("stream", DataRequest("GET", f"{SITE}/live", {}))
        return replace(page, fetched=(*page.fetched, socket)) if path == "/p/1" else page

    monkeypatch.setattr(shop, "draw", with_a_socket)
    await history.begin(interval="1d")
    assert "stream" in (await history.page("/p/1")).copies["desktop"].inputs.unchecked
    for _ in range(2):
        shop.renders.clear()
        history.wait(DAY + MINUTE)
        await history.work()
        assert {path for path, _ in shop.renders if path in shop.paths} == {"/p/1"}


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
async def test_an_ignored_change_reaches_the_copy_within_a_week(history):
    await history.begin(interval="1d")
    for _ in range(7):
        await history.drift()
        cost = await history.cost_of_a_sweep()
    shown = f"{history.shop.items[3].views} views"

    async def is_shown():
        hit = await history.store.hit(history.address("/p/3"), "desktop")
        return shown in gzip.decompress(hit.gzipped).decode()

    assert (cost, await is_shown()) == (0, False)
    for _ in range(7):
        history.wait(DAY)
        await history.work()
    assert await is_shown()


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
async def test_invented_urls_are_limited_with_no_setting(rig):
    async def flood(session):
        return sum([await admit_discovery(session, DEFAULTS.discovery) for _ in range(4000)])

    assert await rig.store.write(flood) == 3600


def set_up(family, needs):
    """Runs the setup's functions on a machine that has nothing. With no PATH, they can install nothing either."""
    script = f"""
        for part in system python browser tools; do . scripts/setup/$part.sh; done
        family() {{ echo {family}; }}
        have() {{ false; }}
        have_browser() {{ [ -n "${{installed:-}}" ]; }}
        apt_install() {{ installed=yes; echo "apt: $*"; }}
        as_root() {{ :; }}
        require_root_for() {{ :; }}
        {needs}
    """
    command = [shutil.which("sh"), "-euc", script]
    return subprocess.run(command, cwd=ROOT, env={"PATH": "/nonexistent"}, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    ("need", "package", "advice"),
    [
        ("need_browser", "chromium-headless-shell", "dnf install chromium"),
        ("need_postgres", "postgresql", "dnf install postgresql-server"),
        ("need_programs 'the tests need' certutil", "libnss3-tools", "the tests need these"),
    ],
)
def test_make_installs_what_debian_lacks_and_elsewhere_says_what_to_install(need, package, advice):
    debian, other = set_up("debian", need), set_up("other", need)
    assert (debian.returncode, package in debian.stdout.split()) == (0, True), debian.stderr
    assert (other.returncode, other.stdout, advice in other.stderr) == (1, "", True), other.stderr
