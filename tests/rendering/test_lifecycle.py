"""Browsers and tabs that die, hang, wear out or are no longer wanted."""

import asyncio
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

import psutil
import pytest
from support.site import FOREVER, Reply, page

from truepage.config.settings import Settings
from truepage.errors import UserError
from truepage.metrics import failing_jobs
from truepage.model.routes import Router
from truepage.rendering.browser import chromium, command, pool, renderer, wiping
from truepage.rendering.browser.renderer import ChromiumRenderer

FINE = page("app.textContent = 'all ' + 'done'")
GROW = "kept = []; for (let i = 0; i < %d; i++) kept.push(new Uint8Array(2 ** 20).fill(1))"
OLD_BROWSER = r"""read -r -d '' _ <&3; printf '{"id":1,"result":{"product":"Chrome/139.0.7258.66"}}\0' >&4
read -r -d '' _ <&3; printf '{"id":2,"result":{}}\0' >&4; read -r -d '' _ <&3"""


async def until(condition):
    async with asyncio.timeout(40):
        while not condition():
            await asyncio.sleep(0.02)


def supervisor(render):
    return psutil.Process(render.renderer._pool.browser.process.pid)


def remains(root):
    """A function that lists what is left of a browser's processes and profile."""
    processes = root.children(recursive=True)
    profile = Path(next(flag for flag in root.cmdline() if flag.startswith("--user-data-dir=")).partition("=")[2])
    assert profile.exists()
    return lambda: [*filter(is_running, processes), *filter(Path.exists, [profile])]


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def contexts(render):
    return (await render.renderer._pool.browser.session.call("Target.getBrowserContexts"))["browserContextIds"]


def program(path, text):
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def quick_upkeep(monkeypatch):
    monkeypatch.setattr(renderer, "UPKEEP_INTERVAL", 0.1)


async def test_a_missing_or_broken_browser_is_one_clear_message(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"not a program\. Install chromium-headless-shell"):
        await ChromiumRenderer(str(tmp_path / "none")).start()
    with pytest.raises(UserError, match=r"did not start \(libnss3\.so is missing\)"):
        await ChromiumRenderer(program(tmp_path / "broken", "echo libnss3.so is missing >&2; exit 127")).start()
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(UserError, match="Install chromium-sandbox"):
        await ChromiumRenderer(program(tmp_path / "confined", "echo 'No usable sandbox!' >&2; exit 1")).start()


async def test_an_old_browser_is_refused_at_start(tmp_path, own_renderer):
    with pytest.raises(UserError, match=r"is version 139\.0\.7258\.66, and truepage needs 140 or later"):
        await own_renderer(program(tmp_path / "old", OLD_BROWSER))


async def test_a_broken_or_old_browser_hides_no_other(tmp_path, host, own_renderer, monkeypatch):
    working = f'PATH={os.environ["PATH"]} exec {command.find(None)} "$@"'
    (tmp_path / "rm").symlink_to(shutil.which("rm"))
    monkeypatch.setenv("PATH", str(tmp_path))
    program(tmp_path / "chromium-headless-shell", OLD_BROWSER)
    program(tmp_path / "chromium", "echo libnss3.so is missing >&2; exit 127")
    program(tmp_path / "chromium-browser", "echo /system.slice/truepage.service is not a snap cgroup >&2; exit 1")
    with pytest.raises(UserError, match=r"version 139.*libnss3\.so is missing.*is a snap.*Google Chrome's \.deb"):
        await own_renderer()
    program(tmp_path / "google-chrome", working)
    assert "all done" in (await (await own_renderer())(host({"/page": FINE}))).html


def test_a_snap_is_tried_last(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "chromium").symlink_to(program(tmp_path / "snap", ""))
    chrome = program(tmp_path / "google-chrome", "")
    assert command.find(None) == chrome


