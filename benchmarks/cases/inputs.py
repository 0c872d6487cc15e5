"""What inputs cost: recording them in a render, confirming a page by them, and keeping them in the store."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import apsw

from benchmarks.harness import programs
from benchmarks.harness.crawler import crawl
from benchmarks.harness.failure import check
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.tools import service
from benchmarks.tools.service import Service
from benchmarks.workloads import react_shop, render_load, stores
from benchmarks.workloads.render_load import App, RenderLoad

NEEDS = (*react_shop.NEEDS, programs.BROWSER)

_RECORDING = {"ratePerSecond": 1e6}
_NOT_RECORDING = {"inputs": {"enabled": False}}
_REST_SECONDS = 0.5
"""Time for a renderer to tidy up after its last page."""
_NEW_PRICE = 1234.56
_BYTES_OF_PAGES = """
    SELECT sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name)
    WHERE tbl_name NOT IN ('bodies', 'serves', 'analytics')
"""
"""The other two tables grow with traffic and with time, and not with the number of pages."""


class Subject:
    """A service that renders the shop's pages in the order of their numbers."""

    def __init__(self, truepage: Service, app: App, file: Path) -> None:
        self._service, self._app, self._file = truepage, app, file
        self._load = RenderLoad(truepage.run, app, truepage.server, truepage.port, detail="render")
        self._pages = 0
        self._pages_when_warm = self._bytes_when_warm = 0

    async def warm(self) -> None:
        await self._render(self._service.run.size(full=40, quick=8))
        self._pages_when_warm, self._bytes_when_warm = self._pages, self._stored(_BYTES_OF_PAGES)

    async def rendering(self) -> float:
        """Milliseconds of CPU a page."""
        began, pages = self._service.server.cpu_seconds(), self._service.run.size(full=160, quick=32)
        await self._render(pages)
        return 1000 * (self._service.server.cpu_seconds() - began) / pages

    async def confirming(self) -> float:
        """Milliseconds of CPU a page, in a sweep of all the pages so far."""
        calls, renders = await self._calls(), await self._renders()
        began, record = self._service.server.cpu_seconds(), await self._sweep()
        spent = self._service.server.cpu_seconds() - began
        check(record["probed"] == record["unchanged"] == self._pages, f"a sweep of {self._pages} pages gave {record}")
        made = await self._calls() - calls
        check(made == 2 * self._pages, f"a sweep of {self._pages} pages made {made} calls, not two for each")
        check(await self._renders() == renders, "a sweep of unchanged pages caused a render")
        return 1000 * spent / self._pages

    def bytes_a_page(self) -> float:
        """The growth since warming, which leaves out what an empty store takes."""
        return (self._stored(_BYTES_OF_PAGES) - self._bytes_when_warm) / (self._pages - self._pages_when_warm)

    def verify_inputs(self, *, recorded: bool) -> None:
        count = self._stored("SELECT count(*) FROM copies WHERE inputs IS NOT NULL AND unchecked IS NULL")
        check(count == self._pages * recorded, f"{count} of {self._pages} copies have inputs that can confirm them")

    async def verify_new_price(self, number: int) -> None:
        """A check that confirmed everything would pass the rounds, but not this."""
        record, url = await self._sweep(), self._app.url(number)
        check(record["unchanged"] == record["probed"] - 1, f"after one new price, a sweep gave {record}")
        answer = await crawl(self._service.run, self._service.port, url)
        check(f"${_NEW_PRICE:,.2f}" in answer.text, f"{url} lacks its new price after a sweep")

    async def _render(self, pages: int) -> None:
        await self._load.for_pages(pages)
        await asyncio.sleep(_REST_SECONDS)
        self._pages += pages

    async def _sweep(self) -> dict[str, Any]:
        return await self._service.call("POST", "change-probe", {"wait": True})

    async def _calls(self) -> int:
        by_kind = await self._service.counter("input_calls_total", by="kind")
        return by_kind["document"] + by_kind["data"]

    async def _renders(self) -> int:
        return (await self._service.counter("renders_total", by="outcome")).total()

    def _stored(self, query: str) -> int:
        with contextlib.closing(apsw.Connection(str(self._file), flags=apsw.SQLITE_OPEN_READONLY)) as database:
            return database.execute(query).get


@contextlib.asynccontextmanager
async def _subject(run: Run, app: App, probe: dict[str, Any]) -> AsyncIterator[Subject]:
    settings = render_load.SETTINGS | {"sites": [app.site], "store": str(run.folder("store")), "changeProbe": probe}
    async with service.running(run, settings) as truepage:
        subject = Subject(truepage, app, stores.file_of(settings))
        await subject.warm()
        yield subject


async def measure(run: Run) -> list[Row]:
    edits: dict[int, dict[str, Any]] = {}
    async with (
        react_shop.serving(run, edits) as app,
        _subject(run, app, _RECORDING) as ours,
        _subject(run, app, _NOT_RECORDING) as without,
    ):

        async def render_and_confirm() -> tuple[float, float]:
            return await ours.rendering(), await ours.confirming()

        rounds, unrecorded = await run.interleave(render_and_confirm, without.rendering)
        size, size_without = ours.bytes_a_page(), without.bytes_a_page()
        ours.verify_inputs(recorded=True)
        without.verify_inputs(recorded=False)
        edits[1] = {"price": _NEW_PRICE}
        await ours.verify_new_price(1)
    rendering, confirming = zip(*rounds, strict=True)
    return [
        Row("Inputs: recording them", "ms of CPU a render", rendering, "without", unrecorded, Target("at most", 1.1)),
        Row("Inputs: confirming a page", "ms of CPU", confirming, "rendering it", rendering, Target("at most", 1 / 50)),
        Row("Inputs: the store, bodies aside", "bytes a page", [size], "without", [size_without], Target("at most", 2)),
    ]
