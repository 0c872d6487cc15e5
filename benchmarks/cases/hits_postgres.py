"""Serving stored copies from PostgreSQL, against the same from SQLite."""

from benchmarks.harness import hardware, origin, programs
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.tools import postgres, service
from benchmarks.workloads import hit_load, stores
from benchmarks.workloads.hit_load import HitLoad

NEEDS = (*postgres.NEEDS, *hit_load.NEEDS, programs.BROWSER)


async def measure(run: Run) -> list[Row]:
    core = hardware.two_cores().server
    async with origin.unasked() as site, postgres.cluster() as cluster:
        catalogue = hit_load.usual_catalogue(run, site)
        shared, embedded = [await stores.filled(run, catalogue, {}, where) for where in (cluster, None)]
        async with (
            cluster.running(core) as database,
            service.running(run, shared, core) as on_postgres,
            service.running(run, embedded, core) as on_sqlite,
        ):
            loads = [
                HitLoad(run, on_postgres, catalogue, site, database=database.server),
                HitLoad(run, on_sqlite, catalogue, site),
            ]
            run.say("warming both")
            for load in loads:
                await load.warm()
            ours, theirs = await run.interleave(*(load.on_truepage for load in loads))
    return [
        Row(
            f"Hits on {database.server.name.partition('.')[0]}",
            "requests a CPU second",
            [measured.per_cpu_second for measured in ours],
            "SQLite",
            [measured.per_cpu_second for measured in theirs],
            Target("at least", 0.3),
        )
    ]
