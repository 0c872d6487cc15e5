"""Keeps the store in an SQLite folder. A hit reads on the event loop, and all that is likely to wait on a thread."""

import asyncio
import contextlib
import os
import resource
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, cast

import apsw

from truepage.db.database import Clock, Dialect, DiskFull, Space, StoreUnavailable, T, Values, Work
from truepage.db.queries import queries
from truepage.db.sqlite_pipes import Pipes

FILE_NAME = "truepage.db"
_LARGEST_MAPPED = 2**30
"""A mapped page is quicker to read again. But SQLite drops the map whenever another connection commits, so the pages of
a large store are seldom read twice. And for one that it has not cached, the kernel reads much around it too."""
_READERS = 2
_COLD_FOR = 10.0
"""A look-up that has read from the disk is made on a thread for this long, so that other requests need not wait."""
_THIS_THREAD = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)
_LOCK_POLL = 0.001
_LOCK_TRIES = 10_000
_UNAVAILABLE = (
    apsw.BusyError,
    apsw.CantOpenError,
    apsw.CorruptError,
    apsw.FullError,
    apsw.IOError,
    apsw.NotADBError,
    apsw.ProtocolError,
    apsw.ReadOnlyError,
)


class _Transaction:
    dialect: Dialect = "sqlite"

    def __init__(self, connection: apsw.Connection, file: int, now: float) -> None:
        self._connection = connection
        self._file = file
        self._sql = queries("sqlite")
        self.now = now
        self.topics: list[str] = []

    async def rows(self, query: str, /, **parameters: object) -> Sequence[Values]:
        return self._connection.execute(self._sql[query], cast(Any, parameters)).fetchall()

    locked = rows

    async def each(self, query: str, rows: Sequence[Mapping[str, object]], /) -> None:
        if rows:
            self._connection.executemany(self._sql[query], cast(Any, rows))

    async def script(self, sql: str, /) -> None:
        self._connection.execute(sql).fetchall()

    def is_transient(self, error: Exception, /) -> bool:
        return isinstance(error, _UNAVAILABLE)

    async def space(self) -> Space:
        pages, unused, size = (
            int(self._connection.pragma(name)) for name in ("page_count", "freelist_count", "page_size")
        )
        disk = os.statvfs(self._file)
        free = disk.f_bavail * disk.f_frsize + unused * size
        return Space((pages - unused) * size, free, deleted=os.fstat(self._file).st_nlink == 0)

    async def hold_reserve(self, size: int, spare: int, /) -> bool:
        """The disk can be seen, so room is left on it instead."""
        return True

    async def release_reserve(self) -> None:
        pass

    async def version(self) -> int:
        if not self._connection.execute("SELECT 1 FROM sqlite_schema WHERE name = 'migrations'").fetchall():
            return 0
        return int(self._connection.execute("SELECT count(*) FROM migrations").get)

    async def notify(self, topics: Iterable[str], /) -> None:
        self.topics.extend(topics)


