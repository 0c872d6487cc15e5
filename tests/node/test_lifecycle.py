import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from support.pages import priced
from support.ports import until
from support.service import all_ended, ask, truepage
from support.site import Reply, page


def test_a_killed_node_leaves_no_process_and_loses_no_copy_or_job(host, serve, location):
    site = host(priced(**{"/slow": page(gate=(gate := threading.Event()))}))
    service = serve(site, store=location)
    service.crawl("/item")
    service.reconfigure(render={"timeout": "5s", "lease": "6s", "retryAfter": "1s"})
    service.admin("revalidate", {"urls": [f"{site.url}/slow"]})
    until(lambda: site.asked("/slow"))
    children = service.family()
    service.process.kill()
    assert all_ended(children)
    gate.set()
    service.start()
    until(lambda: service.admin("overview")["copies"] == 2)
    assert (service.crawl("/item").detail, len(site.asked("/price"))) == ("fresh", 1)


def test_sigterm_finishes_replies_and_returns_leases(host, serve):
    big = b"x" * 8_000_000
    site = host({"/file": Reply(big, gate=(gate := threading.Event())), "/stuck": page(gate=threading.Event())})
    service = serve(site, ingress={"routes": [{"label": "files", "pathPattern": "^/file", "mode": "passthrough"}]})
    service.admin("revalidate", {"urls": [f"{site.url}/stuck"]})
    with ThreadPoolExecutor() as pool:
        download = pool.submit(service.crawl, "/file")
        until(lambda: len(site.requests) == 2)
        children = service.family()
        service.process.terminate()
        until(lambda: ask(service.admin_port, "/readyz").status == 503)
        until(lambda: not service.admin("overview")["nodes"])
        assert service.admin("overview")["queue"] | {"waiting": 0} == {
            "due": 1,
            "leased": 0,
            "waiting": 0,
            "paused": False,
        }
        gate.set()
        assert download.result().body == big
    assert service.process.wait(60) == 0
    assert all_ended(children)


def test_a_serving_process_that_dies_is_replaced(host, serve):
    service = serve(host(priced()), roles="serve")
    [worker] = service.family()
    worker.kill()
    all_ended([worker])
    until(service.ready)
    assert service.crawl("/item").status == 200


def test_a_changed_file_applies_and_a_bad_one_changes_nothing(host, serve):
    site, other = host(priced()), host(priced())
    service = serve(site, roles="serve")
    service.reconfigure(sites=[site.url, other.url], workers=3)
    until(lambda: service.crawl(f"{other.url}/item").status == 200)
    assert "changes only at a restart" in service.log
    service.configure(sites=[site.url], page={"intervall": "2h"})
    service.process.send_signal(signal.SIGHUP)
    assert service.counted("reload_failed") == 1
    assert "did you mean `interval`" in service.log
    until(lambda: "intervall" in (service.admin("overview")["nodes"][0]["problem"] or ""))
    assert service.crawl(f"{other.url}/item").status == 200


def test_each_reason_not_to_start_is_one_clear_message(host, serve, tmp_path):
    site = host(priced())
    running = serve(site)
    running.crawl("/item")
    (tmp_path / "a-file").write_text("not a folder")
    (tmp_path / "junk").mkdir()
    (tmp_path / "junk/truepage.db").write_text("not a database" * 1000)
    closed = host()
    closed.close()
    stopped = serve(site, roles="watch", store=str(running.folder / "truepage-data"))
    stopped.stop()
    good = stopped.settings
    for settings, said in [
        ({"listen": f"127.0.0.1:{running.port}"}, "the port is taken by another program; set `listen`"),
        ({"admin": {"listen": f"127.0.0.1:{site.port}"}}, "set `admin.listen`"),
        ({"render": {"chromium": "/no/such/browser"}}, "/no/such/browser"),
        ({"store": str(tmp_path / "a-file")}, "cannot use the store"),
        ({"store": str(tmp_path / "junk")}, "not a database"),
        ({"store": f"postgresql://me:hunter2@127.0.0.1:{closed.port}/db"}, "cannot use PostgreSQL at 127.0.0.1"),
        ({"wokers": 2}, "did you mean `workers`?"),
    ]:
        stopped.settings = good
        stopped.configure(**settings)
        result = truepage("serve", "-c", stopped.file)
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
        assert said in result.stderr and "hunter2" not in result.stderr
    assert running.crawl("/item").detail == "fresh"


def test_a_terminals_log_holds_no_escape_sequence_from_a_value():
    say = "from truepage import logs; import structlog; logs.configure('info')\n"
    say += "structlog.get_logger().info('failed', error='\\x1b]0;owned\\x07')"
    screen, terminal = os.openpty()
    subprocess.run([sys.executable, "-c", say], stderr=terminal, check=True)
    shown = os.read(screen, 4096)
    os.close(screen), os.close(terminal)
    assert b"owned" in shown and b"\x1b]" not in shown
