"""What a rule's call found."""

from typing import NamedTuple

from truepage.model.routes import Address, Rule
from truepage.model.structs import Frozen


class Observation(Frozen, frozen=True):
    """It has values, or a literal, or an error."""

    asked_at: float
    """If a cache answered, this is dated back by the answer's age."""
    answered_at: float
    signature: str
    values: dict[str, str] = {}
    """Each path's value, as canonical JSON."""
    literal: str | None = None
    error: str | None = None
    struggling: bool = False
    """The error says that the origin is overloaded or down."""
    retry_after: float | None = None
    gone: bool = False
    """The error says that there is no such thing."""
    age: float = 0
    """A cache had held the answer for this long, so the call was sent at `asked_at + age`."""


class ProbeResult(NamedTuple):
    address: Address
    rule: Rule
    observation: Observation
