"""A serving process outlives the faults of its background jobs."""

import asyncio
import contextlib
import sys

import apsw
from structlog.testing import capture_logs
from support.ports import free_port, until
from support.service import ask
from support.site import page

from truepage.background import BackgroundTasks
from truepage.db.store import Store
from truepage.metrics import failing_jobs
from truepage.node.ipc import NodeState
from truepage.node.serving import ServingProcesses


def test_a_job_that_fails_is_logged_and_runs_again(host, serve):
    service = serve(host({"/item": page()}), ingress={"token": "t0ken"})
    service.render("/item")
    serving = service.child("serving_process")

    def failed(job):
        return any(job in line and "a background job failed" in line for line in service.log.splitlines())

    def crawl():
        return service.crawl("/item", X_Prerender_Token="t0ken").detail

    with contextlib.closing(apsw.Connection(str(service.folder / "truepage-data" / "truepage.db"))) as store:
        store.set_busy_timeout(20_000)
        store.execute("INSERT INTO meta (name, value) VALUES ('cache clear', 'not JSON')")
        store.execute("CREATE TRIGGER refuse BEFORE UPDATE OF crawls ON targets BEGIN SELECT raise(ABORT, 'no'); END")
        until(lambda: crawl() == "fresh" and failed("AccessCounter.run") and failed("ClearRunner.run"), 20)
        until(lambda: "the background work of serving fails" in service.cli("status").stdout, 20)

        store.execute("DROP TRIGGER refuse")
        until(lambda: crawl() == "fresh" and store.execute("SELECT crawls FROM targets").get)
        # Only the job that looks for abandoned clears will finish this one.
        abandoned = '{"query": "%/nothing", "at": 1, "moved_at": 1}'
        store.execute("UPDATE meta SET value = ? WHERE name = 'cache clear'", [abandoned])
        until(lambda: ask(service.port, "/cache-clear-status/t0ken").status == 200)

    assert service.child("serving_process") == serving
    # The fixture takes any traceback in the log for a failure.
    (service.folder / "log").write_text("")


async def test_a_task_that_fails_is_logged_and_can_run_again():
    async def fail():
        raise ValueError

    tasks = BackgroundTasks(1)
    with capture_logs() as logged:
        for _ in range(2):
            await tasks.start("name", fail)
    assert [entry["log_level"] for entry in logged] == ["error", "error"]
    assert failing_jobs.drain()["the background work of serving"] == "ValueError; see the log"


async def test_a_serving_process_outlives_bad_orders_and_is_restarted_after_a_failed_start(host, tmp_path, monkeypatch):
    port, site, other = free_port(), host(), host()
    document = {"sites": [site.url], "store": str(tmp_path), "listen": f"127.0.0.1:{port}"}

    def answers(target, status):
        with contextlib.suppress(OSError):
            return ask(port, target).status == status

    async with Store.open(str(tmp_path)):
        processes = ServingProcesses(1, NodeState(document, ready=False, writes_are_refused=False))
        try:
            await processes.listening()
            [process] = processes._running
            processes.send(NodeState({"sites": 1}, ready=True, writes_are_refused=False))
            await asyncio.to_thread(until, lambda: answers("/readyz", 200), 20)
            processes.send(NodeState(document | {"sites": [other.url]}, ready=True, writes_are_refused=False))
            await asyncio.to_thread(until, lambda: answers(f"/{other.url}/item", 404), 20)
            assert process.returncode is None

            with monkeypatch.context() as patched, capture_logs() as logged:
                patched.setattr(sys, "executable", str(tmp_path / "missing"))
                process.kill()
                await asyncio.to_thread(until, lambda: "could not be run" in str(logged), 20)
            await asyncio.to_thread(until, lambda: answers("/readyz", 200))
        finally:
            await processes.stop()
