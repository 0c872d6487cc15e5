"""Carries notifications between the processes that share an SQLite folder, by one named pipe for each listener."""

import asyncio
import contextlib
import errno
import os
import secrets
from collections.abc import Callable, Sequence
from pathlib import Path


class Pipes:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._own: tuple[Path, int] | None = None

    def listen(self, listener: Callable[[str], None]) -> None:
        # Hidden until it is open, or a sender would take it for a dead process's.
        hidden = self._folder / f".{secrets.token_hex(8)}"
        try:
            os.mkfifo(hidden, 0o600)
        except OSError:
            return  # A file system without pipes: polling does the work.
        descriptor = os.open(hidden, os.O_RDWR | os.O_NONBLOCK)
        self._own = hidden.rename(hidden.with_name(hidden.name[1:])), descriptor

        def deliver() -> None:
            for topic in os.read(descriptor, 1 << 16).decode().splitlines():
                listener(topic)

        asyncio.get_running_loop().add_reader(descriptor, deliver)

    def send(self, topics: Sequence[str]) -> None:
        if not topics:
            return
        message = "".join(f"{topic}\n" for topic in topics).encode()
        for pipe in self._folder.glob("[!.]*"):
            try:
                with os.fdopen(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as file:
                    file.write(message)
            except OSError as error:
                if error.errno == errno.ENXIO:
                    with contextlib.suppress(OSError):
                        pipe.unlink()

    def close(self) -> None:
        if self._own:
            path, descriptor = self._own
            asyncio.get_running_loop().remove_reader(descriptor)
            path.unlink(missing_ok=True)
            os.close(descriptor)
            self._own = None
