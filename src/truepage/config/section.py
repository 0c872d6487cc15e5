"""Defines the base class of every group of settings."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

Place = Sequence[str | int]
"""The keys and indexes that lead to a setting."""


class Conflict(ValueError):
    """A value that conflicts with another setting. `place` leads to it from the section that found it."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place = place


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        frozen=True,
        validate_default=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, written: object) -> object:
        """YAML reads a key whose entries are all commented out as null."""
        if not isinstance(written, dict):
            return written
        containers = {
            field.alias for field in cls.model_fields.values() if isinstance(field.default, Section | tuple | dict)
        }
        return {key: value for key, value in written.items() if value is not None or key not in containers}


def written(text: str) -> Any:
    """Declares a default as it would be written in the file, so that it is parsed like a user's value."""
    return Field(default=text)
