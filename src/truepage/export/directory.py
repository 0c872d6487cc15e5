"""Writes files into the output folder, each in one step. It replaces and removes only files that it wrote.

A file is ours if a receipt has the checksums of its name and its content. The receipts are kept with the state.
"""

import contextlib
import fcntl
import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from truepage.errors import UserError
from truepage.model import urls
from truepage.whole_site.files import PARTIAL, write_atomically


class InTheWay(Exception):
    """Says what stands where a file should go."""


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder if need be. The lock ends with the process, so none is ever left behind."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another export is using {folder}; wait for it to end") from None
        yield
    finally:
        os.close(descriptor)


class Directory:
    def __init__(self, root: Path, journal: Path) -> None:
        self._root = root
        self._journal = journal
        self.ours: dict[str, str] = {}
        """The checksum of each file that an export wrote, and that nobody has changed since."""
        self.others = self.written = self.removed = 0
        """How many files are someone else's, and how many of ours this run has written and removed."""
        receipts = set(journal.read_text("ascii", "replace").split()) if journal.exists() else set()
        self._names = {receipt.partition(":")[0] for receipt in receipts}
        for name in self._walk():
            checksum = self.was_written(name) and self._checksum_of(name)
            if checksum and _receipt(name, checksum) in receipts:
                self.ours[name] = checksum
            else:
                self.others += name != PARTIAL

    def was_written(self, name: str) -> bool:
        """Whether the last export had a file of this name, although it may have been changed or deleted since."""
        return _short(name) in self._names

    def read(self, name: str) -> bytes:
        """Returns nothing unless the file is ours."""
        return (self._root / name).read_bytes() if name in self.ours else b""

    def write(self, name: str, content: bytes | Path) -> None:
        """Leaves the file alone if it is right already. Raises `InTheWay` if it would replace someone else's."""
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as source:
            checksum = _checksum(source)
            if self.ours.get(name) == checksum:
                return
            if obstacle := self._obstacle(name):
                raise InTheWay(obstacle)
            if name not in self.ours and (self._root / name).exists():
                if self._checksum_of(name) == checksum:
                    return
                raise InTheWay(f"{self._root / name} is not as an export wrote it, so it was left alone")
            # The receipt comes first, so that the file is known to be ours wherever this run is stopped.
            with self._journal.open("a") as journal:
                journal.write(f"\n{_receipt(name, checksum)}")
            source.seek(0)
            write_atomically(self._root / name, source, self._root / PARTIAL)
        self.ours[name] = checksum
        self.written += 1

    def remove(self, name: str) -> None:
        (self._root / name).unlink()
        del self.ours[name]
        self.removed += 1
        with contextlib.suppress(OSError):
            for folder in PurePosixPath(name).parents[:-1]:
                (self._root / folder).rmdir()

    def finish(self) -> None:
        """Forgets the receipts of files that have gone."""
        (self._root / PARTIAL).unlink(missing_ok=True)
        receipts = "\n".join(_receipt(name, checksum) for name, checksum in self.ours.items()).encode()
        write_atomically(self._journal, io.BytesIO(receipts), self._journal.with_name(PARTIAL))

    def _walk(self) -> Iterator[str]:
        """Yields the names of the plain files. It follows no link."""
        for folder, inner, names in os.walk(self._root):
            inner[:] = [name for name in inner if name != ".git"]
            for file in (Path(folder, name) for name in names):
                if file.is_file() and not file.is_symlink():
                    yield file.relative_to(self._root).as_posix()

    def _obstacle(self, name: str) -> str | None:
        file = self._root / name
        for place in (*(self._root / folder for folder in reversed(Path(name).parents[:-1])), file):
            if place.is_symlink():
                return f"{place} is a symbolic link, which an export never follows or replaces"
            if place.exists() and not (place.is_file() if place is file else place.is_dir()):
                return f"{place} is not a {'file' if place is file else 'folder'}, so it was left alone"
        return None

    def _checksum_of(self, name: str) -> str:
        with (self._root / name).open("rb") as content:
            return _checksum(content)


def _checksum(content: io.BytesIO | io.BufferedReader) -> str:
    return hashlib.file_digest(content, "sha256").hexdigest()[:16]


def _short(name: str) -> str:
    return urls.digest(os.fsencode(name))[:12]


def _receipt(name: str, checksum: str) -> str:
    return f"{_short(name)}:{checksum}"
