"""Formats values for the API, with names in camel case and times in ISO 8601."""

from datetime import UTC, datetime
from enum import Enum
from typing import Any

import msgspec
from pydantic.alias_generators import to_camel

Json = dict[str, Any]

_INSTANTS = ("at", "since", "until", "lastmod")


def instant(seconds: float | None) -> str | None:
    if not seconds:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def to_json(value: Any) -> Any:
    """Converts a struct, a named tuple or a dictionary to JSON data."""
    if isinstance(value, msgspec.Struct):
        value = dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        named = {to_camel(name) if "_" in name else name: inner for name, inner in value.items()}
        return {name: instant(inner) if _is_instant(name, inner) else to_json(inner) for name, inner in named.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return value.name.lower() if isinstance(value, Enum) else value


def _is_instant(name: str, value: object) -> bool:
    return isinstance(value, int | float) and (name in _INSTANTS or name.endswith("At"))
