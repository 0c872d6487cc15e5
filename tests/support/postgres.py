"""A throwaway PostgreSQL server on loopback."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psutil

from support.ports import free_port


def _programs():
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = installed[-1] if installed else shutil.which("initdb")
    assert found, "the tests need PostgreSQL's server programs; `make test` installs them"
    return Path(found).resolve().parent


class PostgresServer:
    def __init__(self, within=None, tls=False):
        """With `tls`, it shows `certificate`, which signs itself and names 127.0.0.1 alone."""
        self._programs = _programs()
        self._folder = Path(tempfile.mkdtemp(prefix="truepage-postgres-", dir=within))
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}"
        self._run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        if tls:
            self.certificate, self.key = self._folder / "data/server.crt", self._folder / "data/server.key"
            request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=postgres -addext subjectAltName=IP:127.0.0.1"
            self._run(shutil.which("openssl"), *request.split(), "-keyout", self.key, "-out", self.certificate)
            with (self._folder / "data/postgresql.conf").open("a") as settings:
                settings.write("ssl = on\nssl_ca_file = 'server.crt'\n")
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    @contextlib.contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers."""
        server = psutil.Process(int((self._folder / "data/postmaster.pid").read_text().split()[0]))
        server.suspend()
        processes = [server, *server.children()]
        try:
            _signal(processes, signal.SIGSTOP)
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    def crash_for_want_of_log(self, url):
        """On a full disk: moves on through the log's files until there is no room for the next."""
        switch = "SELECT pg_logical_emit_message(true, '', ''); SELECT pg_switch_wal()"
        with contextlib.suppress(AssertionError):
            for _ in range(20):
                self.sql(url, switch)
        assert "PANIC" in (self._folder / "log").read_text()

    def sql(self, url, statement):
        return self._run("psql", url, "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statement).strip()

    def restore(self, url, dump):
        self._run("psql", url, "-Xq", "-v", "ON_ERROR_STOP=1", given=dump)

    def dump(self, url):
        return self._run("pg_dump", "--no-owner", "--no-privileges", url)

    @contextlib.contextmanager
    def locked(self, url, table):
        command = [self._programs / "psql", url, "-XAtq"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as session:
            print(f"BEGIN; LOCK {table}; SELECT 'held';", file=session.stdin, flush=True)
            assert session.stdout.readline() == "held\n"
            yield

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres", name)
        return f"{self.url}/{name}"

    def close(self):
        if (self._folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments, given=None):
        done = subprocess.run(
            [self._programs / program, *arguments],
            cwd=self._folder,
            user=self._user,
            input=given,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def _signal(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
