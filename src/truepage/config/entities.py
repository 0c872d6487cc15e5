"""Declares the settings for entities. Each feature starts as a dry run, so that its counts can be read first."""

from pydantic import Field

from truepage.config.section import Section, written
from truepage.config.values import Duration, Wait


class EntityGate(Section):
    dry_run: bool = True
    """Set to false to stop rendering extra URLs for a product that already has a stored page."""


class EntityServe(Section):
    enabled: bool = True
    """Set to false to ignore every route's `entityServe`, and stop reading canonical URLs from proxied pages."""
    dry_run: bool = True
    """Set to false to serve a product's copy for its other URLs. Until then, such requests are only counted."""
    max_confirm_age: Duration = written("24h")
    """A copy answers for other URLs only if a render or a check has confirmed its canonical URL this recently."""


class Adopt(Section):
    dry_run: bool = True
    """Set to false to queue a render of a product's new canonical URL. Until then, such URLs are only counted."""
    max_per_hour: int = Field(600, ge=0)
    """How many new canonical URLs may be queued in a clock hour, by all nodes together."""
    retry_after: Wait = written("6h")
    """How long a product waits before another new URL is queued for it, or its copies are marked wrong again."""


class Entities(Section):
    enabled: bool = True
    """Set to false to stop recording each product's canonical URL. This also turns `adopt` off."""
    adopt: Adopt = Adopt()
