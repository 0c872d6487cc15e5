"""Calls the origin through the same code as a check does, so that a call which works here works there."""

import time
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from truepage.checking.rules.observation import Observation
from truepage.checking.rules.probe import HttpProber, call_for
from truepage.config import rules as declared
from truepage.config.paths import Path
from truepage.learn.secrets import Secrets
from truepage.model.routes import Address, Router, Rule, compile_rule
from truepage.origin.client import OriginClient

WHOLE = Path("whole", ())
"""This extract path has no steps, so it gives the whole reply. No settings file can express it."""


class Caller:
    def __init__(self, client: OriginClient, router: Router, secrets: Secrets) -> None:
        self._prober = HttpProber(client, time.time)
        self._router = router
        self._secrets = secrets

    def compiled(self, written: dict[str, Any]) -> Rule:
        return compile_rule(
            declared.RuleSettings.model_validate({"label": "learned"} | self._secrets.revealed(written))
        )

    def for_whole_replies(self, written: dict[str, Any]) -> Rule:
        rule = self.compiled(written | {"extract": [WHOLE.text]})
        return replace(rule, written=rule.written.model_copy(update={"extract": {"0": WHOLE}}))

    async def ask(self, rule: Rule, address: Address) -> Observation:
        return await self._prober.ask(self._router, address, rule, call_for(rule, address))


def first_problem(error: ValidationError) -> str:
    return error.errors()[0]["msg"].removeprefix("Value error, ")
