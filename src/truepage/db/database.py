"""Defines what the store needs from SQLite or PostgreSQL."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from truepage.errors import UserError

T = TypeVar("T")
Dialect = Literal["sqlite", "postgres"]
Values = Sequence[Any]
"""One row of a query, before it is given a type."""
Clock = Callable[[], float]


class StoreUnavailable(UserError):
    """The store is down, slow or full. The same call may work later."""


class StoreFull(StoreUnavailable):
    """The store has room only for what keeps stored pages true."""


class DiskFull(StoreUnavailable):
    """The database has refused a write for want of room."""


class Space(NamedTuple):
    used: int
    free: int | None
    """This is None where the disk can't be seen."""
    reserved: int = 0
    """These bytes are held in reserve instead, and are no part of `used`."""
    deleted: bool = False
    """The store's file is no longer where it was opened."""


class Connection(Protocol):
    """One open transaction. Queries go by their names in the `queries.sql` files."""

    dialect: Dialect
    now: float

    async def rows(self, query: str, /, **parameters: object) -> Sequence[Values]: ...

    async def locked(self, query: str, /, **parameters: object) -> Sequence[Values]:
        """Returns rows that no other transaction can change until this one ends."""

    async def each(self, query: str, rows: Sequence[Mapping[str, object]], /) -> None: ...

    async def script(self, sql: str, /) -> None: ...

    def is_transient(self, error: Exception, /) -> bool:
        """Whether an error is the store's own, and so ends the whole transaction."""

    async def space(self) -> Space: ...

    async def hold_reserve(self, size: int, spare: int, /) -> bool:
        """Raises DiskFull unless a new reserve leaves `spare` bytes free. Returns False if another node is at it."""

    async def release_reserve(self) -> None: ...

    async def version(self) -> int:
        """Returns how many migrations have run. No other node can migrate until a writing transaction ends."""

    async def notify(self, topics: Iterable[str], /) -> None:
        """Tells every process's listener, once the transaction commits."""


Work = Callable[[Connection], Awaitable[T]]
"""It may await only its connection: it can run on another thread, and more than once."""


class Database(Protocol):
    def now(self) -> float:
        """Returns the store's time, which is never ahead of the true reading."""

    async def write(self, work: Work[T], /) -> T: ...

    async def read(self, work: Work[T], /) -> T: ...

    def quick(self, query: str, parameters: Mapping[str, object], /) -> Awaitable[Sequence[Values]]:
        """Makes one indexed read outside any transaction, which never waits for a lock."""

    async def listen(self, listener: Callable[[str], None], /) -> None:
        """Notifications can be lost, so whoever waits for one also polls."""

    async def close(self) -> None: ...
