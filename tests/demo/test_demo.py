"""`truepage demo`, run as a process."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

import psutil
import pytest
from support.ports import free_port

PATIENCE = 180
KETTLE = "/product/prd-101/gooseneck-kettle"


class Demo:
    def __init__(self, folder, arguments):
        # Not under pytest's folder: Chrome makes a socket here, and a socket's path must be short.
        self.temporary = Path(tempfile.mkdtemp())
        self.process = subprocess.Popen(
            [sys.executable, "-m", "truepage", "demo", *arguments],
            cwd=folder,
            env=os.environ | {"TMPDIR": str(self.temporary), "COLUMNS": "80"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )
        self.story = ""
        self.watchdog = threading.Timer(PATIENCE, self.process.kill)
        self.watchdog.start()

    def read_until(self, words):
        while words not in self.story:
            line = self.process.stdout.readline()
            assert line, self.story + self.process.stderr.read()
            self.story += line

    def find(self, pattern):
        found = re.search(pattern, self.story, re.MULTILINE)
        assert found, f"no {pattern} in:\n{self.story}"
        return found

    def scene(self, heading):
        return self.find(rf"^{heading}\n((?: .*\n|\n)*)")[1]

    def end(self):
        """The exit status and standard error. Nothing may be left on disk."""
        _, errors = self.process.communicate()
        assert list(self.temporary.iterdir()) == []
        return self.process.returncode, errors

    def stop(self, number):
        """Signals the whole group, as a terminal does. No process may be left."""
        children = psutil.Process(self.process.pid).children(recursive=True)
        os.killpg(self.process.pid, number)
        ending = self.end()
        _, alive = psutil.wait_procs(children, timeout=10)
        for child in alive:
            with contextlib.suppress(psutil.NoSuchProcess):
                assert child.status() == psutil.STATUS_ZOMBIE
        return ending


@pytest.fixture
def start(tmp_path):
    demos = []

    def start(*arguments):
        demos.append(Demo(tmp_path, arguments))
        return demos[-1]

    yield start
    for demo in demos:
        demo.process.terminate()
        demo.process.wait()
        demo.watchdog.cancel()
        shutil.rmtree(demo.temporary)


def free_ports():
    """Named, so that demos which start at the same moment don't both choose the usual ones."""
    return "--listen", f"127.0.0.1:{free_port()}", "--admin-listen", f"127.0.0.1:{free_port()}"


def address_of(server):
    return f"127.0.0.1:{server.getsockname()[1]}"


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as reply:
        return reply.read().decode()


def test_it_tells_its_story_keeps_serving_and_leaves_nothing(start, tmp_path):
    ports = free_ports()
    demo = start(*ports)
    demo.read_until("Ctrl-C")

    demo.find(r"16 pages, for desktop and mobile: 32 copies in [\d.]+ s")
    demo.find(r"Heading +none +Gooseneck Kettle")
    demo.find(r"Offers +none +101-moss +68(\.00)? USD +InStock")
    demo.find(rf"Canonical +none +{KETTLE}")
    demo.find(r"truepage; hit; detail=fresh")
    demo.find(r"Status +200 +404")
    assert "rules" not in Path(demo.find(r" status -c (\S+)")[1]).read_text()
    price = demo.scene("A price changes")
    assert re.search(rf"rendered 3 pages, .*\s+/\s+/category/brewing\s+{KETTLE}\s+A crawler", price), price
    assert re.findall(r"(/\S*) +\$59\.00 +fresh", price) == [KETTLE, "/category/brewing", "/"]
    # Once the counter is known, only a random audit may render a page.
    counter = demo.scene("A view counter ticks").partition("from 304 to 305")[2]
    assert re.search(r"ignored a counter.*\s+Chromium +rendered (nothing|.* as an audit)\s*$", counter), counter
    deploy = demo.scene("The shop is deployed")
    assert re.search(r"found 16 pages outdated\s+Chromium +rendered 16 pages", deploy), deploy
    assert "gets the new words on 16 of 16 pages" in deploy
    demo.find(r"rendered 4 pages.*\s+/\s+/category/table\s+/product/prd-105/tulip-jug\s+/product/prd-105/water-jug")
    demo.find(r"Old +…/water-jug +Tulip Jug +…/tulip-jug +fresh")
    demo.find(r"Invented +\S+ +Tulip Jug +…/tulip-jug +entity")
    demo.find(r"skipped, and answers `entity`")
    assert "\x1b" not in demo.story
    assert all(len(line) <= 80 for line in demo.story.splitlines() if " -c " not in line and "sign-in?" not in line)

    assert "Kettle" not in get(demo.find(r"curl (http\S+)")[1])
    assert demo.find(r"curl -i (\S+)")[1] == f"http://{ports[1]}{KETTLE}"
    assert "<h1>Gooseneck Kettle</h1>" in get(f"http://{ports[1]}{KETTLE}")
    shop = demo.find(r"The shop +(http\S+)")[1]
    assert f'href="{shop}{KETTLE}"' in get(f"http://{ports[1]}/product/prd-101/an-older-name")
    status = demo.find(r"^ +(.* status -c .*)$")[1]
    assert json.loads(subprocess.check_output(f"{status} --json", shell=True, cwd=tmp_path))["listed"] >= 16
    assert "/product/prd-105/tulip-jug" in get(f"http://{ports[1]}/category/table")

    demo.find(rf"http://{ports[3]}/sign-in\?code=\S+")
    backstage = demo.find(r"http\S+/backstage")[0]
    assert "<h1>Backstage</h1>" in get(backstage)
    change = json.dumps({"price": "12.5", "title": "<b>Swan</b> Kettle"}).encode()
    get(urllib.request.Request(f"{backstage}/products/101", change, {"Origin": shop}))
    subprocess.check_output(status.replace(" status ", " probe "), shell=True, cwd=tmp_path)
    while (view := json.loads(get(f"{backstage}/products/101")))["crawler"] != view["shop"]:
        time.sleep(0.2)
    assert view["crawler"] == {
        "name": "<b>Swan</b> Kettle",
        "price": "$12.50",
        "canonical": "/product/prd-101/b-swan-b-kettle",
    }
    assert {"shop", "render"} <= {event["who"] for event in view["events"]}

    assert demo.stop(signal.SIGINT) == (0, "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_it_can_be_stopped_in_the_middle(start, number):
    demo = start(*free_ports())
    demo.read_until("Rendering")
    assert demo.stop(number) == (0, "")


def test_it_ends_when_its_reader_does(start):
    demo = start(*free_ports())
    demo.process.stdout.close()
    assert demo.end() == (0, "")


def test_a_named_port_that_is_taken_is_refused(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, errors = start("--listen", address_of(taken)).end()
        assert status == 1
        assert f"cannot listen on {address_of(taken)}" in errors
        assert len(errors.splitlines()) == 1


def test_the_browser_comes_from_the_users_file(start, tmp_path):
    (tmp_path / "mine.yaml").write_text("render: {chromium: /no/such/browser}")
    status, errors = start("-c", "mine.yaml", *free_ports()).end()
    assert status == 1
    assert "/no/such/browser" in errors
    assert "Traceback" not in errors
