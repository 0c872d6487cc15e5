"""`truepage serve`, with every role."""

import contextlib
import json
import secrets
import sys
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.harness.run import Run
from benchmarks.harness.server import Server, free_ports


@dataclass(frozen=True)
class Service:
    run: Run
    server: Server
    port: int
    admin_port: int
    token: str

    async def counter(self, name: str, by: str) -> Counter[str]:
        """A counter of /metrics, summed by one of its labels."""
        url, headers = f"http://127.0.0.1:{self.admin_port}/metrics", {"Authorization": f"Bearer {self.token}"}
        async with self.run.http.get(url, headers=headers, raise_for_status=True) as reply:
            families = text_string_to_metric_families(await reply.text())
        counts: Counter[str] = Counter()
        for sample in (sample for family in families for sample in family.samples):
            if sample.name == f"truepage_{name}":
                counts[sample.labels[by]] += int(sample.value)
        return counts


@contextlib.asynccontextmanager
async def running(run: Run, settings: dict[str, Any], core: int | None = None) -> AsyncIterator[Service]:
    """`settings` are as in the file, less the addresses. With no `store` among them, it gets an empty one."""
    folder, (port, admin_port), token = run.folder("truepage"), free_ports(2), secrets.token_hex()
    addresses = {"listen": f"127.0.0.1:{port}", "admin": {"listen": f"127.0.0.1:{admin_port}", "token": token}}
    file = folder / "truepage.yaml"
    file.write_text(json.dumps(settings | addresses))

    async def ready() -> bool:
        async with run.http.get(f"http://127.0.0.1:{port}/readyz") as reply:
            return reply.status == 200

    command = [sys.executable, "-m", "truepage", "serve", "-c", file]
    async with Server.running("truepage", command, folder, ready, core) as server:
        yield Service(run, server, port, admin_port, token)
