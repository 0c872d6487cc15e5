"""What never changes, but is replaced by one that differs."""

from typing import Self

from msgspec import Struct, structs


class Value(Struct, frozen=True, omit_defaults=True):
    def but(self, **changes: object) -> Self:
        return structs.replace(self, **changes)