@pytest.mark.parametrize(("user", "is_off"), [(0, True), (1000, False)])
def test_only_root_goes_without_the_sandbox(user, is_off, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    assert ("--no-sandbox" in command.arguments("profile")) == is_off


def test_the_browser_is_not_given_our_environment(monkeypatch):
    monkeypatch.setenv("BYPASS_SECRET", "hush")
    assert "BYPASS_SECRET" not in command.environment("profile")


@pytest.mark.parametrize("name", ["chromium-headless-shell", "chromium"])
async def test_closing_leaves_nothing(name, host, own_renderer):
    render = await own_renderer(name)
    site = host({"/page": Reply(delay=FOREVER)})
    rendering = asyncio.create_task(render(site))
    await until(lambda: site.requests)
    left = remains(supervisor(render))
    await render.renderer.close()
    assert (await rendering).cause == "crash"
    await until(lambda: not left())


@pytest.mark.parametrize("name", ["chromium-headless-shell", "chromium"])
async def test_being_killed_leaves_nothing(name):
    owner = await asyncio.create_subprocess_exec(
        sys.executable,
        "-c",
        "import asyncio, uvloop\nfrom truepage.rendering.browser.renderer import ChromiumRenderer\n"
        f"async def main(): await ChromiumRenderer({name!r}).start(); print(flush=True); await asyncio.sleep(60)\n"
        "uvloop.run(main())",
        stdout=asyncio.subprocess.PIPE,
    )
    await owner.stdout.readline()
    left = remains(psutil.Process(owner.pid).children()[0])
    owner.kill()
    await owner.wait()
    await until(lambda: not left())


async def test_a_render_outlives_its_browser(host, own_renderer):
    render, gate = await own_renderer(), threading.Event()
    site = host({"/page": Reply(FINE.body, gate=gate)})
    rendering = asyncio.create_task(render(site))
    await until(lambda: site.requests)
    os.killpg(supervisor(render).pid, signal.SIGKILL)
    gate.set()
    assert "all done" in (await rendering).html


async def test_a_hung_browser_is_replaced(host, own_renderer, quick_upkeep, monkeypatch):
    render = await own_renderer()
    left = remains(supervisor(render))
    os.killpg(supervisor(render).pid, signal.SIGSTOP)
    monkeypatch.setattr(chromium, "ANSWER_LIMIT", 3)
    assert "all done" in (await render(host({"/page": FINE}))).html
    await until(lambda: not left())


async def test_a_crashed_tab_costs_one_render(host, own_renderer):
    render = await own_renderer()
    site = host({"/page": page("prerenderReady = false; fetch('/running')"), "/fine": FINE})
    rendering = asyncio.create_task(render(site))
    await until(lambda: site.asked("/running"))
    for process in supervisor(render).children(recursive=True):
        if "--type=renderer" in " ".join(process.cmdline()):
            process.kill()
    assert (await rendering).cause == "crash"
    assert "all done" in (await render(site, "/fine")).html


@pytest.mark.parametrize(
    "grow",
    [
        f"{GROW % 700}; for (;;);",
        f"prerenderReady = false; new Worker(URL.createObjectURL(new Blob(['{GROW % 700}'])))",
    ],
    ids=["page", "worker"],
)
async def test_a_page_past_the_memory_limit_is_ended_alone(grow, host, own_renderer, monkeypatch):
    monkeypatch.setattr(renderer, "BYTES_PER_PROCESS", 600 * 10**6)
    render, gate = await own_renderer(), threading.Event()
    site = host({"/page": page(grow), "/fine": Reply(FINE.body, gate=gate)})
    first, other = supervisor(render), asyncio.create_task(render(site, "/fine"))
    await until(lambda: site.requests)
    result = await render(site)
    gate.set()
    assert (result.cause, result.message) == ("too-large", "The page used more memory than the limit of 0.6 GB.")
    assert "all done" in (await other).html
    assert (len(site.requests), supervisor(render)) == (2, first)


async def test_the_watch_on_memory_outlasts_a_fault_and_reports_it(host, own_renderer, monkeypatch):
    def fail(self, limit):
        raise OSError(24, "Too many open files")

    render, gate = await own_renderer(), threading.Event()
    rendering = asyncio.create_task(render(host({"/page": Reply(FINE.body, gate=gate)})))
    with monkeypatch.context() as patched:
        patched.setattr(type(render.renderer._pool.browser.process), "end_pages_above", fail)
        await until(lambda: "measuring memory fails" in str(failing_jobs.listed()))
    await until(lambda: "measuring memory fails" not in str(failing_jobs.listed()))
    gate.set()
    assert "all done" in (await rendering).html


async def test_a_page_is_not_blamed_for_memory_that_its_tab_already_held(host, own_renderer, monkeypatch):
    monkeypatch.setattr(renderer, "BYTES_PER_PROCESS", 600 * 10**6)
    monkeypatch.setattr(wiping, "WIPE_LIMIT", 30)
    replies = iter([FINE, page(f"{GROW % 700}; for (;;);"), FINE])
    render, site = await own_renderer(), host({"/page": lambda request: next(replies)})
    for _ in range(2):
        assert "all done" in (await render(site)).html


async def test_a_page_that_hangs_on_leaving_does_not_harm_the_next(host, render):
    site = host({"/page": page("onpagehide = () => { for (;;); }"), "/fine": FINE})
    assert (await render(site)).status == 200
    assert "all done" in (await render(site, "/fine")).html


async def test_it_recovers_once_a_browser_can_be_launched_again(host, own_renderer, quick_upkeep, tmp_path):
    working = f'exec {command.find(None)} "$@"'
    render = await own_renderer(program(tmp_path / "browser", working))
    program(tmp_path / "browser", "exit 1")
    os.killpg(supervisor(render).pid, signal.SIGKILL)
    await until(lambda: not render.renderer.healthy)
    assert (await render(host({"/page": FINE}))).cause == "crash"
    program(tmp_path / "browser", working)
    await until(lambda: render.renderer.healthy)


async def test_a_worn_browser_finishes_its_renders_and_goes(host, own_renderer, quick_upkeep, monkeypatch):
    render, gate = await own_renderer(), threading.Event()
    site = host({"/page": Reply(FINE.body, gate=gate)})
    rendering = asyncio.create_task(render(site))
    await until(lambda: site.requests)
    left = remains(supervisor(render))
    monkeypatch.setattr(renderer, "PAGES_PER_BROWSER", 1)
    await until(lambda: render.renderer._retired)
    gate.set()
    assert "all done" in (await rendering).html
    assert len(site.asked("/page")) == 1
    await until(lambda: not left())


async def test_cancelling_at_any_moment_leaks_no_tab(host, own_renderer):
    render = await own_renderer()
    site = host({"/page": Reply(delay=FOREVER), "/fine": FINE})
    for delay in (0, 0.001, 0.005, 0.02, 0.1, 0.4):
        rendering = asyncio.create_task(render(site))
        await asyncio.sleep(delay)
        rendering.cancel()
        with pytest.raises(asyncio.CancelledError):
            await rendering
    await until(lambda: not render.renderer._pool._closing)
    assert await contexts(render) == []
    assert "all done" in (await render(site, "/fine")).html


async def test_warm_tabs_are_used_and_idle_ones_shed(host, own_renderer, quick_upkeep, monkeypatch):
    render, site = await own_renderer(), host({"/page": FINE})
    await render.renderer.warm(Router(Settings(sites=[site.url])), 3)
    warm = await contexts(render)
    await render(site)
    assert len(warm) == 3
    assert set(await contexts(render)) <= set(warm)
    monkeypatch.setattr(pool, "IDLE_LIMIT", 0)
    await until(lambda: len(render.renderer._pool.browser.contexts) <= 1)
