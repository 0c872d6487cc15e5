"""One fault must not stop everything else, and the service says what is failing."""

import asyncio
import contextlib
import fcntl
import json
import os
import pty
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest
from support.ports import until
from support.rig import MINUTE, html
from support.service import COMMAND, Service, ask, truepage
from support.shop import rule
from support.site import FOREVER, Reply

from truepage import background
from truepage.extract import record
from truepage.metrics import failing_jobs
from truepage.node.jobs import NodeJobs
from truepage.rendering.worker import Worker


@pytest.fixture(autouse=True)
def no_job_is_failing(monkeypatch):
    monkeypatch.setattr(failing_jobs, "_failures", {})


@pytest.mark.parametrize("fault", ["a closed pipe", "a full pipe", "a closed terminal"])
def test_sweeps_and_reloads_go_on_when_the_log_cannot_be_written(shop, tmp_path, fault):
    probe = {"rules": [rule(shop.url)], "sweep": {"interval": "1s"}, "serveCheck": {"enabled": False}}
    service = Service(tmp_path / "node", {"sites": [shop.url], "changeProbe": probe})
    reader, writer = pty.openpty() if "terminal" in fault else os.pipe()
    (tmp_path / "node/log").touch()
    if "full" in fault:
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    command = [*COMMAND, "serve", "-c", service.file]
    service.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=writer, start_new_session=True)
    os.close(writer)
    with contextlib.ExitStack() as stack:
        stack.callback(service.kill)
        until(service.ready)
        stack.callback(os.close, reader) if "full" in fault else os.close(reader)
        service.stock()
        for price in (11, 12):
            shop.products[1].price = price
            until(lambda: shop.products[1].body() in service.crawl(shop.products[1].path).text)
        service.configure(ingress={"token": "set while the log was away"})
        until(lambda: service.crawl("/").status == 403)


@pytest.mark.parametrize("error", [ZeroDivisionError("a secret"), asyncio.CancelledError()])
async def test_a_job_that_fails_runs_again_and_is_listed_until_it_works(monkeypatch, error):
    monkeypatch.setattr(background, "_AFTER_A_FAULT", 0)
    running, listed, done = NodeJobs(), [], asyncio.Event()

    async def job():
        listed.append(failing_jobs.listed())
        if len(listed) < 3:
            raise error
        if len(listed) == 4:
            done.set()

    running.repeat("counting", 0, job)
    await done.wait()
    await running.end()
    assert listed[:4] == [[], *[[f"counting fails ({type(error).__name__}; see the log)"]] * 2, []]


async def test_an_exception_while_a_render_is_stored_backs_off_and_is_listed(rig, monkeypatch):
    async def render(*_, **__):
        return html()

    def broken(_):
        raise ZeroDivisionError

    monkeypatch.setattr(record, "in_brief", broken)
    await rig.list("/")
    worker = Worker(rig.store, lambda: rig.router, SimpleNamespace(render=render), None, "node", lambda: 1)
    await worker.render(rig.router, await rig.claim())
    assert "could not be stored" in (await rig.page("/")).job("desktop").error
    assert (await rig.due_in("/"), failing_jobs.listed()) == (
        10 * MINUTE,
        ["storing a render fails (ZeroDivisionError; see the log)"],
    )


def test_a_store_folder_that_was_deleted_shows_everywhere(shop, serve):
    service = serve(shop)
    service.stock()
    shutil.rmtree(service.folder / "truepage-data")
    until(lambda: "has been deleted" in (service.admin("overview")["nodes"][0]["problem"] or ""))
    assert "has been deleted" in service.cli("status").stdout and "has been deleted" in service.call("/").text
    assert service.metric("failing_jobs") == 1
    service.render(shop.products[1].path)
    assert (service.crawl(shop.products[1].path).detail, shop.renders) == ("fresh", 4)


def test_a_site_whose_pages_hang_leaves_a_renderer_for_another(shop, host, serve):
    hung = host()
    hung.find = lambda _: Reply(delay=FOREVER)
    service = serve(shop, sites=[shop.url, hung.url], render={"concurrency": 3, "timeout": "100s"})
    service.admin("revalidate", {"urls": [f"{hung.url}/{n}" for n in range(10)]})
    until(lambda: len(hung.requests) == 2)
    assert (service.crawl(shop.products[1].path).detail, len(hung.requests)) == ("render", 2)
    service.kill()


def test_a_second_service_is_kept_off_a_store_in_use_but_not_off_one_whose_node_was_killed(
    shop, host, serve, location, tmp_path, shorten
):
    first = serve(shop, "serve,watch", store=location, sitemaps=[f"{shop.url}/sitemap.txt"])
    until(lambda: first.admin("overview")["listed"] == 3)
    second = Service(tmp_path / "second", {"sites": [host().url], "store": location}, "watch")
    refused = truepage("serve", "-c", second.file, "--roles", "watch")
    assert (refused.returncode, "in use by another service" in refused.stderr, shop.url in refused.stderr) == (
        1,
        True,
        True,
    )
    assert (first.admin("overview")["listed"], len(first.admin("sitemaps")["sitemaps"])) == (3, 1)
    if "://" not in location:
        first.kill()
        shorten({"db.nodes._DEAD_AFTER": 3})
        second.start()
        assert second.stop() == 0


def test_a_half_written_settings_file_drops_no_token(shop, serve):
    service = serve(shop, "serve", ingress={"token": "a-long-token"})
    whole = service.file.read_text()
    for ingress in ({}, {"token": "a-lo"}):
        rejections = service.log.count("configuration rejected")
        service.file.write_text(json.dumps(json.loads(whole) | {"ingress": ingress}))
        until(lambda rejections=rejections: service.log.count("configuration rejected") > rejections)
        assert ask(service.port, "/", headers={"X-Prerender-Token": "a-lo"}).status == 401
    service.process.send_signal(signal.SIGHUP)
    until(lambda: ask(service.port, "/", headers={"X-Prerender-Token": "a-lo"}).status != 401)


def test_a_reason_cannot_forge_a_line_of_status(shop, serve):
    service = serve(shop, "serve")
    service.admin("invalidate", {"scope": "all", "reason": "a\nproblem  forged\u2028node  forged"})
    assert [line.split()[0] for line in service.cli("status").stdout.splitlines() if "forged" in line] == [
        "invalidated"
    ]
