"""The `truepage` command as a process, seen as a crawler and an operator see it."""

import contextlib
import gzip
import http.client
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from email.message import Message
from urllib.parse import quote

import psutil
from prometheus_client.parser import text_string_to_metric_families

from support.ports import free_port, until
from truepage.config.reading import merged

TOKEN = "the-admin-token"
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
GOOGLEBOT_PHONE = "Mozilla/5.0 (Linux; Android 6.0.1) Chrome/130.0 Mobile Safari/537.36 (compatible; Googlebot/2.1)"
COMMAND = [sys.executable, "-m", "truepage"]


def truepage(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def all_ended(processes):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return until(lambda: all(map(ended, processes)))


@dataclass
class Answer:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self):
        zipped = self.body and self.headers["Content-Encoding"] == "gzip"
        return (gzip.decompress(self.body) if zipped else self.body).decode()

    @property
    def detail(self):
        return self.headers.get("Cache-Status", "").partition("detail=")[2]

    def json(self):
        return json.loads(self.body)


def ask(port, target, method="GET", headers=None, body=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=90)) as connection:
        connection.request(method, target, body, headers or {})
        reply = connection.getresponse()
        return Answer(reply.status, reply.headers, reply.read())


class Service:
    def __init__(self, folder, settings, roles=None):
        folder.mkdir()
        self.folder, self.roles = folder, roles
        self.port, self.admin_port = free_port(), free_port()
        self.file, self._log = folder / "truepage.yaml", folder / "log"
        self.site = settings["sites"][0]
        self.settings = {
            "listen": f"127.0.0.1:{self.port}",
            "admin": {"listen": f"127.0.0.1:{self.admin_port}", "token": TOKEN},
            "devices": ["desktop"],
            # Long, so that a busy machine never turns a render into a fallback.
            "ingress": {"renderWait": "60s"},
            "render": {"timeout": "50s"},
        }
        self.configure(**settings)

    def configure(self, **settings):
        self.settings = merged(self.settings, settings)
        self.file.write_text(json.dumps(self.settings, indent=1))

    def reconfigure(self, hangup=False, **settings):
        """The signal saves the seconds for which the service would wait to be sure that the file is whole."""
        reloads = self.log.count("configuration reloaded")
        self.configure(**settings)
        if hangup:
            self.process.send_signal(signal.SIGHUP)
        until(lambda: self.log.count("configuration reloaded") > reloads)
        # The serving process has been sent the settings, and applies them a few turns of its loop later.
        for _ in range(2):
            self.ready()

    def start(self):
        self.launch()
        until(self.ready)

    def launch(self):
        with self._log.open("a") as log:
            command = [*COMMAND, "serve", "-c", self.file, *(["--roles", self.roles] if self.roles else [])]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

    def ready(self):
        assert self.process.poll() is None, self.log
        ports = [self.admin_port, *([self.port] if "serve" in (self.roles or "serve") else [])]
        with contextlib.suppress(OSError):
            return all(ask(port, "/readyz").status == 200 for port in ports)
        return False

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, word):
        """The process that the node started with this word in its command."""
        children = psutil.Process(self.process.pid).children()
        return next(child for child in children if word in " ".join(child.cmdline()))

    @property
    def log(self):
        return self._log.read_text()

    def url(self, path):
        return path if "://" in path else self.site + path

    def crawl(self, path, method="GET", agent=GOOGLEBOT, body=None, **headers):
        sent = {"User-Agent": agent, "Accept-Encoding": "gzip"} | {k.replace("_", "-"): v for k, v in headers.items()}
        return ask(self.port, f"/{self.url(path)}", method, sent, body)

    def call(self, path, body=None, method=None, token=None):
        headers = {"Authorization": f"Bearer {token or self.settings['admin']['token']}"}
        target = path if path.startswith("/") else f"/prerender_admin/{path}"
        sent = None if body is None else json.dumps(body)
        return ask(self.admin_port, target, method or ("GET" if body is None else "POST"), headers, sent)

    def admin(self, path, body=None, method=None):
        answer = self.call(path, body, method)
        assert answer.status == 200, answer.text
        return answer.json()

    def explain(self, path):
        return self.admin(f"explain?url={quote(self.url(path), safe='')}")

    def cli(self, *arguments):
        return truepage(*arguments, cwd=self.folder)

    def stock(self):
        """Renders what the site's sitemap lists."""
        self.admin("sitemaps", {"url": self.url("/sitemap.txt"), "wait": True})
        self.settle()

    def settle(self):
        until(lambda: not any(self.admin("overview")["queue"][state] for state in ("due", "leased")))

    def render(self, *paths):
        self.admin("revalidate", {"urls": [self.url(path) for path in paths]})
        self.settle()

    def changed(self, *paths):
        self.admin("changed", {"urls": [self.url(path) for path in paths]})

    def sweep(self):
        return self.admin("change-probe", {"kind": "sweep", "wait": True})

    def pause(self, paused=True):
        self.admin("queue", {"paused": paused})

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.call("/metrics").text)
        samples = (sample for family in families for sample in family.samples if sample.name == f"truepage_{name}")
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def counted(self, name, **labels):
        return until(lambda: self.metric(name, **labels))
