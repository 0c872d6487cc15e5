"""One run of one benchmark: its size, its scratch folder, its deadline and its rounds."""

import asyncio
import contextlib
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import aiohttp

from benchmarks.harness.failure import Failed

T = TypeVar("T")

_SECONDS_TO_SET_UP = 600
_SECONDS_A_ROUND = 180
_SECONDS_A_REQUEST = 60


@dataclass(frozen=True)
class Run:
    name: str
    rounds: int
    quick: bool
    scratch: Path
    http: aiohttp.ClientSession
    """Leaves bodies as they were sent, gzipped or not."""
    deadline: asyncio.Timeout
    app: str | None = None
    """The one app that `renders` measures, if not all."""
    part: str | None = None
    """The one part that `scale` measures, if not all."""
    kills: int | None = None
    """How many faults `faults` causes, if not its usual number."""

    @classmethod
    @contextlib.asynccontextmanager
    async def start(cls, name: str, rounds: int, quick: bool, **choices: Any) -> AsyncIterator[Self]:
        limit, patience = _SECONDS_TO_SET_UP + rounds * _SECONDS_A_ROUND, aiohttp.ClientTimeout(_SECONDS_A_REQUEST)
        with tempfile.TemporaryDirectory(prefix="truepage-bench-") as scratch:
            try:
                async with (
                    asyncio.timeout(limit) as deadline,
                    aiohttp.ClientSession(auto_decompress=False, timeout=patience) as http,
                ):
                    yield cls(name, rounds, quick, Path(scratch), http, deadline, **choices)
            except TimeoutError:
                slow = "the run took too long" if deadline.expired() else f"a request took over {_SECONDS_A_REQUEST} s"
                raise Failed(slow) from None
            except aiohttp.ClientError as error:
                raise Failed(f"a request failed: {error}") from None

    def allow(self, seconds: float) -> None:
        """Moves the deadline on, for work that doesn't come in rounds."""
        self.deadline.reschedule(self.deadline.when() + seconds)

    def size(self, *, full: T, quick: T) -> T:
        return quick if self.quick else full

    def folder(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.scratch))

    def say(self, progress: str) -> None:
        print(f"{self.name}: {progress}", file=sys.stderr)

    async def interleave(self, *contenders: Callable[[], Awaitable[T]]) -> list[list[T]]:
        """Each contender's results, by round. The order alternates, so that a drifting machine favours none."""
        results: list[list[T]] = [[] for _ in contenders]
        turns = list(zip(contenders, results, strict=True))
        for number in range(1, self.rounds + 1):
            self.say(f"round {number} of {self.rounds}")
            for contender, its_results in turns:
                its_results.append(await contender())
            turns.reverse()
        return results
