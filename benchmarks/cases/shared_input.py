"""Hits while a change to an input that 2 million pages share is carried to them, against the same with 20,000."""

from benchmarks.harness.rows import Row
from benchmarks.harness.run import Run
from benchmarks.workloads import menu_change, stores
from benchmarks.workloads.catalogue import Catalogue

NEEDS = menu_change.NEEDS


async def measure(run: Run) -> list[Row]:
    counts, outcomes = run.size(full=(2_000_000, 20_000), quick=(50_000, 5000)), []
    async with menu_change.site() as site:
        for count in counts:
            catalogue = Catalogue(site.site, count, full_pages=False)
            settings = await stores.filled(run, catalogue, menu_change.SETTINGS)
            outcomes.append(await menu_change.outcome(run, site, catalogue, settings))
    return menu_change.rows(counts, *outcomes)
