"""Defines the base of frozen structs, and `replace`, which makes a changed copy of one."""

from typing import TYPE_CHECKING

from msgspec import Struct

# mypy checks the names and types that are passed to `dataclasses.replace`, and takes a struct for a dataclass.
if TYPE_CHECKING:
    from dataclasses import replace as replace
else:
    from msgspec.structs import replace as replace


class Frozen(Struct, frozen=True, omit_defaults=True):
    """A struct that is stored without the fields that have their defaults."""
