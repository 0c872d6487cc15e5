"""Rendering a light page and a heavy one for a waiting crawler, against npm's `prerender`."""

import asyncio
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks.harness import programs
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.tools import prerender, service
from benchmarks.workloads import api_docs, react_shop, render_load
from benchmarks.workloads.render_load import App, RenderLoad

NEEDS = (*prerender.NEEDS, *react_shop.NEEDS, *api_docs.NEEDS)

_REST_SECONDS = 0.5
"""Time for a renderer to tidy up after its last page."""


class Round(NamedTuple):
    pages_a_second: float
    cpu_ms_a_page: float
    lone_miss_ms: float


async def _round(load: RenderLoad) -> Round:
    began = load.server.cpu_seconds()
    pages, rate = await load.for_seconds(load.run.size(full=6, quick=2))
    await asyncio.sleep(_REST_SECONDS)
    spent, lone = load.server.cpu_seconds() - began, []
    for _ in range(load.run.size(full=3, quick=1)):
        lone.append(await load.miss())
        await asyncio.sleep(_REST_SECONDS)
    return Round(rate, 1000 * spent / pages, 1000 * median(lone))


async def measure(run: Run) -> list[Row]:
    async with (
        react_shop.serving(run) as light,
        api_docs.serving(run) as heavy,
        service.running(run, {"sites": [light.site, heavy.site], **render_load.SETTINGS}) as truepage,
        prerender.running(run) as baseline,
    ):

        async def compare(app: App, name: str, speed: Target | None = None, lone: Target | None = None) -> list[Row]:
            loads = [
                RenderLoad(run, app, truepage.server, truepage.port, detail="render"),
                RenderLoad(run, app, baseline.server, baseline.port, detail=""),
            ]
            run.say(f"warming both browsers on {app.url(0)}")
            for load in loads:
                await load.for_seconds(run.size(full=3, quick=1))
            sides = await run.interleave(*(partial(_round, load) for load in loads))
            ours, theirs = (Round(*zip(*rounds, strict=True)) for rounds in sides)
            other = baseline.server.name
            return [
                Row(name, "pages a second", ours.pages_a_second, other, theirs.pages_a_second, speed),
                Row(f"{name}: CPU", "ms a page", ours.cpu_ms_a_page, other, theirs.cpu_ms_a_page),
                Row(f"{name}: a lone miss", "ms", ours.lone_miss_ms, other, theirs.lone_miss_ms, lone),
            ]

        browser = (await programs.version(programs.BROWSER)).partition(".")[0]
        return [
            *await compare(light, f"Renders on Chromium {browser}", Target("at least", 5), Target("under", 0.5)),
            *await compare(heavy, f"Renders of {api_docs.NAME}"),
        ]
