"""The settings of the change probe."""

import datetime
import re
from typing import Annotated, Self

from pydantic import Field, PlainValidator, model_validator

from truepage.config.rules import Rule
from truepage.config.section import Conflict, Section, written
from truepage.config.values import Duration, Timezone, Wait


def _time_of_day(value: object) -> datetime.time:
    if not (found := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", str(value))):
        raise ValueError(f"{value!r} is not a time of day, such as '00:15'")
    return datetime.time(int(found[1]), int(found[2]))


class Sweep(Section):
    interval: Duration | None = written("24h")
    """How often every target is checked. `null`: only when asked."""
    at: Annotated[datetime.time, PlainValidator(_time_of_day)] | None = None
    """Sweep daily at this time instead, such as `'00:15'` just after a nightly repricing."""
    timezone: Timezone = "UTC"
    """The time zone of `at`."""

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if self.at and self.interval and "interval" in self.model_fields_set:
            raise Conflict("give `interval` or `at`, not both", "at")
        return self


class ServeCheck(Section):
    enabled: bool = True
    """Ask the origin when a copy that is about to be served has not been checked lately."""
    max_age: Wait = written("1h")
    """How long a render or a check stands before the next."""
    wait: Wait = written("300ms")
    """How long the reply waits for the verdict. After that it goes out, and the check goes on."""


class Canary(Section):
    interval: Duration | None = written("30m")
    """How often a fixed sample is checked for a catalogue-wide change. `null`: only when asked."""
    size: int = Field(500, ge=1)
    """URLs in the sample, for each rule."""
    threshold: float = Field(0.1, gt=0, le=1)
    """The share of the sample that must have changed."""
    min_sample: int = Field(50, ge=1)
    """The fewest answers that can show it. With a smaller `size`, the canary never trips."""
    holdoff: Wait = written("6h")
    """How long a rule's canary rests after it trips."""


class MappingGuard(Section):
    threshold: float = Field(0.2, gt=0, le=1)
    """A field that disagrees on this share of pages is disarmed, until its share falls under half of this."""
    min_witnessed: int = Field(200, ge=1)
    """The fewest comparisons that can disarm it."""


class ChangeProbe(Section):
    enabled: bool = True
    """Off, no rule runs."""
    dry_run: bool = False
    """Count everything, and leave copies, the queue and the guard alone."""
    sweep: Sweep = Sweep()
    rate_per_second: float = Field(10, gt=0)
    """Calls a second, by all nodes and askers together."""
    max_triggers_per_sweep: int = Field(5000, ge=0)
    """The most pages that a pass, or the serve checks between two sweeps, trigger with no change at the origin."""
    render_check: bool = True
    """Ask the origin just before each render of a rule's page, and again if the render can't be shown to agree."""
    serve_check: ServeCheck = ServeCheck()
    canary: Canary = Canary()
    mapping_guard: MappingGuard = MappingGuard()
    rules: tuple[Rule, ...] = ()

    @model_validator(mode="after")
    def _labels_are_distinct(self) -> Self:
        for index, rule in enumerate(self.rules):
            if rule.label in (earlier.label for earlier in self.rules[:index]):
                raise Conflict(f"`{rule.label}` is used twice; choose another label", "rules", index, "label")
        return self
