"""Declares the settings for checks, which are under `changeProbe`."""

import datetime
import re
from typing import Annotated, Self

from pydantic import Field, PlainValidator, model_validator

from truepage.config.rules import RuleSettings
from truepage.config.section import Conflict, Section, written
from truepage.config.values import Duration, Origin, PathSecret, Timezone, Wait


def _time_of_day(value: object) -> datetime.time:
    if not (found := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", str(value))):
        raise ValueError(f"{value!r} is not a time of day, such as '00:15'")
    return datetime.time(int(found[1]), int(found[2]))


class Sweep(Section):
    interval: Duration | None = written("24h")
    """How often a sweep runs. Set to `null` to run one only when you ask."""
    at: Annotated[datetime.time, PlainValidator(_time_of_day)] | None = None
    """Runs the sweep daily at this time instead, such as `'00:15'` just after a nightly repricing."""
    timezone: Timezone = "UTC"
    """The time zone of `at`."""

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if self.at and self.interval and "interval" in self.model_fields_set:
            raise Conflict("give `interval` or `at`, not both", "at")
        return self


class ServeCheck(Section):
    enabled: bool = True
    """Set to false to stop checking a copy just before it is served."""
    max_age: Wait = written("1h")
    """A copy is checked before it is served if it has not been rendered or checked for this long."""
    wait: Wait = written("1s")
    """How long the crawler's reply waits for the check. After that it is sent, and the check goes on. Just
    after many pages have changed at once, it waits up to `ingress.renderWait` instead, unless this is 0."""


class Canary(Section):
    interval: Duration | None = written("30m")
    """How often the canary runs. Set to `null` to run it only when you ask."""
    size: int = Field(500, ge=1)
    """How many URLs the canary checks for each rule."""
    threshold: float = Field(0.1, gt=0, le=1)
    """The canary starts a sweep if this share of its sample has changed."""
    min_sample: int = Field(50, ge=1)
    """The canary needs this many answers to start a sweep, so with a smaller `size` it never does."""
    holdoff: Wait = written("6h")
    """The canary starts no sweep for this long after it or a mass change has started one. Mass changes also start at
    most one sweep in this time."""


class InputChecks(Section):
    enabled: bool = True
    """Set to false to check only the pages that have a rule. The others are then rendered again at each interval."""
    exclude: tuple[str, ...] = ()
    """Requests that are never repeated. A pattern matches anywhere in the URL, and `*` stands for any text. A page that
    shows something which only such a request supplied is rendered again at each interval."""


class DeployCheck(Section):
    interval: Duration | None = written("1m")
    """How often the site is asked whether its scripts and styles have changed. Set to `null` to stop that."""


class Hook(Section):
    secret: PathSecret | None = None
    """Turns on `POST /_truepage/hook/<secret>` on the crawler port, which takes any service's webhook as a reason to
    check. It is 16 to 256 letters, digits, `-` and `_`."""


class MappingGuard(Section):
    threshold: float = Field(0.2, gt=0, le=1)
    """A field is turned off if it disagrees on this share of pages. It comes back on below half of this share."""
    min_witnessed: int = Field(200, ge=1)
    """How many comparisons a field needs before it can be turned off."""


class ChangeProbe(Section):
    enabled: bool = True
    """Set to false to stop all checks."""
    dry_run: bool = False
    """Set to true to only count what checks find. They then change no copy, queue no render and turn no field off."""
    sweep: Sweep = Sweep()
    rate_per_second: float = Field(10, gt=0)
    """The most calls a second to each host, for all checks on all nodes together."""
    host_rates: dict[Origin, Annotated[float, Field(gt=0)]] = {}
    """Another rate for some hosts, such as `{https://api.example.com: 2}`."""
    max_triggers_per_sweep: int = Field(5000, ge=0)
    """The most pages that are rendered again although your API's values have not changed. It applies to each sweep or
    canary, and to all the checks before serving between two sweeps."""
    render_check: bool = True
    """Checks a page that has a rule just before each render, and again if the render can't be shown to agree with
    your API."""
    serve_check: ServeCheck = ServeCheck()
    canary: Canary = Canary()
    inputs: InputChecks = InputChecks()
    deploy_check: DeployCheck = DeployCheck()
    hook: Hook = Hook()
    mapping_guard: MappingGuard = MappingGuard()
    rules: tuple[RuleSettings, ...] = ()

    @model_validator(mode="after")
    def _labels_are_distinct(self) -> Self:
        for index, rule in enumerate(self.rules):
            if rule.label in (earlier.label for earlier in self.rules[:index]):
                raise Conflict(f"`{rule.label}` is used twice; choose another label", "rules", index, "label")
        return self
