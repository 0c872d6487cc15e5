"""A simulated day of a shop, under a timer, a probe that only watches the origin, and truepage."""

import asyncio
import os
import sys
from pathlib import Path

import msgspec

from benchmarks import day
from benchmarks.day import chart
from benchmarks.day.policies import DEFAULTS, PLAIN_PROBE, POLICIES, TIMER, WITH_ROUTE
from benchmarks.day.simulation import Outcome
from benchmarks.harness import programs
from benchmarks.harness.failure import check
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run

NEEDS = ()

_SEED = 1
_CHART = "DAY_CHART"
"""The environment variable that names a file for the chart."""

_FIGURES = (
    ("wrong serves", "in the day", lambda outcome: outcome.wrong_serves),
    ("renders", "per visible change", lambda outcome: outcome.renders_a_change),
    ("served from a copy", "% of requests", lambda outcome: 100 * outcome.from_a_copy / outcome.requests),
    ("origin requests", "in the day", lambda outcome: outcome.origin_requests),
)
_FEWER_THAN_THE_TIMER = Target("at most", 1 / 20)


async def measure(run: Run) -> list[Row]:
    """The same seed gives the same figures, so there are no rounds."""
    products = run.size(full=50_000, quick=1000)

    async def simulated(policy: str) -> Outcome:
        printed = await programs.output(sys.executable, "-m", day.__name__, policy, products, _SEED, run.scratch)
        run.say(str(outcome := msgspec.json.decode(printed, type=Outcome)))
        return outcome

    outcomes = dict(zip(POLICIES, await asyncio.gather(*map(simulated, POLICIES)), strict=True))
    timer, plain, defaults, routed = (outcomes[policy.name] for policy in (TIMER, PLAIN_PROBE, DEFAULTS, WITH_ROUTE))
    check(timer.renders >= 0.99 * defaults.renders, f"the timer made {timer.renders} renders, to {defaults.renders}")
    if file := os.environ.get(_CHART):
        caption = f"A simulated day: {products:,} products, {timer.requests:,} requests, {timer.changes:,} changes"
        drawn = chart.svg(list(outcomes.values()), (DEFAULTS.name, WITH_ROUTE.name), caption)
        await asyncio.to_thread(Path(file).write_text, drawn)
    return [
        *_rows("A day", defaults, timer, _FEWER_THAN_THE_TIMER),
        *_rows("A day", defaults, plain),
        *_rows("A day with a product route", routed, timer),
    ]


def _rows(name: str, ours: Outcome, theirs: Outcome, wrong_serves: Target | None = None) -> list[Row]:
    targets = {"wrong serves": wrong_serves}
    return [
        Row(f"{name}: {what}", unit, [figure(ours)], theirs.policy, [figure(theirs)], targets.get(what))
        for what, unit, figure in _FIGURES
    ]
