"""The day as two panels of bars. It has no background, and its colours read on a light page and on a dark one."""

from collections.abc import Collection, Sequence
from html import escape

from benchmarks.day.simulation import Outcome

_TEXT, _OURS, _THEIRS = "#768390", "#2f81f7", "#9aa4ae"
_LABELS, _PANEL, _LONGEST_BAR, _ROW, _TOP = 235, 260, 190, 28, 30


def svg(outcomes: Sequence[Outcome], ours: Collection[str], caption: str) -> str:
    panels = (
        ("Wrong pages served", ",.0f", [outcome.wrong_serves for outcome in outcomes]),
        ("Renders per visible change", ".1f", [outcome.renders_a_change for outcome in outcomes]),
    )
    bottom = _TOP + _ROW * len(outcomes)
    parts = [f"<title>{escape(caption)}</title>", _text(_LABELS, bottom + 18, caption, 'font-size="12"')]
    for row, outcome in enumerate(outcomes):
        parts.append(_text(_LABELS - 10, _TOP + _ROW * row + 14, outcome.policy, 'text-anchor="end"'))
    for column, (title, spelling, figures) in enumerate(panels):
        left = _LABELS + _PANEL * column
        parts.append(_text(left, 16, title, 'font-weight="600"'))
        for row, (outcome, figure) in enumerate(zip(outcomes, figures, strict=True)):
            top, length = _TOP + _ROW * row, _LONGEST_BAR * figure / (max(figures) or 1)
            colour = _OURS if outcome.policy in ours else _THEIRS
            parts.append(f'<rect x="{left}" y="{top}" width="{length:.1f}" height="18" fill="{colour}"/>')
            parts.append(_text(round(left + length + 6), top + 14, format(figure, spelling)))
    width, height = _LABELS + _PANEL * len(panels), bottom + 26
    frame = f'xmlns="http://www.w3.org/2000/svg" role="img" width="{width}" viewBox="0 0 {width} {height}"'
    style = f'font-family="system-ui, sans-serif" font-size="14" fill="{_TEXT}"'
    return "\n".join([f"<svg {frame} {style}>", *parts, "</svg>\n"])


def _text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words, quote=False)}</text>'
