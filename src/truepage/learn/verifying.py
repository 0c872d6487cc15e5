"""Tries the configured rules on fresh renders."""

from collections.abc import Sequence
from typing import Any

import msgspec

from truepage.checking.inputs.parts import map_leaves
from truepage.checking.rules.comparators import canonical_json, compare, fact_of, vouched_facts
from truepage.extract.record import Record
from truepage.learn.calls import Caller
from truepage.learn.samples import SamplePage, Sampler


class Disagreement(msgspec.Struct):
    url: str
    page: Any
    origin: Any


class FieldCounts(msgspec.Struct, rename="camel"):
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


async def verify(sampler: Sampler, caller: Caller, samples: Sequence[SamplePage]) -> list[FieldCounts] | None:
    """Returns None if the origin answered for no page."""
    results: dict[tuple[str, str], FieldCounts] = {}
    answered = False
    for number, sample in enumerate(samples, 1):
        address = sample.address
        sampler.progress(f"Asking the origin about page {number} of {len(samples)}")
        if not (rule := sampler.router.rule_for(address)):
            sampler.notes.append(f"Left out {address.path}: no rule's pathPattern matches it.")
            continue
        seen = await caller.ask(rule, address)
        answered |= not seen.error
        if seen.error or seen.literal:
            why = f"failed: {seen.error}" if seen.error else f"gave the signal `{seen.literal}`"
            sampler.notes.append(f"The check of {address.path} {why}.")
        vouched = vouched_facts(rule, sample.record, sample.document or Record()) if sample.document else ()
        for field in rule.fields:
            result = results.setdefault((rule.label, field.id), FieldCounts(rule.label, field.label, field.compare))
            value = seen.values.get(field.path) if field.compare != "same" or field.fact in vouched else None
            agrees = compare(field, sample.record, value, address.key)
            result.agree += agrees is True
            result.disagree += agrees is False
            result.no_claim += agrees is None
            if agrees is False:
                sides = (address.key, fact_of(sample.record, field.fact), msgspec.json.decode(value or "null"))
                result.disagreements.append(Disagreement(*(_scrubbed(sampler, side) for side in sides)))
    return list(results.values()) if answered else None


def _scrubbed(sampler: Sampler, value: object) -> Any:
    node = msgspec.json.decode(canonical_json(value))
    return map_leaves(node, lambda leaf: sampler.secrets.scrubbed(leaf) if isinstance(leaf, str) else leaf)
