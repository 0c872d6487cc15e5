"""The settings of entities. Each step starts as a dry run, to be armed once its numbers look right."""

from pydantic import Field

from truepage.config.section import Section, written
from truepage.config.values import Duration, Wait


class EntityGate(Section):
    dry_run: bool = True
    """Off, a crawler's miss makes no target of a spelling whose product already has one in rotation."""


class EntityServe(Section):
    enabled: bool = True
    """Off, no route's `entityServe` applies, and the origin tap stops."""
    dry_run: bool = True
    """Only count what would be served."""
    max_confirm_age: Duration = written("24h")
    """A copy answers for other spellings only if its canonical was rendered or confirmed this recently."""


class Adopt(Section):
    dry_run: bool = True
    """Only count the canonicals that would be filed."""
    max_per_hour: int = Field(600, ge=0)
    """Adoptions in a clock hour, by all nodes together."""
    retry_after: Wait = written("6h")
    """How long after one adoption, or one marking of its old copies, a product may have the next."""


class Entities(Section):
    enabled: bool = True
    """Keep the registry of each product's canonical URL. Off, nothing is adopted."""
    adopt: Adopt = Adopt()
