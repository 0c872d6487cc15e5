"""truepage's default settings, for a day that passes faster."""

import re
from typing import Any

from truepage.config.section import Section
from truepage.config.settings import Settings

_DURATION = re.compile(r"[\d.]+(ms|s|m|h|d)")
_RATE = re.compile(r"Per(Second|Minute|Hour|Day)$")
_OF_THE_MACHINE = {"render.timeout", "render.lease", "ingress.renderWait", "changeProbe.serveCheck.wait"}
"""These bound how long one render or one call takes, which is no faster than on any other day."""


def compressed(site: str, factor: float) -> dict[str, Any]:
    """Returns the settings with every declared duration divided by the factor, and every rate multiplied."""
    return {"sites": [site]} | _compressed(Settings.model_validate({"sites": [site]}), factor, "")


def _compressed(section: Section, factor: float, prefix: str) -> dict[str, Any]:
    changed: dict[str, Any] = {}
    for name, declared in type(section).model_fields.items():
        key, value = declared.alias, getattr(section, name)
        if isinstance(value, Section):
            changed[key] = _compressed(value, factor, f"{prefix}{key}.")
        elif _DURATION.fullmatch(str(declared.default)) and prefix + key not in _OF_THE_MACHINE:
            changed[key] = f"{value / factor:.6f}s"
        elif _RATE.search(key) and value:
            changed[key] = round(value * factor)
    return {key: value for key, value in changed.items() if value}
