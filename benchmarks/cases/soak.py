"""Thousands of renders and a million requests on one service: its memory at the end, against after the first tenth."""

import asyncio
from statistics import median
from typing import NamedTuple

from benchmarks.harness import hardware, programs
from benchmarks.harness.crawler import crawl
from benchmarks.harness.failure import check
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.harness.server import Server
from benchmarks.tools import service, wrk
from benchmarks.workloads import react_shop, render_load
from benchmarks.workloads.render_load import RenderLoad

NEEDS = (*react_shop.NEEDS, *wrk.NEEDS, programs.BROWSER)

_PARTS = 10
_BURSTS = 5
"""Of renders in each part. Tabs and browsers are renewed as they age, so one reading could catch either extreme."""
_BASELINE = "after the first tenth"


class Reading(NamedTuple):
    megabytes: float
    processes: int


async def measure(run: Run) -> list[Row]:
    renders, requests = run.size(full=(5000, 1_000_000), quick=(200, 20_000))
    parts, asked = [], 0
    async with (
        react_shop.serving(run) as app,
        service.running(run, {"sites": [app.site], **render_load.SETTINGS}) as truepage,
    ):
        server = truepage.server
        load = RenderLoad(run, app, server, truepage.port, detail="render")
        for part in range(1, _PARTS + 1):
            readings = []
            for burst in range((part - 1) * _BURSTS + 1, part * _BURSTS + 1):
                await load.for_pages(renders // (_PARTS * _BURSTS))
                stored = renders * burst // (_PARTS * _BURSTS)
                while asked < requests * stored // renders:
                    urls = map(app.url, range(stored))
                    asked += (await wrk.load(run, truepage.port, urls, 1, hardware.two_cores().load)).requests
                readings.append(Reading(server.anonymous_megabytes(), len(server.processes())))
            answer = await crawl(run, truepage.port, app.url(part))
            check(answer.detail == "fresh" and app.is_drawn(part, answer.text), f"{app.url(part)} was no right hit")
            parts.append(Reading(*map(median, zip(*readings, strict=True))))
            run.say(
                f"{stored:,} renders, {asked:,} requests: {parts[-1].megabytes:.0f} MB, {parts[-1].processes} processes"
            )
        await _check_no_zombies(server)
        served = await truepage.counter("serves_total", by="detail")
        check(set(served) == {"render", "fresh"} and served["render"] == renders, f"truepage counted {dict(served)}")
    check(not server.strays, f"these outlived truepage: {server.strays}")
    first, last = parts[0], parts[-1]
    return [
        Row("Soak: anonymous memory", "MB", [last.megabytes], _BASELINE, [first.megabytes], Target("at most", 1.2)),
        Row("Soak: running", "processes", [last.processes], _BASELINE, [first.processes]),
    ]


async def _check_no_zombies(server: Server) -> None:
    """Twice, since a process that has only just ended is one too."""
    earlier = server.zombies()
    await asyncio.sleep(2)
    check(not (zombies := earlier & server.zombies()), f"{len(zombies)} processes ended and were never collected")
