"""Serving stored copies from SQLite, against nginx's `proxy_cache`."""

from dataclasses import replace
from functools import partial

from benchmarks.harness import hardware, origin, programs
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.tools import nginx, service
from benchmarks.workloads import hit_load, stores

NEEDS = ("nginx", *hit_load.NEEDS, programs.BROWSER)

_SECONDS = 22
"""Long enough for a batch of crawl counts to be written under the load."""


async def measure(run: Run) -> list[Row]:
    core = hardware.two_cores().server
    async with origin.unasked() as site:
        catalogue = hit_load.usual_catalogue(run, site)
        async with (
            service.running(run, await stores.filled(run, catalogue, {}), core) as truepage,
            nginx.caching(run, truepage.port, core) as cache,
        ):
            hits = hit_load.HitLoad(run, truepage, catalogue, site, seconds=_SECONDS)
            # nginx fills its cache from truepage, which warms both and gives them the same bytes to send.
            run.say("warming both caches")
            await hits.warm(cache.port)
            on_nginx = partial(replace(hits, seconds=8).on_cache, cache.server, cache.port)

            async def without_timeline() -> hit_load.Round:
                truepage.reconfigure({"timeline": {"maxEvents": 0}})
                measured = await hits.on_truepage()
                truepage.reconfigure({"timeline": None})
                return measured

            ours, theirs, unrecorded = await run.interleave(hits.on_truepage, on_nginx, without_timeline)
    return [
        Row(
            "Hits",
            "requests a CPU second",
            [measured.per_cpu_second for measured in ours],
            cache.server.name,
            [measured.per_cpu_second for measured in theirs],
            Target("at least", 0.3),
        ),
        Row(
            "Hits: p99 latency",
            "ms",
            [measured.p99_ms for measured in ours],
            cache.server.name,
            [measured.p99_ms for measured in theirs],
            Target("under", 10, of="figure"),
        ),
        Row(
            "Hits: with the timeline",
            "requests a CPU second",
            [measured.per_cpu_second for measured in ours],
            "without",
            [measured.per_cpu_second for measured in unrecorded],
            Target("at least", 0.9),
        ),
    ]
