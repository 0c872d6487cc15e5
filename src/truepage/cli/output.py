"""Writes to a terminal or a pipe. Text from pages and URLs is never read as markup or as escape sequences."""

import contextlib
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator

import msgspec
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LINE_EVERY = 5.0

Pairs = Iterator[tuple[str, object]]

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def text(value: object, style: str = "") -> Text:
    return Text(printable(str(value)), style)


def printable(content: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", content)


def print_error(error: Exception | str) -> None:
    print(f"truepage: {printable(str(error))}", file=sys.stderr)


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
    sys.stdout.flush()


def print_pairs(pairs: Iterable[tuple[str, object]], console: Console = out) -> None:
    """Leaves out the pairs whose value is None. Each is one line, so that no value can pass for another pair."""
    rows = [(_one_line(name), _one_line(value)) for name, value in pairs if value is not None]
    if not console.is_terminal:
        width = max((len(name) for name, _ in rows), default=0)
        for name, value in rows:
            console.print(f"{name:{width}}  {value}")
        return
    table = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        table.add_row(*map(text, row))
    console.print(table, soft_wrap=False)


def _one_line(value: object) -> str:
    return printable(" ".join(str(value).splitlines()))


@contextlib.contextmanager
def working(doing: str) -> Iterator[Callable[[str], None]]:
    """Shows a spinner on a terminal, and yields a function that changes its text."""
    if not err.is_terminal:
        yield lambda _: None
        return
    with err.status(text(doing)) as status:
        yield lambda words: status.update(text(words))


@contextlib.contextmanager
def progress(doing: str) -> Iterator[Callable[[str], None]]:
    """Like `working`, but for long work. Off a terminal, as in a CI log, it prints a line every few seconds."""
    next_at = 0.0

    def print_sometimes(words: str) -> None:
        nonlocal next_at
        if time.monotonic() >= next_at:
            next_at = time.monotonic() + _LINE_EVERY
            err.print(text(words))

    with working(doing) as update:
        yield update if err.is_terminal else print_sometimes
