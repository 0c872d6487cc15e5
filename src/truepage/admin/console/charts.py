"""Lays out stacked bars, which a template draws as SVG."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from truepage.admin import labels
from truepage.admin.console.figures import Figures
from truepage.metrics.instruments import Instrument

_MOST_SERIES = 7
_TICKS = 4
_COOL_FIRST = ("blue", "teal", "violet", "amber", "pink", "green", "orange", "red", "grey")
_WARM_FIRST = ("red", "orange", "amber", "pink", "violet", "grey", "blue", "teal", "green")
# A name keeps its colour unless one before it is in the same chart: green for a good outcome, warm for a bad one.
_COLOURS = {
    "green": "fresh stored unchanged served same",
    "teal": "verified would-serve new rebaselined redirect",
    "violet": "entity canonical-mismatch",
    "blue": "render seeded due",
    "amber": "stale changed doubtful moved superseded",
    "pink": "brief noindex",
    "orange": "raw timeout incomplete",
    "red": "failed http-error overdue",
    "grey": "others origin http-gone",
}
_COLOUR_OF = {name: colour for colour, names in _COLOURS.items() for name in names.split()}


class Series(NamedTuple):
    name: str
    colour: str
    total: float


class Bar(NamedTuple):
    title: str
    parts: list[tuple[str, float, float]]
    """The colour, top and height of each part, in hundredths of the chart's height."""


class Chart(NamedTuple):
    series: list[Series]
    bars: list[Bar]
    scale: list[str]
    ticks: list[str]
    step: str


def over_time(figures: Figures, metric: Instrument, label: str) -> Chart:
    return over_span(figures, figures.over_time(metric, label))


def over_span(figures: Figures, values: Mapping[str, Sequence[float]]) -> Chart:
    return stacked(values, figures.span.start(figures.now), figures.span.grain)


def stacked(values: Mapping[str, Sequence[float]], start: float, step: float) -> Chart:
    """Takes the series with the largest first, and draws the smallest ones together as "others"."""
    shown = {name: counts for name, counts in values.items() if any(counts)}
    if len(shown) > _MOST_SERIES + 1:
        rest = [shown.pop(name) for name in list(shown)[_MOST_SERIES:]]
        shown["others"] = [sum(column) for column in zip(*rest, strict=True)]
    series = [Series(name, colour, sum(shown[name])) for name, colour in _colours(list(shown)).items()]
    columns = list(zip(*shown.values(), strict=True))
    top = _round_up(max(map(sum, columns), default=0))
    bars = []
    for place, column in enumerate(columns):
        parts, lines, floor = [], [f"{_time(start + place * step, 0)} UTC"], 100.0
        for one, count in zip(series, column, strict=True):
            if count:
                floor -= 100 * count / top
                parts.append((one.colour, round(floor, 2), round(100 * count / top, 2)))
                lines.append(f"{one.name}: {labels.number(count)}")
        bars.append(Bar("\n".join(lines), parts))
    length = step * (len(columns) - 1)
    ticks = [_time(start + length * tick / (_TICKS - 1), length) for tick in range(_TICKS)]
    return Chart(series, bars, [labels.compact(top * part) for part in (1, 0.5, 0)], ticks, labels.duration(step))


def _colours(names: list[str]) -> dict[str, str]:
    """No two series share a colour. None is given by rank, so that two that swap ranks keep their colours."""
    chosen: dict[str, str] = {}
    for name, colour in _COLOUR_OF.items():
        if name in names and colour not in chosen.values():
            chosen[name] = colour
    for name in sorted(set(names) - chosen.keys()):
        order = _WARM_FIRST if _COLOUR_OF.get(name) in _WARM_FIRST[:4] else _COOL_FIRST
        chosen[name] = next(colour for colour in order if colour not in chosen.values())
    return {name: chosen[name] for name in names}


def _round_up(most: float) -> float:
    """Rounds up to a number whose half is whole too."""
    magnitude = 10 ** math.floor(math.log10(max(most, 1)))
    return float(next(top for times in (1, 2, 3, 4, 6, 8, 10) if (top := times * magnitude) >= most and top % 2 == 0))


def _time(seconds: float, length: float) -> str:
    at = datetime.fromtimestamp(seconds, UTC)
    if length > 2 * 86400:
        return f"{at.day} {at:%b}"
    return f"{at.day} {at:%b %H:%M}" if not length else f"{at:%H:%M}"
