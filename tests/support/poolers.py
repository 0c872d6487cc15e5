"""What stands between truepage and PostgreSQL: a real PgBouncer, and a pooler that can be made to refuse."""

import asyncio
import contextlib
import os
import shutil
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

from support.ports import free_port, until


@contextlib.contextmanager
def pgbouncer(postgres, mode):
    """Yields its port. All but the mode and the way in is PgBouncer's default."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "the tests need PgBouncer; `make test` installs it"
    port = free_port()

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory(prefix="truepage-pgbouncer-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text('"postgres" ""\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = users\npool_mode = {mode}\n"
        )
        user = "nobody" if os.geteuid() == 0 else None  # PgBouncer refuses to run as root.
        with subprocess.Popen([program, "-q", "pgbouncer.ini"], cwd=folder, user=user) as process:
            try:
                until(listens)
                yield port
            finally:
                process.kill()


class RefusingPooler:
    """Relays to PostgreSQL. While `refusal` is set, it answers whatever a client sends with that SQLSTATE."""

    def __init__(self, postgres):
        self._upstream = postgres.port
        self.port = free_port()
        self.refusal = None
        self.refused = 0

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", self.port)
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _relay(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._upstream)

        async def replies():
            while reply := await from_server.read(65536):
                to_client.write(reply)

        replying = asyncio.create_task(replies())
        try:
            with contextlib.suppress(ConnectionError):
                while request := await from_client.read(65536):
                    if not self.refusal:
                        to_server.write(request)
                        continue
                    self.refused += 1
                    fields = f"SFATAL\0VFATAL\0C{self.refusal}\0MMax client connections reached\0\0".encode()
                    to_client.write(b"E" + struct.pack("!I", len(fields) + 4) + fields)
                    if request[0] == 0:  # Only the start-up message has no letter for its type.
                        break
                    to_client.write(b"Z\0\0\0\5I")
        finally:
            replying.cancel()
            to_server.close()
            to_client.close()
