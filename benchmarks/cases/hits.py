"""Serving stored copies from SQLite, against nginx's `proxy_cache`."""

from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.tools import nginx
from benchmarks.workloads import hit_load

NEEDS = ("nginx", *hit_load.NEEDS)


async def measure(run: Run) -> list[Row]:
    async with (
        hit_load.prepared(run, store=str(run.folder("store"))) as hits,
        nginx.running(run, hits.service.port, hits.server_core) as cache,
    ):
        # nginx fills its cache from truepage, which warms both and gives them the same bytes to send.
        run.say("warming both caches")
        await hits.warm(cache.port)
        ours, theirs = await run.interleave(hits.on_truepage, lambda: hits.on_cache(cache.server, cache.port))
    return [
        Row(
            "Hits",
            "requests a CPU second",
            [measured.per_cpu_second for measured in ours],
            cache.server.name,
            [measured.per_cpu_second for measured in theirs],
            Target("at least", 0.25),
        ),
        Row(
            "Hits: p99 latency",
            "ms",
            [measured.p99_ms for measured in ours],
            cache.server.name,
            [measured.p99_ms for measured in theirs],
            Target("under", 10, of="figure"),
        ),
    ]
