"""Trying the configured rules on fresh renders."""

from collections.abc import Sequence
from typing import Any

import msgspec

from truepage.checking.rules.comparators import canonical_json, compare, fact_of, vouched_facts
from truepage.extract.record import Record
from truepage.learn.asking import Asker
from truepage.learn.samples import Sample, Sampler


class Disagreement(msgspec.Struct):
    url: str
    page: Any
    origin: Any


class Tally(msgspec.Struct, rename="camel"):
    rule: str
    field: str
    compare: str
    agree: int = 0
    disagree: int = 0
    no_claim: int = 0
    disagreements: list[Disagreement] = []

    @property
    def mostly_disagrees(self) -> bool:
        return self.disagree > self.agree


async def verify(sampler: Sampler, asker: Asker, samples: Sequence[Sample]) -> list[Tally] | None:
    """None if the origin answered for no page."""
    tallies: dict[tuple[str, str], Tally] = {}
    answered = False
    for number, sample in enumerate(samples, 1):
        address = sample.address
        sampler.progress(f"Asking the origin about page {number} of {len(samples)}")
        if not (rule := sampler.router.rule_for(address)):
            sampler.notes.append(f"Left out {address.path}: no rule's pathPattern matches it.")
            continue
        seen = await asker.ask(rule, address)
        answered |= not seen.error
        if seen.error or seen.literal:
            why = f"failed: {seen.error}" if seen.error else f"gave the signal `{seen.literal}`"
            sampler.notes.append(f"The probe of {address.path} {why}.")
        vouched = vouched_facts(rule, sample.record, sample.document or Record()) if sample.document else ()
        for field in rule.fields:
            tally = tallies.setdefault((rule.label, field.id), Tally(rule.label, field.label, field.compare))
            value = seen.values.get(field.path) if field.compare != "same" or field.fact in vouched else None
            verdict = compare(field, sample.record, value, address.key)
            tally.agree += verdict is True
            tally.disagree += verdict is False
            tally.no_claim += verdict is None
            if verdict is False:
                sides = (address.key, fact_of(sample.record, field.fact), msgspec.json.decode(value or "null"))
                tally.disagreements.append(Disagreement(*(_scrubbed(sampler, side) for side in sides)))
    return list(tallies.values()) if answered else None


def _scrubbed(sampler: Sampler, value: object) -> Any:
    def of(node: Any) -> Any:
        if isinstance(node, dict):
            return {name: of(item) for name, item in node.items()}
        if isinstance(node, list):
            return [of(item) for item in node]
        return sampler.secrets.scrubbed(node) if isinstance(node, str) else node

    return of(msgspec.json.decode(canonical_json(value)))
