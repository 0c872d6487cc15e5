"""A simulated day of a shop, under a timer, and under truepage with no rule and with one."""

import asyncio
import os
import sys
from pathlib import Path

import msgspec

from benchmarks import day
from benchmarks.day import chart
from benchmarks.day.policies import FIRST_RULE, NO_RULE, POLICIES, TIMER
from benchmarks.day.simulation import Outcome
from benchmarks.harness import programs
from benchmarks.harness.rows import Row, Target
from benchmarks.harness.run import Run

NEEDS = ()

_SEED = 1
_CHART = "DAY_CHART"
"""The environment variable that names a file for the chart."""
_SECONDS_A_PRODUCT = 0.3


async def measure(run: Run) -> list[Row]:
    """The same seed gives the same day, so there are no rounds."""
    products = run.size(full=5000, quick=300)
    run.allow(_SECONDS_A_PRODUCT * products)

    async def simulated(policy: str) -> Outcome:
        printed = await programs.output(sys.executable, "-m", day.__name__, policy, products, _SEED, run.scratch)
        run.say(str(outcome := msgspec.json.decode(printed, type=Outcome)))
        return outcome

    outcomes = dict(zip(POLICIES, await asyncio.gather(*map(simulated, POLICIES)), strict=True))
    timer, unruled, ruled = (outcomes[policy.name] for policy in (TIMER, NO_RULE, FIRST_RULE))
    if file := os.environ.get(_CHART):
        caption = f"A simulated day: {products:,} products, {timer.requests:,} requests, {timer.changes:,} changes"
        drawn = chart.svg(list(outcomes.values()), (NO_RULE.name, FIRST_RULE.name), caption)
        await asyncio.to_thread(Path(file).write_text, drawn)
    return [
        *_rows("A day with no rule", unruled, timer, 1 / 50, Target("under", 1, of="figure"), Target("at most", 2)),
        *_rows("A day with a rule", ruled, timer, 1 / 200),
    ]


def _rows(
    name: str, ours: Outcome, timer: Outcome, wrong: float, shells: Target | None = None, asked: Target | None = None
) -> list[Row]:
    figures = (
        ("wrong serves", "in the day", lambda outcome: outcome.wrong_serves, Target("at most", wrong)),
        ("wrong serves before noticing the repricing", "in the day", lambda outcome: outcome.unnoticed, None),
        ("renders", "per visible change", lambda outcome: outcome.renders_a_change, Target("at most", 1.5, "figure")),
        ("shells served", "% of requests", lambda outcome: 100 * outcome.shells / outcome.requests, shells),
        ("origin requests", "in the day", lambda outcome: outcome.origin_requests, asked),
        ("right data from the old build", "serves", lambda outcome: outcome.old_builds, None),
    )
    return [
        Row(f"{name}: {what}", unit, [figure(ours)], timer.policy, [figure(timer)], target)
        for what, unit, figure, target in figures
    ]
