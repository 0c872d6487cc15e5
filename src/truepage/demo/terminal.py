"""Prints the story. Text from pages stays text, and a pipe gets the same story without the animation."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.progress import BarColumn, MofNCompleteColumn, Progress
from rich.table import Column, Table
from rich.text import Text

_WIDEST = 100
_ACTOR_WIDTH = 11
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # rich ends with SystemExit, which would cancel every task at once instead of stopping the service in order.
        with contextlib.suppress(SystemExit):
            super().on_broken_pipe()
        raise BrokenPipeError


class Terminal:
    def __init__(self) -> None:
        self._console = _Console(markup=False, highlight=False, emoji=False)

    def heading(self, words: str) -> None:
        self._console.print()
        self._console.print(_text(words, "bold"))

    def say(self, words: str, style: str = "") -> None:
        self._indented(_text(words, style))

    def command(self, purpose: str, line: str) -> None:
        self.say(purpose, "dim")
        # The line is never wrapped, so that it can be pasted.
        self._console.print(_text(f"    {line}", "cyan"), soft_wrap=True)

    def comparison(self, rows: Iterable[tuple[str, str | None, str | None]]) -> None:
        """Each row is a name and its two values. None stands for something missing."""
        table = _table(Column(style="dim", no_wrap=True), "Without truepage", "With truepage")
        for name, before, after in rows:
            table.add_row(name, _cell(before, ""), _cell(after, "" if before == after else "green"))
        self._console.print()
        self._indented(table)

    def table(self, headings: Iterable[str], rows: Iterable[Iterable[str | None]]) -> None:
        table = _table(*headings)
        for row in rows:
            table.add_row(*(_cell(value, "") for value in row))
        self._console.print()
        self._indented(table)
        self._console.print()

    def step(self, actor: str, words: str, style: str = "") -> None:
        line = Table.grid(Column(style="dim", width=_ACTOR_WIDTH))
        line.add_row(actor, _text(words, style))
        self._indented(line)

    @contextlib.contextmanager
    def progress(self, total: int) -> Iterator[Callable[[int], None]]:
        """Yields a function that takes how many are done."""
        columns = (" ", BarColumn(), MofNCompleteColumn())
        with Progress(*columns, console=self._console, transient=True, disable=not self._console.is_terminal) as bar:
            task = bar.add_task("", total=total)
            yield lambda done: bar.update(task, completed=done)

    def _indented(self, content: RenderableType) -> None:
        self._console.print(Padding(content, (0, 0, 0, 2), expand=False), width=min(self._console.width, _WIDEST))


def _table(*headings: Column | str) -> Table:
    columns = (Column(one, overflow="fold") if isinstance(one, str) else one for one in headings)
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def _text(words: str, style: str) -> Text:
    return Text(_CONTROL.sub("\N{REPLACEMENT CHARACTER}", words), style)


def _cell(value: str | None, style: str) -> Text:
    return Text("none", "red") if value is None else _text(value, style)
