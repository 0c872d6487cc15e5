"""Calling the origin through the probe's own code, so that what works here works there."""

import time
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from truepage.checking.rules.observation import Observation
from truepage.checking.rules.probe import HttpProber, call_for
from truepage.config import rules as declared
from truepage.config.paths import Path
from truepage.learn.secrets import Secrets
from truepage.model.routes import Address, Router
from truepage.model.rules import Rule, compile_rule
from truepage.origin.client import OriginClient

WHOLE = Path("whole", ())
"""An extract path with no steps, which no configuration can spell."""


class Malformed(Exception):
    pass


class Asker:
    def __init__(self, client: OriginClient, router: Router, secrets: Secrets) -> None:
        self._prober = HttpProber(client, time.time)
        self._router = router
        self._secrets = secrets

    def ready(self, written: dict[str, Any]) -> Rule:
        try:
            return compile_rule(declared.Rule.model_validate({"label": "learned"} | self._secrets.revealed(written)))
        except ValidationError as error:
            raise Malformed(error.errors()[0]["msg"].removeprefix("Value error, ")) from None

    def for_whole_replies(self, written: dict[str, Any]) -> Rule:
        rule = self.ready(written | {"extract": [WHOLE.text]})
        return replace(rule, written=rule.written.model_copy(update={"extract": {"0": WHOLE}}))

    async def ask(self, rule: Rule, address: Address) -> Observation:
        return await self._prober.ask(self._router, address, rule, call_for(rule, address))
