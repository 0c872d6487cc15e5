"""Writing to a terminal or a pipe. Text from pages and URLs stays text: no markup, and no escape sequences."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterable, Iterator

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

Pairs = Iterator[tuple[str, object]]

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def text(value: object, style: str = "") -> Text:
    return Text(inert(str(value)), style)


def inert(content: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", content)


def print_error(error: Exception) -> None:
    print(f"truepage: {inert(str(error))}", file=sys.stderr)


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
    sys.stdout.flush()


def print_pairs(pairs: Iterable[tuple[str, object]], console: Console = out) -> None:
    """Leaves out the pairs whose value is None. Each is one line, so that no value can pass for another pair."""
    stated = [(_one_line(name), _one_line(value)) for name, value in pairs if value is not None]
    if not console.is_terminal:
        width = max((len(str(name)) for name, _ in stated), default=0)
        for name, value in stated:
            console.print(text(f"{name!s:{width}}  {value}"))
        return
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in stated:
        table.add_row(text(name), value if isinstance(value, Text) else text(value))
    console.print(table, soft_wrap=False)


def _one_line(value: object) -> object:
    return " ".join(value.splitlines()) if isinstance(value, str) else value


@contextlib.contextmanager
def working(doing: str) -> Iterator[Callable[[str], None]]:
    """A spinner, on a terminal. Yields a function that changes its words."""
    if not err.is_terminal:
        yield lambda _: None
        return
    with err.status(text(doing)) as status:
        yield lambda words: status.update(text(words))


def plural(count: int, noun: str, many: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"
