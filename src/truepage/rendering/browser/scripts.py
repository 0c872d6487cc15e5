"""Joins the scripts in page/ into the two programs that run in a tab."""

from importlib.resources import files


def _joined(*names: str) -> str:
    folder = files(__package__) / "page"
    return "'use strict';\n" + "\n".join((folder / f"{name}.js").read_text(encoding="utf-8") for name in names)


_WAITING = ("natives", "holds", "timers", "clock", "promises", "content", "moving_text")
_SHOWING = ("reveal", "visits", "own_head", "late_timers", "gains")

WATCHER = f"(() => {{{_joined(*_WAITING, *_SHOWING, 'cssom', 'shell', 'watcher')}}})()"
"""Runs before the page's own scripts, among them, in every frame and worker. Defines `__truepage`."""

_WRITING = ("css", "shadow", "reparse", "relative_urls", "attributes", "metadata", "looks", "serialise")

SERIALISER = f"function (options) {{{_joined(*_WRITING)}}}"
"""Runs in a world that shares the page's DOM but not its JavaScript. Closed shadow roots follow `options`."""
