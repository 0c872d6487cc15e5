"""Writes the JSON that columns hold, and in which queries take their lists."""

from collections.abc import Iterable

import msgspec


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def id_list(ids: Iterable[str]) -> str:
    """Returns ids in the form that queries read with `json_each`."""
    return as_json([(url_id,) for url_id in ids])
