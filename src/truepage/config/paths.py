"""Parses the paths of `extract`, such as `product.variants[*].{sku,price.current}`."""

import re
from typing import Annotated, NamedTuple

from pydantic import PlainValidator

_NAME = r"[^.\[\]{},\s](?:[^.\[\]{},]*[^.\[\]{},\s])?"
_DOTTED = rf"{_NAME}(?:\.{_NAME})*"
_INDEX = r"\[(?:\d{1,9}|\*)\]"
_PATH = re.compile(
    rf"(?P<steps>(?:{_NAME}|{_INDEX})(?:\.{_NAME}|{_INDEX})*)"
    rf"(?:(?<=\[\*\])\.\{{\s*(?P<columns>{_DOTTED}(?:\s*,\s*{_DOTTED})*)\s*\}})?"
)
_STEP = re.compile(rf"\[(\d+)\]|\[\*\]|({_NAME})")

Step = str | int | None
"""A name, an index, or None for `[*]`."""


class Path(NamedTuple):
    text: str
    """The path without its optional spaces, because baselines are stored under this text."""
    steps: tuple[Step, ...]
    columns: tuple[tuple[str, ...], ...] = ()
    ceiling: int | None = None
    or_zero: bool = False
    """Zero counts as above the ceiling too, for a rule in which another slot says that a product is sold out."""


def parse_path(value: object) -> Path:
    if not isinstance(value, str):
        raise ValueError("must be a path in quotes, such as 'product.variants[*].price'")
    if not (found := _PATH.fullmatch(value.strip())):
        if "{" in value or "}" in value:
            raise ValueError(f"{value!r}: braces go last, after `[*].`, and hold only dotted names: a[*].{{b,c.d}}")
        raise ValueError(f"{value!r} is not a path of dotted names, [N] and [*], such as product.images[0].url")
    steps = tuple(int(index) if index else name or None for index, name in _STEP.findall(found["steps"]))
    if not found["columns"]:
        return Path(found["steps"], steps)
    columns = [column.strip() for column in found["columns"].split(",")]
    return Path(f"{found['steps']}.{{{','.join(columns)}}}", steps, tuple(tuple(name.split(".")) for name in columns))


def parse_slot(value: object) -> Path:
    if not isinstance(value, dict):
        return parse_path(value)
    if value.keys() - {"orZero"} != {"path", "ceiling"}:
        raise ValueError("must be a path, or a path with a ceiling, such as {path: product.stock, ceiling: 20}")
    path, ceiling = parse_path(value["path"]), str(value["ceiling"])
    if not re.fullmatch(r"[0-9]{1,9}", ceiling):
        raise ValueError("the ceiling must be a whole number, 0 or more")
    if (or_zero := str(value.get("orZero", False)).lower()) not in ("true", "false"):
        raise ValueError("orZero must be true or false")
    note = f"ceiling {int(ceiling)}" + " or 0" * (or_zero == "true")
    # Baselines are kept by the text, so another ceiling starts afresh instead of looking like a change on every page.
    return path._replace(text=f"{path.text} [{note}]", ceiling=int(ceiling), or_zero=or_zero == "true")


ExtractPath = Annotated[Path, PlainValidator(parse_path)]
SlotPath = Annotated[Path, PlainValidator(parse_slot)]
