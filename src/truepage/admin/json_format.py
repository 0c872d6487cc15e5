"""How the API writes values: names in camel case, and instants in ISO 8601."""

from datetime import UTC, datetime
from enum import Enum
from typing import Any

import msgspec
from pydantic.alias_generators import to_camel

Json = dict[str, Any]

_INSTANTS = ("at", "since", "until", "lastmod")


def instant(seconds: float | None) -> str | None:
    return (
        datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        if seconds
        else None
    )


def to_json(value: Any) -> Any:
    """A struct, named tuple or dictionary as JSON data."""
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