class Sqlite:
    def __init__(self, folder: Path, clock: Clock | None) -> None:
        self._folder = folder
        self._closing = False
        self.now = clock or time.time
        self._sql = queries("sqlite")
        self._mapping: set[apsw.Connection] = set()
        self._cold_until: dict[str, float] = {}
        self._writing = ThreadPoolExecutor(1, "store-write")
        self._reading = ThreadPoolExecutor(_READERS, "store-read")
        # Hits that wait for the disk must not also wait behind a slow transaction.
        self._reading_cold = ThreadPoolExecutor(_READERS, "store-hit")
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The file holds the admin token, and a folder that was there already may be open to others.
            with contextlib.suppress(OSError):
                os.mknod(folder / FILE_NAME, 0o600)
            self._pipes = Pipes(folder / "wake")
            self._writer = self._connect(patient=True)
            # A path only: closing a descriptor that can read would drop this process's locks on the file.
            self._file = os.open(folder / FILE_NAME, getattr(os, "O_PATH", os.O_RDONLY))
            # Room for all that a sweep's batch changes, or its pages would be written twice.
            self._writer.pragma("cache_size", -16_000)
            self._readers = [self._connect(patient=True) for _ in range(_READERS)]
            self._cold_readers = [self._connect(patient=True) for _ in range(_READERS)]
            self._quick = self._connect(patient=False)
            for connection in (self._quick, *self._cold_readers):
                # Room for the upper levels of the trees that a hit descends, with some millions of pages.
                connection.pragma("cache_size", -16_000)
        except (OSError, *_UNAVAILABLE) as error:
            raise self._unavailable(error) from None

    def _connect(self, *, patient: bool) -> apsw.Connection:
        connection = apsw.Connection(str(self._folder / FILE_NAME), statementcachesize=300)
        connection.set_busy_handler(lambda tries: not self._closing and _wait_for_lock(tries))
        connection.execute("PRAGMA page_size = 8192")
        _write_ahead(connection)
        # FULL, because a wrong mark lost to a power cut would bring a wrong page back.
        connection.execute(
            f"PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA mmap_size = {_LARGEST_MAPPED};"
            "PRAGMA journal_size_limit = 67108864; PRAGMA temp_store = MEMORY"
        ).fetchall()
        if not patient:
            connection.set_busy_handler(None)
        self._mapping.add(connection)
        return connection

    def _unmap_if_outgrown(self, connection: apsw.Connection) -> None:
        if connection in self._mapping and os.fstat(self._file).st_size > _LARGEST_MAPPED:
            connection.pragma("mmap_size", 0)
            self._mapping.remove(connection)

    def _unavailable(self, error: Exception) -> StoreUnavailable:
        cause = error.strerror if isinstance(error, OSError) else error
        kind = DiskFull if isinstance(error, apsw.FullError) else StoreUnavailable
        return kind(f"cannot use the store in {self._folder}: {cause}")

    async def write(self, work: Work[T], /) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._writing, self._transact, self._writer, "BEGIN IMMEDIATE", work)

    async def read(self, work: Work[T], /) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._reading, self._read, work)

    def _read(self, work: Work[T]) -> T:
        with _one_of(self._readers) as connection:
            return self._transact(connection, "BEGIN", work)

    def _transact(self, connection: apsw.Connection, begin: str, work: Work[T]) -> T:
        try:
            self._unmap_if_outgrown(connection)
            connection.execute(begin)
            transaction = _Transaction(connection, self._file, self.now())
            result = _finish(cast(Coroutine[None, None, T], work(transaction)))
            connection.execute("COMMIT")
        except _UNAVAILABLE as error:
            raise self._unavailable(error) from None
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")
        self._pipes.send(transaction.topics)
        return result

    async def quick(self, query: str, parameters: Mapping[str, object], /) -> Sequence[Values]:
        if time.monotonic() < self._cold_until.get(query, 0):
            return await asyncio.get_running_loop().run_in_executor(
                self._reading_cold, self._look_up_cold, query, parameters
            )
        return self._look_up(self._quick, query, parameters)

    def _look_up_cold(self, query: str, parameters: Mapping[str, object]) -> Sequence[Values]:
        with _one_of(self._cold_readers) as connection:
            return self._look_up(connection, query, parameters)

    def _look_up(self, connection: apsw.Connection, query: str, parameters: Mapping[str, object]) -> Sequence[Values]:
        """A store that is small enough to be mapped is cold only at first, so its reads are not watched."""
        try:
            self._unmap_if_outgrown(connection)
            before = None if connection in self._mapping else _blocks_read()
            rows = connection.execute(self._sql[query], parameters).fetchall()
        except _UNAVAILABLE as error:
            raise self._unavailable(error) from None
        if before is not None and _blocks_read() > before:
            self._cold_until[query] = time.monotonic() + _COLD_FOR
        return rows

    async def listen(self, listener: Callable[[str], None], /) -> None:
        self._pipes.listen(listener)

    async def close(self) -> None:
        self._closing = True
        self._pipes.close()
        for pool in (self._writing, self._reading, self._reading_cold):
            await asyncio.to_thread(pool.shutdown)
        for connection in (self._quick, *self._readers, *self._cold_readers, self._writer):
            connection.close()
        os.close(self._file)


@contextlib.contextmanager
def _one_of(idle: list[apsw.Connection]) -> Iterator[apsw.Connection]:
    connection = idle.pop()
    try:
        yield connection
    finally:
        idle.append(connection)


def _blocks_read() -> int:
    return resource.getrusage(_THIS_THREAD).ru_inblock


def _wait_for_lock(tries: int) -> bool:
    # SQLite's own handler backs off to 100 ms, which lets a bulk writer starve a waiting crawler.
    time.sleep(_LOCK_POLL)
    return tries < _LOCK_TRIES


def _write_ahead(connection: apsw.Connection) -> None:
    """Two processes that make a new file at once can fail here without the busy handler being asked."""
    for tries in range(_LOCK_TRIES + 1):
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except apsw.BusyError:
            if not _wait_for_lock(tries):
                raise


def _finish(work: Coroutine[None, None, T]) -> T:
    """Runs work that is asynchronous only for PostgreSQL's sake: here, nothing that it awaits suspends."""
    try:
        work.send(None)
    except StopIteration as finished:
        return cast(T, finished.value)
    work.close()
    raise RuntimeError("a transaction awaited something other than its connection")
