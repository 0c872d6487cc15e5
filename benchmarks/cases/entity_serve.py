"""Answering a spelling with its canonical's copy, against a plain hit on the same copies."""

from benchmarks.harness import hardware, origin, programs
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run
from benchmarks.tools import service
from benchmarks.workloads import hit_load, stores
from benchmarks.workloads.catalogue import ENTITIES
from benchmarks.workloads.hit_load import HitLoad

NEEDS = (*hit_load.NEEDS, programs.BROWSER)

_CHECKED = 2000


async def measure(run: Run) -> list[Row]:
    async with origin.unasked() as site:
        catalogue = hit_load.usual_catalogue(run, site)
        settings = await stores.filled(run, catalogue, ENTITIES)
        async with service.running(run, settings, hardware.two_cores().server) as truepage:
            loads = [HitLoad(run, truepage, catalogue, site, detail) for detail in ("entity", "fresh")]
            for load in loads:
                await load.warm(checked=_CHECKED)
            entity, plain = await run.interleave(*(load.on_truepage for load in loads))
    return [
        Row(
            "Entity serve",
            "µs of CPU a request",
            [measured.cpu_microseconds for measured in entity],
            "a plain hit",
            [measured.cpu_microseconds for measured in plain],
            Target("at most", 2),
        )
    ]
