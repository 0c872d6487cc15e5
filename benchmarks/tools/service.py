"""`truepage serve`, with every role or with some."""

import contextlib
import json
import secrets
import signal
import sys
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.harness.run import Run
from benchmarks.harness.server import Server, free_ports
from truepage.admin.app import PREFIX
from truepage.config.reading import merged


@dataclass(frozen=True)
class Service:
    run: Run
    server: Server
    port: int
    admin_port: int
    token: str
    file: Path

    async def admin(self, method: str, path: str, body: object = None) -> str:
        url, headers = f"http://127.0.0.1:{self.admin_port}{path}", {"Authorization": f"Bearer {self.token}"}
        async with self.run.http.request(method, url, json=body, headers=headers, raise_for_status=True) as reply:
            return await reply.text()

    async def call(self, method: str, name: str, body: object = None) -> dict[str, Any]:
        """Makes a call of the admin API."""
        return json.loads(await self.admin(method, f"{PREFIX}/{name}", body))

    def reconfigure(self, changes: dict[str, Any]) -> None:
        draft = self.file.with_suffix(".new")
        draft.write_text(json.dumps(merged(json.loads(self.file.read_text()), changes)))
        draft.replace(self.file)
        self.server.send_signal(signal.SIGHUP)

    async def counter(self, name: str, by: str) -> Counter[str]:
        """A counter of /metrics, summed by one of its labels."""
        families = text_string_to_metric_families(await self.admin("GET", "/metrics"))
        counts: Counter[str] = Counter()
        for sample in (sample for family in families for sample in family.samples):
            if sample.name == f"truepage_{name}":
                counts[sample.labels[by]] += int(sample.value)
        return counts


@contextlib.asynccontextmanager
async def running(
    run: Run, settings: dict[str, Any], core: int | None = None, role: str | None = None
) -> AsyncIterator[Service]:
    """`settings` are as in the file, less the addresses. With no `store` among them, it gets an empty one."""
    folder, (port, admin_port), token = run.folder("truepage"), free_ports(2), secrets.token_hex()
    addresses = {"listen": f"127.0.0.1:{port}", "admin": {"listen": f"127.0.0.1:{admin_port}", "token": token}}
    file = folder / "truepage.yaml"
    file.write_text(json.dumps(settings | addresses))

    async def ready() -> bool:
        async with run.http.get(f"http://127.0.0.1:{admin_port if role == 'watch' else port}/readyz") as reply:
            return reply.status == 200

    command = [sys.executable, "-m", "truepage", "serve", "-c", file, *(["--roles", role] if role else [])]
    async with Server.running("truepage", command, folder, ready, core) as server:
        yield Service(run, server, port, admin_port, token, file)
