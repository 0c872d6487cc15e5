"""Results, their targets, and the Markdown table of them."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

_COLUMNS = ("Benchmark", "truepage", "Baseline", "Ratio", "Target", "Result")
_BOUNDS: dict[str, Callable[[float, float], bool]] = {
    "at least": operator.ge,
    "at most": operator.le,
    "under": operator.lt,
}


@dataclass(frozen=True)
class Target:
    bound: Literal["at least", "at most", "under"]
    limit: float
    of: Literal["ratio", "figure"] = "ratio"


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    figures: Sequence[float]
    """truepage's, one a round."""
    baseline: str
    baseline_figures: Sequence[float]
    target: Target | None = None

    @property
    def ratios(self) -> list[float]:
        """Within each round, where both met the same machine."""
        pairs = zip(self.figures, self.baseline_figures, strict=True)
        return [ours / theirs if theirs else math.inf for ours, theirs in pairs]


def table(rows: Iterable[Row]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (_COLUMNS, *map(_cells, rows))]
    lines.insert(1, "|---" * len(_COLUMNS) + "|")
    return "\n".join(lines)


def _cells(row: Row) -> tuple[str, ...]:
    baseline = f"{row.baseline}: {_spread(row.baseline_figures)}"
    return f"{row.name}, {row.unit}", _spread(row.figures), baseline, _spread(row.ratios), *_verdict(row)


def _verdict(row: Row) -> tuple[str, str]:
    if not (target := row.target):
        return "none", ""
    judged = row.ratios if target.of == "ratio" else row.figures
    limit = f"{target.bound} {target.limit:g}"
    wording = f"ratio {limit}" if target.of == "ratio" else f"{limit} {row.unit}"
    return wording, "met" if _BOUNDS[target.bound](median(judged), target.limit) else "**missed**"


def _spread(figures: Sequence[float]) -> str:
    middle = _number(median(figures))
    return f"{middle} ({_number(min(figures))}–{_number(max(figures))})" if len(figures) > 1 else middle


def _number(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 99.95 else f"{figure:#.3g}"
